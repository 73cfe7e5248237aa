"""Reading users' files and frames, and writing results."""
