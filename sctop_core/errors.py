"""The one exception tree. `code` names an error on the wire, so a client raises the class that the server did."""


class SctopError(Exception):
    """A refusal whose message names the cause and a remedy."""

    code = "error"


class InputError(SctopError):
    """Data or an argument that cannot be used."""

    code = "invalid-input"


class ReadError(InputError):
    """A file or matrix that cannot be read as expression values."""

    code = "unreadable-data"


class GeneMatchError(InputError):
    """A query whose genes do not suit the basis."""

    code = "gene-mismatch"


class RecipeError(InputError):
    """A recipe that is malformed, or that gives no usable basis on its data."""

    code = "invalid-recipe"


class OptionError(InputError):
    """A keyword that a function does not have."""

    code = "unknown-option"


class LimitError(SctopError):
    """Input past a stated limit of size."""

    code = "too-large"


class BundleError(SctopError):
    """A bundle that is missing, damaged or from a newer release."""

    code = "bad-bundle"


class NotFoundError(SctopError):
    """Something that does not exist, or that the caller may not know of."""

    code = "not-found"


class ConflictError(SctopError):
    """A change that the registry's present state does not allow."""

    code = "conflict"


class GateError(ConflictError):
    """A version that fails its basis's release policy."""

    code = "gate-failed"


class ReadOnlyError(ConflictError):
    """A change to a registry that can only be read."""

    code = "read-only"


class AuthenticationError(SctopError):
    """A token that is missing, unknown, expired or revoked."""

    code = "unauthenticated"


class ForbiddenError(SctopError):
    """An action that the caller's role does not allow."""

    code = "forbidden"


class BusyError(SctopError):
    """A limit of rate or concurrency. The same request may succeed later."""

    code = "busy"


class UnavailableError(SctopError):
    """A server, database or store that cannot be reached or is full."""

    code = "unavailable"


class StoreError(SctopError):
    """A store that answers, but refuses the registry. Trying again will not help until an admin has acted."""

    code = "store-refused"


class JobError(SctopError):
    """A job that was cancelled, ran out of time or crashed."""

    code = "job-failed"


def error_class(code: str) -> type[SctopError]:
    """The class that `code` names. A code from a newer server gives the root of the tree."""
    pending = [SctopError]
    for candidate in pending:
        if candidate.code == code:
            return candidate
        pending.extend(candidate.__subclasses__())
    return SctopError
