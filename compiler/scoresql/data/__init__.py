"""One way in for files, frames and tables, and one way out for results."""
