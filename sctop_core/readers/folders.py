"""Finds the data in a folder: a zarr store, a Cell Ranger matrix with its two name files, or a single data file."""

import os
import re
from pathlib import Path, PurePosixPath

from sctop_core.errors import ReadError
from sctop_core.readers.packed import is_litter

_CODECS = "gz|bz2|xz|zst"
_PACKED = rf"(\.({_CODECS}))?$"
_MATRIX = re.compile(rf"\.mtx(\.txt)?{_PACKED}", re.IGNORECASE)
_DATA_FILES = (
    re.compile(rf"(feature|gene)_bc_matri.*\.h5{_PACKED}|{_MATRIX.pattern}", re.IGNORECASE),
    re.compile(rf"\.(h5|h5ad|h5mu|loom|rds){_PACKED}", re.IGNORECASE),
    re.compile(rf"\.(zip|tar|tgz){_PACKED}", re.IGNORECASE),
    re.compile(rf"\.(csv|tsv|txt){_PACKED}", re.IGNORECASE),
)
# In turn, each narrows several candidates to those that it matches, if there are any.
_PREFERENCES = (r"^(?!.*(spliced|ambiguous|(peak|tf)_bc_matrix|meta|annot|label))", r"(?<!un)filtered")
_NAME_FILES = {"barcodes": r"barcode|cell|colnames", "features": r"feature|gene|rownames"}
_ROLE_WORDS = re.compile(
    rf"barcodes?|cells?|colnames|features?|genes?|rownames|names?|matrix|counts?|\.(mtx|tsv|csv|txt|{_CODECS})|[-_. ]"
)
_MAX_DEPTH = 6


def is_zarr(folder: Path) -> bool:
    return (folder / ".zgroup").is_file() or (folder / "zarr.json").is_file()


def find_data(folder: Path, genome: str | None) -> Path:
    found = _candidates(folder)
    if genome and len(found) > 1:
        found = [path for path in found if genome in path.relative_to(folder).parts] or found
    if len(found) == 1:
        return found[0]
    if not found:
        raise ReadError("It holds no matrix.mtx, .h5, .h5ad, .loom, zarr store or table.")
    if len({path.name for path in found}) == 1 and all("gene_bc_matrices" in path.parent.parent.name for path in found):
        genomes = ", ".join(path.parent.name for path in found)
        raise ReadError(f"It holds several genomes. Choose one with --genome (genome=): {genomes}.")
    listed = ", ".join(path.relative_to(folder).as_posix() for path in found[:8])
    raise ReadError(f"It holds {len(found)} data sets. Give the path of one: {listed}.")


def _candidates(folder: Path) -> list[Path]:
    stores, files = [], []
    for parent, children, names in os.walk(folder):
        here = Path(parent)
        if is_zarr(here):
            stores.append(here)
        else:
            files += [here / name for name in names if not is_litter(PurePosixPath(here / name))]
        if is_zarr(here) or len(here.relative_to(folder).parts) >= _MAX_DEPTH:
            children.clear()
    kinds = [stores, *([path for path in files if pattern.search(path.name)] for pattern in _DATA_FILES)]
    found = next(filter(None, kinds), [])
    for preference in _PREFERENCES:
        found = [path for path in found if re.search(preference, path.relative_to(folder).as_posix())] or found
    # Cell Ranger writes each matrix both as NAME.h5 and as a folder NAME, and the former reads faster.
    twins = {path.with_name(re.sub(r"(_h5)?\.h5$", "", path.name)) for path in found if path.suffix == ".h5"}
    return sorted(path for path in found if twins.isdisjoint(path.parents))


def name_file(matrix: Path, role: str) -> Path:
    """The barcodes or features file that belongs to a matrix file, whatever GEO has renamed them to."""
    beside = sorted(
        path
        for path in matrix.parent.iterdir()
        if _DATA_FILES[-1].search(path.name) and not _MATRIX.search(path.name) and _role(path.name) == role
    )
    # GEO gives the three files of one sample the same accession, or a series one features file for all samples.
    own = [path for path in beside if _sample(path) == _sample(matrix)]
    if not own and len(beside) == 1 and (role == "features" or len(_candidates(matrix.parent)) <= 1):
        return beside[0]
    if not own:
        raise ReadError(
            f"A Matrix Market file needs its {role}.tsv beside it. Give a folder or archive with all three."
        )
    return own[0]


def _role(name: str) -> str | None:
    """By the last telling word: `GSM1_Tcells_genes.tsv` lists genes."""
    ends = {role: m.end() for role, words in _NAME_FILES.items() for m in re.finditer(words, name.lower())}
    return max(ends, key=ends.__getitem__) if ends and not is_litter(PurePosixPath(name)) else None


def _sample(path: Path) -> str:
    return _ROLE_WORDS.sub("", path.name.lower())


def source_files(path: str | os.PathLike[str]) -> tuple[Path, list[Path]]:
    """A root folder, and the files under it that reading `path` needs. An archive of them reads as `path` does."""
    source = Path(path).expanduser().absolute()
    if not source.exists():
        raise ReadError(f"Cannot read {source.name}. There is no such file or folder.")
    root, found = (source, _candidates(source)) if source.is_dir() else (source.parent, [source])
    files = set()
    for data in found or [find_data(source, None)]:
        if data.is_dir():
            files |= {file for file in data.rglob("*") if file.is_file()}
        else:
            files |= {data, *(name_file(data, role) for role in _NAME_FILES if _MATRIX.search(data.name))}
    return root, sorted(files)
