"""The job that makes MLflow agree with all that the registry holds under one name. It is safe to repeat."""

from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import selectinload

from sctop_service.bases.bundles import bundle_key
from sctop_service.bases.models import BasisRecord, Version
from sctop_service.bases.schemas import Json
from sctop_service.context import Context
from sctop_service.jobs import Handler, Run
from sctop_service.mirror.connection import open_mlflow
from sctop_service.mirror.registered_model import NumbersDifferError, RegisteredModel
from sctop_service.mirror.runs import Experiment


def mirror(context: Context, run: Run) -> Json:
    name = run.payload["name"]
    try:
        return _reconcile(context, run, name, afresh=run.payload["afresh"])
    except NumbersDifferError:
        return _reconcile(context, run, name, afresh=True)


def _reconcile(context: Context, run: Run, name: str, *, afresh: bool) -> Json:
    with context.reading() as session:
        # Aliases are read first, so that each one's target is among the versions.
        basis = session.get_one(BasisRecord, name, options=[selectinload(BasisRecord.alias_rows)])
        in_order = select(Version).filter_by(name=name).order_by(Version.number)
        versions = session.scalars(in_order.options(selectinload(Version.validations))).all()

    with open_mlflow(context) as client:
        model = RegisteredModel(client, name, afresh=afresh)
        model.check_in_step(versions)
        model.describe(basis)
        experiment = Experiment(client, name)
        for done, version in enumerate(versions):
            run.progress("mirroring", done / len(versions))
            source = context.objects.url(bundle_key(version.digest))
            run_id = experiment.log_version(version, source, partial(_summary, context, version.id))
            model.register(version, source, run_id)
            for validation in version.validations:
                experiment.log_validation(version, run_id, validation)
        model.set_aliases(basis.aliases)
    return {"name": name, "versions": len(versions)}


def _summary(context: Context, version_id: int) -> Json:
    with context.reading() as session:
        return session.get_one(Version, version_id).summary


HANDLERS: dict[str, Handler] = {"mirror": mirror}
