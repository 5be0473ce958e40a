"""How well a version would do on just some genes. Readers may ask: the job returns totals, and no cell."""

from pydantic import BaseModel

from sctop_service.accounts import Actor, Role, require
from sctop_service.bases.bundles import load_basis
from sctop_service.bases.inputs import StoredFile, StoredInput, inputs_of, open_inputs
from sctop_service.bases.references import Pinned, find_version
from sctop_service.bases.schemas import CheckRequest, Json
from sctop_service.bases.validations import require_cells
from sctop_service.context import Context
from sctop_service.datasets import dataset_path, use_dataset
from sctop_service.jobs import JobInfo, Run, enqueue


class _Order(BaseModel):
    version: Pinned
    inputs: list[StoredInput]
    genes: list[str] | StoredFile
    orthologs: bool


def request_check(context: Context, actor: Actor, reference: str, request: CheckRequest) -> JobInfo:
    require(actor, Role.READER)
    with context.transaction() as session:
        version = find_version(session, actor, reference)
        require_cells(version, "checked on other genes")
        genes = request.genes or StoredFile.model_validate(use_dataset(session, actor, str(request.dataset)))
        order = _Order(version=Pinned.of(version), inputs=inputs_of(version), genes=genes, orthologs=request.orthologs)
        return enqueue(session, "check", order.model_dump(), actor, title=f"Check {version.reference}", long=True)


def check(context: Context, run: Run) -> Json:
    from sctop_core.check import check_genes
    from sctop_core.genes import GeneList
    from sctop_core.readers import read_gene_list

    order = _Order.model_validate(run.payload)
    if isinstance(order.genes, StoredFile):
        with dataset_path(context, order.genes.sha256) as path:
            genes = read_gene_list(path, order.genes.name)
    else:
        genes = GeneList.from_names(order.genes)
    basis = load_basis(context, order.version)
    with open_inputs(context, order.inputs) as inputs, context.executor() as executor:
        return check_genes(basis, genes, inputs, orthologs=order.orthologs, progress=run.progress, executor=executor)
