"""The cache, and what happens when the network fails."""

import shutil
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import pandas as pd
import pytest

from sctop_client import Registry
from sctop_core import errors


class Network(httpx.HTTPTransport):
    """The way to the real server. `fault` sees each request with its answer, and can lose or change the answer."""

    def __init__(self, fault=lambda request, response: response):
        super().__init__()
        self.fault, self.requests = fault, []

    def handle_request(self, request):
        self.requests.append(request)
        response = super().handle_request(request)
        response.read()
        return self.fault(request, response)


def lose(request, response):
    raise httpx.ReadError("reset")


@pytest.fixture
def network():
    return Network()


@pytest.fixture
def registry(server, network):
    with Registry(server.url, server.token, transport=network, retry_seconds=1) as registry:
        yield registry


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def test_a_cached_number_makes_one_request_and_a_digest_none(registry, network, core_basis):
    digest = registry.pull("pancreas").digest
    pins = [("pancreas@1", False, 1), ("pancreas@1", True, 0), (f"pancreas@sha256:{digest[:12]}", False, 0)]
    for reference, offline, requests in pins:
        network.requests.clear()
        basis = registry.pull(reference, offline=offline)
        assert (basis.reference, len(network.requests)) == ("pancreas@1", requests)
        pd.testing.assert_frame_equal(basis.eta, core_basis.eta)


def test_a_cached_number_is_asked_about_once_whatever_is_wrong_with_the_registry(registry, network):
    registry.pull("pancreas@1")
    released = threading.Event()
    refusals = [lambda request, response, status=status: httpx.Response(status) for status in (401, 404, 503)]
    for network.fault in [lose, *refusals, lambda request, response: released.wait()]:
        network.requests.clear()
        assert (registry.pull("pancreas@1").version, len(network.requests)) == (1, 1)
    released.set()


def test_a_moving_reference_is_answered_from_the_cache_only_offline(registry, network):
    registry.pull("pancreas")
    network.fault = lose

    with pytest.raises(errors.UnavailableError):
        registry.pull("pancreas")
    assert registry.pull("pancreas", offline=True).reference == "pancreas@1"
    with pytest.raises(errors.NotFoundError, match="not in the cache"):
        registry.pull("pancreas@latest", offline=True)


def test_another_registry_does_not_get_this_ones_versions(registry):
    registry.pull("pancreas@1")
    with pytest.raises(errors.NotFoundError):
        Registry("http://other.invalid").pull("pancreas@1", offline=True)


def test_a_flipped_byte_anywhere_in_the_cache_is_caught_and_mended(registry, home, caplog):
    registry.pull("pancreas@1")
    cached = {path: path.read_bytes() for path in (home / "cache").rglob("*") if path.is_file()}
    assert len(cached) > 4

    for path, content in cached.items():
        flip_a_byte(path)
        with pytest.raises((errors.BundleError, errors.NotFoundError)):
            registry.pull("pancreas@1", offline=True)
        registry.pull("pancreas@1")
        assert path.read_bytes() == content
    assert "damaged" in caplog.text


def test_a_download_that_is_damaged_leaves_nothing_in_the_cache(registry, network, home):
    def damage(request, response):
        return httpx.Response(200, content=response.content + b" ") if "eta" in request.url.path else response

    network.fault = damage
    with pytest.raises(errors.BundleError):
        registry.pull("pancreas@1")
    assert not [*(home / "cache").glob("bundles/*"), *(home / "cache").glob(".*")]


def test_processes_share_one_cache(registry, server):
    folder = Path(registry.fetch("pancreas")["folder"])
    shutil.rmtree(folder.parents[1])
    script = f"from sctop_client import Registry; Registry({server.url!r}, {server.token!r}).fetch('pancreas@1')"

    processes = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(4)]

    assert [process.wait(120) for process in processes] == [0] * 4
    assert registry.fetch("pancreas@1", offline=True)["folder"] == str(folder)


def test_a_build_whose_answer_is_lost_makes_one_version(registry, network, atlas):
    def lose_the_first(request, response):
        is_first = sum(sent.url.path.endswith("/versions") for sent in network.requests) == 1
        return lose(request, response) if request.url.path.endswith("/versions") and is_first else response

    network.fault = lose_the_first
    version = registry.build("retried", atlas, label="cell_type")

    assert sum(request.url.path.endswith("/versions") for request in network.requests) == 2
    assert [entry["number"] for entry in registry.versions("retried")] == [version["number"]] == [1]


def test_a_broken_upload_goes_on_where_it_stopped_and_is_never_sent_again(registry, network, tmp_path):
    def parts_sent():
        offsets = [int(request.url.path.rpartition("/")[2]) for request in network.requests if request.method == "PUT"]
        network.requests.clear()
        return sorted(set(offsets))

    (tmp_path / "big").write_bytes(bytes(range(256)) * 3000)
    network.fault = lambda request, response: lose(request, response) if "/200000" in request.url.path else response
    with pytest.raises(errors.UnavailableError):
        registry.upload(tmp_path / "big")
    assert parts_sent() == [0, 200_000]

    dataset = registry.upload(tmp_path / "big")
    assert (parts_sent(), dataset["size"]) == ([400_000, 600_000], 768_000)

    assert registry.upload(tmp_path / "big")["id"] == dataset["id"]
    assert parts_sent() == []


def test_a_cached_version_says_that_it_was_withdrawn(registry, cells, caplog):
    registry.derive("pancreas@1", into="short-lived", drop=["delta"], reason="a trial", publish=True)
    registry.pull("short-lived")
    registry.withdraw("short-lived", "mislabelled")

    result = registry.pull("short-lived@1").score(cells[:2])

    assert "mislabelled" in caplog.text
    assert any("mislabelled" in note for note in result.notes)
