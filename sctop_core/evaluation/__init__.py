"""How good a basis is: folds, metrics, validation, advice, and what changed between two."""
