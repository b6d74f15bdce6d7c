"""From a specification and rows to densities and a rule."""
