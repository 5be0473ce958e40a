from sctop_service.bases import checking, comparing, validations, verification, versions
from sctop_service.jobs import Handler

HANDLERS: dict[str, Handler] = {
    "build": versions.build,
    "check": checking.check,
    "diff": comparing.compare_on_cells,
    "validate-cross": validations.validate_cross,
    "validate-external": validations.validate_external,
    "verify": verification.verify,
}
