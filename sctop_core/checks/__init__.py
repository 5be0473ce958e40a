"""Refusing input with a remedy: limits of size, misspelt names and unknown options."""
