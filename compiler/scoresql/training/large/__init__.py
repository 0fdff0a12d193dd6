"""Training on data that is too large to fetch: it is counted where it is, and only a sample comes back."""
