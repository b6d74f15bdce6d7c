"""From log densities to posteriors, groups and doubt."""
