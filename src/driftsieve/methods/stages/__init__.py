"""Ways to train on a fixed set of rows, which several methods use at the end of a task."""
