"""Has a misspelt keyword refused like any other input: as one of our errors, with the keyword that was meant."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any, cast

from sctop_core.checks.names import require_known
from sctop_core.errors import OptionError


def checking_options[Function: Callable[..., Any]](function: Function) -> Function:
    code = function.__code__  # `inspect.signature` would evaluate annotations, and so import what they name
    known = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]) - {"self"}

    @wraps(function)
    def checked(*arguments: Any, **options: Any) -> Any:
        require_known(options, known, f"option of {function.__name__} called", OptionError)
        return function(*arguments, **options)

    return cast(Function, checked)


def checking_all_options[Class: type](kind: Class) -> Class:
    for name, member in vars(kind).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            setattr(kind, name, checking_options(member))
    return kind


def stated(arguments: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Those of `names` that a caller gave, from a function's `locals()`. None leaves an option to its default."""
    return {name: arguments[name] for name in names if arguments.get(name) is not None}
