"""Tests, axes and error rates, as functions of arrays."""
