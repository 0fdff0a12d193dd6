"""From binned columns to a model: selection, the regression, the joint fit and reject inference."""
