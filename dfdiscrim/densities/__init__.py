"""From moments to a Gaussian model of each group."""
