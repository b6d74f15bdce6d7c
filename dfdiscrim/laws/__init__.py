"""Sampling distributions of classification statistics."""
