"""Scoring and explaining: at once for cells in a request, and as a job for a dataset."""
