"""Networks, views and losses. Importing any module here loads PyTorch."""
