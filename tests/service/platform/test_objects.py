"""One suite for both object stores."""

import resource
from datetime import UTC, datetime, timedelta

import pytest

import sctop_core
from sctop_core.errors import NotFoundError, UnavailableError
from sctop_service.bases.bundles import store_bundle
from tests.service.platform import atlas


@pytest.fixture
def put(context, tmp_path):
    def put(key, content):
        source = tmp_path / "source"
        source.write_bytes(content)
        context.objects.put(key, source)
        source.unlink()

    return put


def test_an_object_comes_back_whole_and_in_blocks(context, put, tmp_path):
    content = bytes(range(256)) * 40_000
    put("datasets/a", content)
    blocks = list(context.objects.read("datasets/a"))
    assert b"".join(blocks) == content
    assert max(map(len, blocks)) <= 2**20
    assert context.objects.local_path("datasets/a", tmp_path).read_bytes() == content


def test_a_listing_holds_one_folder_with_sizes_and_times(context, put):
    for key in ("bundles/a/x", "bundles/a/y", "bundles/ab/x", "datasets/a"):
        put(key, key.encode())
    listed = list(context.objects.list("bundles/a"))
    assert [(item.key, item.size) for item in listed] == [("bundles/a/x", 11), ("bundles/a/y", 11)]
    assert abs(listed[0].modified - datetime.now(UTC)) < timedelta(minutes=5)
    assert len(list(context.objects.list("bundles"))) == 3
    assert list(context.objects.list("results")) == []


def test_a_missing_object_is_refused_at_the_call(context, put, tmp_path):
    put("results/job/file", b"x")
    context.objects.delete("results/job/file")
    context.objects.delete("results/job/file")
    for call in (context.objects.read, context.objects.stat, lambda key: context.objects.local_path(key, tmp_path)):
        with pytest.raises(NotFoundError):
            call("results/job/file")


@pytest.mark.parametrize("settings", ["embedded"], indirect=True)
def test_a_full_disk_is_an_outage_and_no_fault_of_the_data(context):
    basis = sctop_core.build(atlas.make_cells(), label="cell_type")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        with pytest.raises(UnavailableError, match="Make room"):
            store_bundle(context, basis)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
