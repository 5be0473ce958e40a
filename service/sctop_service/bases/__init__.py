"""Bases, their versions, and the rules of curation and release."""
