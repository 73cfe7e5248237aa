"""The model: its parts, one timestep, learning whole tables and files, and its status."""
