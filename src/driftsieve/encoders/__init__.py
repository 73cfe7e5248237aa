"""From users' cells to the arrays that methods learn from."""
