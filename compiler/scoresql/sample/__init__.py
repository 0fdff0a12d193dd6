"""Which rows count, which are good or bad, and their weights."""
