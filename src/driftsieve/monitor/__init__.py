"""Observers, which record what happens as a model learns. They never train, and hold no method."""
