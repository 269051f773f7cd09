"""Least squares from a Gram matrix."""
