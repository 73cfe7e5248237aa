"""Numerical steps as plain functions on NumPy arrays."""
