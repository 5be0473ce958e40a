"""scTOP's numerics, readers and bundle format. Names are loaded on use, so importing this costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sctop_core.errors import SctopError
from sctop_core.version import __version__

if TYPE_CHECKING:
    from sctop_core.basis import Basis, load
    from sctop_core.building import build
    from sctop_core.explanation import Explanation
    from sctop_core.metrics import Metrics
    from sctop_core.readers import Dataset, inspect, read
    from sctop_core.result import Result
    from sctop_core.warm import warm_up

__all__ = [
    "Basis",
    "Dataset",
    "Explanation",
    "Metrics",
    "Result",
    "SctopError",
    "__version__",
    "build",
    "inspect",
    "load",
    "read",
    "warm_up",
]

_MODULES = {
    "Basis": "basis",
    "Dataset": "readers",
    "Explanation": "explanation",
    "Metrics": "metrics",
    "Result": "result",
    "build": "building",
    "inspect": "readers",
    "load": "basis",
    "read": "readers",
    "warm_up": "warm",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    except ModuleNotFoundError as error:
        raise SctopError(
            f"sctop_core.{name} needs {error.name}, which is not installed. Install the client with its [local] extra."
        ) from error


def __dir__() -> list[str]:
    return __all__
