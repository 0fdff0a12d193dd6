"""The public scoring functions: scores as data, and the SQL that gives them."""
