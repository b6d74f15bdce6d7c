"""A user's table: finding its columns, and reading them as numbers or labels."""
