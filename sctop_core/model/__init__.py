"""The maths, on arrays: no files and no pandas."""
