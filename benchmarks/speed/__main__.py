"""Times the product beside its peers, and prints the tables of docs/benchmarks.md: python -m benchmarks.speed [PART...]

Needs the real data in SCTOP_TEST_DATA, and the peers' Python in SCTOP_PEER_PYTHON.
"""

import argparse
import os
import tempfile
from pathlib import Path

import sctop_core
from benchmarks.speed.cluster import cluster
from benchmarks.speed.features import features
from benchmarks.speed.sweep import atlas, sweep
from benchmarks.speed.targets import building, interfaces, scoring

PARTS = {part.__name__: part for part in (scoring, building, interfaces, features, sweep, atlas, cluster)}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
chosen = [PARTS.get(name) or parser.error(f"there is no part {name!r}") for name in parser.parse_args().parts or PARTS]
with tempfile.TemporaryDirectory() as folder:
    os.environ.pop("SCTOP_URL", None)
    os.environ["SCTOP_HOME"] = f"{folder}/home"
    sctop_core.warm_up()
    for part in chosen:
        part(Path(folder))
