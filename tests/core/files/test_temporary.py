import os
import subprocess
import sys

import pytest

from sctop_core.files.atomic import written_atomically
from sctop_core.files.temporary import TemporaryFolder

WRITER = """
import sys, pathlib
from sctop_core.files.atomic import written_atomically
with written_atomically(pathlib.Path(sys.argv[1])) as partial:
    partial.write_text("half")
    print(flush=True), input()
"""


def test_the_next_writer_removes_what_a_killed_one_left_and_spares_a_living_one(tmp_path):
    def write():
        with written_atomically(tmp_path / "mine.csv") as partial:
            partial.write_text("whole")

    command = [sys.executable, "-c", WRITER, tmp_path / "theirs.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        write()
        assert [path.read_text() for path in tmp_path.rglob("theirs.csv")] == ["half"]
        other.kill()
    write()
    assert [path.name for path in tmp_path.iterdir()] == ["mine.csv"]


def test_another_machines_folder_is_left_until_it_is_old(tmp_path):
    theirs = tmp_path / ".sctop-theirs"
    theirs.mkdir()
    (theirs / "lock").write_text("another-machine")
    TemporaryFolder(tmp_path).close()
    assert theirs.exists()
    os.utime(theirs, (0, 0))
    TemporaryFolder(tmp_path).close()
    assert list(tmp_path.iterdir()) == []


def test_an_output_is_flushed_through_a_handle_that_may_write(tmp_path, monkeypatch):
    """Windows refuses to flush any other."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: os.write(descriptor, b""))
    with written_atomically(tmp_path / "out.csv") as partial:
        partial.write_text("whole")
    assert (tmp_path / "out.csv").read_text() == "whole"
    with (tmp_path / "out.csv").open("rb") as file, pytest.raises(OSError, match="Bad file descriptor"):
        os.fsync(file.fileno())
