"""Queries and results as they travel between client and service, in JSON and in binary. Nothing is pickled."""

from sctop_core.wire.frames import MAGIC, MEDIA_TYPE
from sctop_core.wire.queries import encode_block, encode_head, query_from_lists, query_options, read_query, write_query
from sctop_core.wire.results import encode_results, read_result, read_results, result_to_json

__all__ = [
    "MAGIC",
    "MEDIA_TYPE",
    "encode_block",
    "encode_head",
    "encode_results",
    "query_from_lists",
    "query_options",
    "read_query",
    "read_result",
    "read_results",
    "result_to_json",
    "write_query",
]
