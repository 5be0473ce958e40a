"""Uploaded files, kept once by their SHA-256 and private to their owners."""

from sctop_service.datasets.files import (
    dataset_path,
    find_dataset,
    get_dataset,
    keep_datasets,
    list_datasets,
    store_dataset,
    use_dataset,
)
from sctop_service.datasets.schemas import DatasetInfo

__all__ = [
    "DatasetInfo",
    "dataset_path",
    "find_dataset",
    "get_dataset",
    "keep_datasets",
    "list_datasets",
    "store_dataset",
    "use_dataset",
]
