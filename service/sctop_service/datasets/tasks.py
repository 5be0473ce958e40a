from sctop_service.datasets.imports import import_dataset
from sctop_service.datasets.inspection import inspect_dataset
from sctop_service.datasets.uploads import join_parts
from sctop_service.jobs import Handler

HANDLERS: dict[str, Handler] = {"inspect": inspect_dataset, "join-upload": join_parts, "import-dataset": import_dataset}
