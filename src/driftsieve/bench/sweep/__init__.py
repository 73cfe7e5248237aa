"""Grids of runs from one file, and their tables and plots."""
