"""Times the pages over loopback HTTP, with 1,000 bases and 10,000 versions: python -m benchmarks.pages"""

import statistics
import tempfile
import timeit
from pathlib import Path

from sctop_client import Registry
from sctop_service.context import open_context
from sctop_service.demo import ATLAS
from tests.service.harness import live_server
from tests.web.atlases import MANY_TYPES, write_atlas
from tests.web.crowd import add_crowd

PAGES = {
    "catalogue": "/",
    "catalogue, searched by text, cell type and gene": "/?q=cells&cell_type=beta&gene=INS",
    "version with 12 types": "/bases/basis-500/versions/5",
    "version with 200 types": "/bases/many/versions/1",
}
REPEATS = 50


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, live_server(Path(folder) / "home") as server:
        with Registry(server.url, server.token) as registry:
            registry.build("pancreas", ATLAS, label="cell_type", publish=True)
            registry.build("many", write_atlas(Path(folder) / "many.h5ad", MANY_TYPES), label="cell_type", publish=True)
        with open_context(server.settings) as context:
            add_crowd(context, "pancreas", [f"basis-{number}" for number in range(1000)], 10)
        print("| page | median | slowest after the first |\n|---|---|---|")
        with server.client() as client:
            for name, path in PAGES.items():
                timer = timeit.Timer(lambda url=server.url + path: client.get(url).raise_for_status())
                _, *seconds = timer.repeat(REPEATS + 1, 1)
                print(f"| {name} | {statistics.median(seconds) * 1000:.0f} ms | {max(seconds) * 1000:.0f} ms |")


if __name__ == "__main__":
    main()
