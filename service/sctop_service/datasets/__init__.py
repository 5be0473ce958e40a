"""Uploaded files, kept once by their SHA-256 and private to their owners."""

from sctop_service.datasets.access import keep_datasets, may_read, use_dataset
from sctop_service.datasets.files import dataset_path

__all__ = ["dataset_path", "keep_datasets", "may_read", "use_dataset"]
