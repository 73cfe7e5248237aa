"""Finding wrong labels, and replacing them."""
