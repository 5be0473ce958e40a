import hashlib
import os
import time

from sctop_core.files.digests import file_digest


def hashed(path):
    """The digest, and whether the file was read for it."""
    fractions = []
    return file_digest(path, fractions.append), bool(fractions)


def test_a_file_that_was_just_written_is_read_each_time(tmp_path):
    (tmp_path / "a").write_bytes(b"one")
    assert hashed(tmp_path / "a") == hashed(tmp_path / "a") == (hashlib.sha256(b"one").hexdigest(), True)


def test_a_settled_file_is_read_again_only_after_a_change_or_a_while(tmp_path, monkeypatch):
    (path := tmp_path / "a").write_bytes(b"one")
    later, status = time.time() + 60, path.stat()
    monkeypatch.setattr(time, "time", lambda: later)
    monkeypatch.setattr(time, "monotonic", lambda: 0)
    assert [hashed(path)[1] for _ in range(2)] == [True, False]

    while path.stat().st_ctime_ns == status.st_ctime_ns:  # the clock of a file system moves in steps
        path.write_bytes(b"two")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))  # as `cp -p` and rsync do
    assert hashed(path) == (hashlib.sha256(b"two").hexdigest(), True)
    monkeypatch.setattr(time, "monotonic", lambda: 3600)
    assert hashed(path)[1]
