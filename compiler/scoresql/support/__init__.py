"""Helpers that any layer may use: safe writes, names, the grammar of cells, logging and threads."""
