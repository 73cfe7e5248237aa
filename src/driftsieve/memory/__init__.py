"""Bounded stores of rows and of sums over rows."""
