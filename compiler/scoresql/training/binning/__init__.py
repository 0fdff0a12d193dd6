"""From a column to its bins: screening, fine classing and coarse classing."""
