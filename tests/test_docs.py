"""Runs each page's examples in order, as a reader would, in an empty folder with an empty registry."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sctop_service.demo import ATLAS, QUERY

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PUBLIC_FILES = {"plots.md": ["pancreas_bastidas2019_e15_7kgenes.h5ad"]}  # no demo cell is differentiating
EXAMPLE = re.compile(r"(<!-- not run -->\n)?^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    return [(language, code) for not_run, language, code in EXAMPLE.findall(page.read_text()) if not not_run]


def runs(page):
    """The examples from the first that needs a public file on are a run of their own, so only they are skipped."""
    found, public = examples(page), PUBLIC_FILES.get(page.name, [])
    cut = next((at for at, (_, code) in enumerate(found) if any(name in code for name in public)), len(found))
    if found[:cut]:
        yield pytest.param(found[:cut], [], id=page.name)
    if found[cut:]:
        yield pytest.param(found[cut:], public, id=f"{page.name}-public")


@pytest.mark.parametrize(("steps", "public"), [run for page in PAGES for run in runs(page)])
def test_the_examples_run(steps, public, request, tmp_path):
    files = {"atlas.h5ad": ATLAS, "query.h5ad": QUERY}
    for name in public:
        files[name] = request.getfixturevalue("shared_data") / "labelled" / name
    for name, file in files.items():
        (tmp_path / name).symlink_to(file)
    shell = "__import__('subprocess').run(['bash', '-euc', {!r}], check=True)"
    program = [code if language == "python" else shell.format(code) for language, code in steps]
    (tmp_path / "page.py").write_text("\n".join(program))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "SCTOP_HOME": str(tmp_path / "home")}
    run = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
