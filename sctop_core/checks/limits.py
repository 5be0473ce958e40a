"""The sizes past which input is refused. Each lies well above what real data needs."""

from sctop_core.errors import LimitError

MAX_GENES = 250_000
MAX_FEATURES = 5_000_000  # before peaks and other non-RNA features are dropped
MAX_CELLS = 200_000_000
MAX_TYPES = 2_000
MAX_BASIS_VALUES = 130_000_000  # types x genes
MAX_UNPACKED_BYTES = 128 * 2**30
MAX_ARCHIVE_MEMBERS = 500_000
MAX_SWELLING = 400  # unpacked over packed size; count tables reach about 100, and gzip at most 1,030
SWELLING_GRACE_BYTES = 128 * 2**20  # any ratio is allowed up to this size
MAX_BLOCK_BYTES = 2**30  # a stored chunk, which has to be held whole


def check_limit(count: int, limit: int, things: str, remedy: str) -> None:
    if count > limit:
        raise LimitError(f"There are {count:,} {things}, and the limit is {limit:,}. {remedy}")
