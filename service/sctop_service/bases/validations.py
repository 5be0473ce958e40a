"""Tests a version on independent cells, or on other folds of its own. The version itself does not change."""

from pydantic import BaseModel
from sqlalchemy.orm import Session

from sctop_core.errors import InputError, RecipeError
from sctop_core.recipe import Recipe, Source, parse_recipe
from sctop_service.accounts import Actor, Role, require
from sctop_service.bases import journal
from sctop_service.bases.bundles import load_basis
from sctop_service.bases.confinement import confine
from sctop_service.bases.inputs import StoredInput, claim_input, inputs_of, open_inputs
from sctop_service.bases.models import Validation, Version
from sctop_service.bases.references import Pinned, find_version, lock_version
from sctop_service.bases.schemas import CrossValidation, ExternalValidation, Json, ValidationInfo
from sctop_service.bases.versions import apply_recipe
from sctop_service.context import Context
from sctop_service.jobs import JobInfo, Run, enqueue


class _CrossOrder(BaseModel):
    version: Pinned
    recipe: Recipe
    inputs: list[StoredInput]


class _ExternalOrder(BaseModel):
    version: Pinned
    source: Source
    input: StoredInput


def list_validations(context: Context, actor: Actor, reference: str) -> list[ValidationInfo]:
    with context.reading() as session:
        return [ValidationInfo.model_validate(row) for row in find_version(session, actor, reference).validations]


def request_validation(
    context: Context, actor: Actor, reference: str, request: ExternalValidation | CrossValidation
) -> JobInfo:
    require(actor, Role.CURATOR)
    with context.transaction() as session:
        version = find_version(session, actor, reference)
        order: _CrossOrder | _ExternalOrder
        if request.kind == "cross":
            order = _order_cross(version, request)
            confine(session, actor, version, order.recipe)
        else:
            order = _order_external(version, request.source, claim_input(session, actor, request))
        payload, title = order.model_dump(mode="json"), f"Validate {version.reference}"
        return enqueue(session, f"validate-{request.kind}", payload, actor, title=title, long=True)


def require_cells(version: Version, purpose: str) -> None:
    if version.recipe.imported:
        raise InputError(
            f"{version.reference} was imported without its cells, so it cannot be {purpose}. "
            f"Test it on labelled cells of your own: sctop validate {version.reference} FILE --label COLUMN"
        )


def _order_cross(version: Version, request: CrossValidation) -> _CrossOrder:
    require_cells(version, "cross-validated")
    changes = request.model_dump(exclude={"kind"}, exclude_none=True)
    fields = version.recipe.model_dump() | ({"holdout": None} if request.folds else {}) | changes
    more = version.recipe.more
    fields["more"] = [source.model_dump() | {"group_by": source.group_by or request.group_by} for source in more]
    return _CrossOrder(version=Pinned.of(version), recipe=parse_recipe(fields), inputs=inputs_of(version))


def _order_external(version: Version, source: Source, stored: StoredInput) -> _ExternalOrder:
    if source.label is None:
        raise RecipeError("Name the cell column that holds the true types, with --label.")
    if source.where or source.group_by:
        raise RecipeError("A validation on another dataset uses all its labelled cells: leave out where and group_by.")
    if stored.data.sha256 in {own.data.sha256 for own in inputs_of(version)}:
        raise InputError(
            f"{version.reference} was built from this very file, so it is no independent test. "
            "Use another dataset, or give no file to cross-validate again."
        )
    return _ExternalOrder(version=Pinned.of(version), source=source, input=stored)


def validate_cross(context: Context, run: Run) -> Json:
    order = _CrossOrder.model_validate(run.payload)
    metrics = apply_recipe(context, run, order.recipe, order.inputs).summary()["metrics"]
    settings = order.recipe.model_dump(include=CrossValidation.model_fields.keys() - {"kind"})
    return _attach(run, order.version, Validation(kind="cross", settings=settings, metrics=metrics))


def validate_external(context: Context, run: Run) -> Json:
    order = _ExternalOrder.model_validate(run.payload)
    source, file = order.source, order.input.data
    options = source.model_dump(include={"label", "label_map", "orthologs"}) | source.read_options()
    with open_inputs(context, [order.input]) as (opened,), context.executor() as executor:
        options |= {"annotations": opened.annotations, "name": file.name, "executor": executor}
        metrics = load_basis(context, order.version).validate(opened.data, progress=run.progress, **options)
    validation = Validation(kind="external", dataset_name=file.name, dataset_sha256=file.sha256)
    validation.settings, validation.metrics = source.model_dump(exclude_defaults=True), metrics.to_json()
    return _attach(run, order.version, validation)


def _attach(run: Run, pinned: Pinned, validation: Validation) -> Json:
    def write(session: Session) -> Json:
        version = lock_version(session, run.actor, pinned.reference)
        validation.version_id, validation.created_by = version.id, run.actor.name
        session.add(validation)
        session.flush()
        message = f"validated {version.reference} on {validation.dataset_name or validation.metrics['split']}"
        journal.record_on(session, run.actor, version, "validate", message, details={"validation": validation.id})
        return ValidationInfo.model_validate(validation).model_dump(mode="json")

    return run.commit(write)
