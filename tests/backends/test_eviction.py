import fcntl
import json
import os

import pytest

from headrace.backends.cache import fetch, store
from headrace.backends.eviction import LOCK
from tests.cli.running import run

THIRD = bytes(340_000)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("HEADRACE_CACHE_MIB", "1")
    return tmp_path


def test_what_has_gone_unused_for_longest_is_deleted(cache):
    for name in "abc":
        store("kernels", [name], THIRD)
    for path in (*cache.glob("*/*"), cache / "trimmed"):
        os.utime(path, (0, 0))
    assert fetch("kernels", ["a"])
    assert fetch("kernels", ["c"])
    store("kernels", ["d"], THIRD)
    assert [name for name in "abcd" if fetch("kernels", [name])] == ["a", "c", "d"]


def test_clearing_spares_running_builds_and_the_files_of_others(cache):
    store("units-1", ["a"], THIRD)
    idle, busy = (cache / "cargo" / (digit * 16) for digit in "01")
    kept = [
        cache / "kernels/notes.txt",
        cache / "photos" / ("0" * 64),
        busy / "debug/a.rmeta",
        busy / LOCK,
        idle / LOCK,
    ]
    for path in (*kept, idle / "debug/a.rmeta"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"" if path.name == LOCK else b"12345")
    assert str(cache) in run("cache").stdout
    with (busy / LOCK).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        report = json.loads(run("cache", "--clear", "--format=json").stdout)
    assert (report["sections"], report["bytes"], report["limit"]) == ({"cargo": 5}, 5, 1 << 20)
    assert {path for path in cache.rglob("*") if path.is_file()} == set(kept)


def test_limit_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_MIB", "2G")
    assert "whole number of MiB" in run("cache").stderr
