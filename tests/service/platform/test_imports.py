"""Datasets from s3:// addresses."""

import pytest

from sctop_core.errors import NotFoundError
from sctop_service.datasets import dataset_path

pytestmark = pytest.mark.parametrize("settings", ["team"], indirect=True)


def allow(context, prefixes):
    context.settings = context.settings.model_validate(dict(context.settings) | {"import_prefixes": prefixes})


def ask(api, url):
    return api.client("reader").post("/datasets/imports", json={"url": url})


def test_a_file_under_an_allowed_prefix_is_copied(api, context, team):
    team.s3_client.put_object(Bucket="sctop", Key="lab/run 1/cells.h5ad", Body=b"cells")
    allow(context, "s3://elsewhere, s3://sctop/lab")
    dataset = api.finish(ask(api, "s3://sctop/lab/run 1/cells.h5ad"))
    team.s3_client.delete_object(Bucket="sctop", Key="lab/run 1/cells.h5ad")
    with dataset_path(context, dataset["sha256"]) as path:
        assert (dataset["name"], path.read_bytes()) == ("cells.h5ad", b"cells")
    with pytest.raises(NotFoundError, match="no file at s3://sctop/lab/other"):
        api.finish(ask(api, "s3://sctop/lab/other"))


def test_no_other_address_is_taken(api, context, team, tmp_path):
    assert ask(api, "s3://sctop/lab/cells").status_code == 403
    allow(context, "s3://sctop/lab")
    for url in ["s3://sctop/lab-private/cells", (tmp_path / "cells").as_uri(), team.aws["AWS_ENDPOINT_URL"]]:
        assert ask(api, url).status_code == 403
    for url in ["s3://sctop/lab/../private/cells", "s3://sctop/lab//cells", "s3://sctop/lab/"]:
        assert ask(api, url).status_code == 422
    allow(context, "s3://sctop")
    theirs = api.client("curator").post("/datasets", params={"name": "private"}, content=b"private").json()
    assert ask(api, context.objects.url(f"datasets/{theirs['sha256']}")).status_code == 403
    assert api.client("reader").get("/jobs").json()["total"] == 0
