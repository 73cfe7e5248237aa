"""Reading users' files and public data sets, and corrupting labels for experiments."""
