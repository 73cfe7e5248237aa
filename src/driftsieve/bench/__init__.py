"""Experiments: the only code that holds true labels."""
