"""Tests, canonical axes and sampling distributions, as functions of arrays."""
