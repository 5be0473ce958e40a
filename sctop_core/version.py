__version__ = "0.3.0"

# Raise this when the same recipe and data give another basis, so that asking again builds a new version.
ALGORITHM_REVISION = 2
