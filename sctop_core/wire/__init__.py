"""Queries and results as they travel between client and service, in JSON and in binary. Nothing is pickled."""

MAGIC = b"SCTOPROW"
MEDIA_TYPE = "application/vnd.sctop.frames"
