"""Tests, axes, bounds and error rates, as functions of arrays."""
