"""Counts, means and scatter, gathered in one pass and mergeable."""
