"""The experts of `sieve`, one to a file."""
