"""Applies a basis to a query: fits it to the query's genes, then scores cells or groups, and explains a score."""
