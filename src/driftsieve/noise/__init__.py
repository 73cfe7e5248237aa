"""The estimate of label noise that prediction, audit and status share, and what follows from it."""
