"""Pages without a browser, in the test's own process."""

import re

import anndata
import httpx
import pandas as pd
import pytest
from sqlalchemy import event

from sctop_core import build
from sctop_service.context import open_context
from sctop_service.settings import Settings
from tests.service.harness import Api
from tests.web.atlases import write_atlas
from tests.web.crowd import add_crowd


@pytest.fixture
def api(tmp_path):
    with open_context(Settings.embedded(tmp_path / "home").model_copy(update={"anonymous_read": True})) as context:
        api = Api(context)
        yield api
        api.close()


def get(api, path, role="curator"):
    headers = {"Authorization": f"Bearer {api.token(role)}"} if role else {}
    response = httpx.Client(transport=api.transport, headers=headers).get(f"http://registry{path}")
    return response.raise_for_status().text


def publish(api, name, path, **recipe):
    client = api.client("curator")
    dataset = client.post("/datasets", params={"name": path.name}, content=path.read_bytes()).json()["id"]
    request = {"recipe": recipe, "inputs": [{"dataset": dataset}], "publish": True, "override": "A test"}
    api.finish(client.post(f"/bases/{name}/versions", json=request))


def cards(page):
    return re.findall(r'<h2><a href="/bases/([^/]+)/', page)


def test_an_empty_registry_shows_how_to_add_the_first_basis(api):
    assert "Upload an atlas" in get(api, "/")
    assert "sctop build" in get(api, "/", "reader")


def test_an_open_catalogue_needs_no_token_to_read_but_one_to_score(api, files):
    publish(api, "toy", files.three, label="cell_type")
    assert cards(get(api, "/", None)) == ["toy"]
    assert "Predictive genes" in get(api, "/bases/toy/versions/1", None)
    with pytest.raises(httpx.HTTPStatusError, match="401"):
        get(api, "/score", None)


def test_an_imported_version_has_its_pages_without_metrics(api, files, tmp_path):
    build(files.three, label="cell_type", method="sctop2").export(tmp_path / "basis.csv")
    publish(api, "toy", files.three, label="cell_type")
    publish(api, "toy", tmp_path / "basis.csv", imported=True)
    assert "has not been validated" in get(api, "/bases/toy/versions/2")
    assert "validated differently" in get(api, "/compare?old=toy@1&new=toy@2")
    assert "Imported without a validation" in get(api, "/")
    assert "=1+1" in get(api, "/bases/toy/versions/2/edit")


def test_paging_keeps_the_search(api, files):
    publish(api, "toy", files.three, label="cell_type")
    names = [f"copy{number:02}" for number in range(30)]
    add_crowd(api.context, "toy", names, 1)
    first = get(api, "/?q=copy")
    following = re.search(r'href="(\?[^"]+)">Next', first)[1].replace("&amp;", "&")
    assert cards(first) + cards(get(api, f"/{following}")) == names


def test_the_number_of_queries_does_not_grow_with_the_registry(api, files):
    statements = []

    def queries(path):
        statements.clear()
        get(api, path)
        return len(statements)

    publish(api, "toy", files.three, label="cell_type")
    add_crowd(api.context, "toy", ["small"], 2)
    event.listen(api.context.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments))
    few = queries("/"), queries("/bases/small/versions/1")
    add_crowd(api.context, "toy", [f"copy{number}" for number in range(30)], 20)
    assert min(few) > 0
    assert (queries("/"), queries("/bases/copy7/versions/10")) == few


def test_the_editor_starts_from_the_advice(api, tmp_path):
    publish(api, "toy", write_atlas(tmp_path / "toy.h5ad", ["beta", "Beta", "alpha"]), label="cell_type")
    link = re.search(r'differ only in letter case.*?href="([^"]+)"', get(api, "/bases/toy/versions/1"), re.DOTALL)[1]
    assert re.findall(r'name="name:(\w+)" value="(\w*)"', get(api, link)) == [
        ("Beta", "Beta"),
        ("alpha", ""),
        ("beta", "Beta"),
    ]


def test_a_result_without_confidence_and_with_an_empty_cell_can_be_explored(api, tmp_path):
    atlas = write_atlas(tmp_path / "toy.h5ad", ["1", "2"])
    publish(api, "toy", atlas, label="cell_type", method="sctop2", holdout=0.3)
    assert "hold-out" in get(api, "/bases/toy/versions/1")
    cells = anndata.read_h5ad(atlas)
    query = pd.DataFrame(cells.X.toarray(), cells.obs_names, cells.var_names)
    query.iloc[0] = 0
    client = api.client("curator")
    dataset = client.post("/datasets", params={"name": "query.csv"}, content=query.to_csv()).json()["id"]
    order = {"dataset": dataset, "orientation": "cells-by-genes"}
    job = client.post("/bases/toy/versions/1/score", json=order).json()
    api.finish(job)

    result = f"/results/{job['id']}"
    assert "1 cell got no label" in get(api, result)
    assert "it has no scores" in get(api, f"{result}/explanation?row=0")
    assert "chance" not in get(api, f"{result}/explanation?row=1")
    for color in ("label", "confidence"):
        assert '"2 score"' in get(api, f"{result}/coordinates?axis=1&axis=2&axis=&color=result:{color}")
