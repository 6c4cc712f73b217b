"""Every command, in a process of its own, with a cache that fails it."""

import os
import shutil
from pathlib import Path

import pytest

from tests.cli.running import run
from tests.faults.samples import (
    COMMANDS,
    PROCESS,
    STATUS,
    environment,
    files_of_at_most,
    finish,
    obey_permissions,
    start,
    without_stats,
)
from tests.tools import require_tool

pytestmark = pytest.mark.usefixtures("samples")

UNIT = """
from pathlib import Path
from headrace import analysis
from headrace.c.units import gather
(unit,) = gather([Path("admin.c")]).units
print(len(unit.content), analysis.merge_call_edges([1], [6], [2], 8, device="cpu"))
"""
"""One kernel, its outline and one unit, since all of a command's kernels take long to compile."""


def with_cache(folder, command=(PROCESS[0], "-c", UNIT), **options):
    return start(command, env=environment(HEADRACE_CACHE_DIR=str(folder)), **options)


def entries(folder):
    return sorted(path for path in Path(folder).rglob("*") if path.is_file())


@pytest.mark.parametrize("name", COMMANDS)
def test_damaged_entries_change_no_result(name, monkeypatch):
    command = [*COMMANDS[name], "--format=json"]
    expected = without_stats(run(*command).stdout)
    # This process has loaded the kernels, so it fills the new cache with all else.
    kernels = Path(os.environ["HEADRACE_CACHE_DIR"], "kernels")
    shutil.copytree(kernels, "cache/kernels", ignore=shutil.ignore_patterns("*.*"))
    monkeypatch.setenv("HEADRACE_CACHE_DIR", "cache")
    run(*command)
    for entry in entries("cache"):
        if entry.parent.name != "kernels" or entry.name.startswith("0"):
            entry.write_bytes(entry.read_bytes()[:-1])
    status, output, said = finish(with_cache("cache", [*PROCESS, *command]))
    assert (status, without_stats(output), said) == (STATUS[name], expected, "")


def test_each_kind_of_entry_is_built_again():
    expected = finish(with_cache("cache"))
    intact = {entry: entry.read_bytes() for entry in entries("cache")}
    assert all(any(mark in content for content in intact.values()) for mark in (b"ELF", b'"parameters"', b"admin.c"))
    for entry, content in intact.items():
        entry.write_bytes(content[:40] + bytes(20) + content[60:])
    assert finish(with_cache("cache")) == (0, expected[1], "")
    assert {entry: entry.read_bytes() for entry in entries("cache")} == intact


def test_read_only_cache_changes_no_result():
    expected = finish(with_cache("cache"))
    kept = entries("cache")[:1]
    for entry in entries("cache")[1:]:
        entry.unlink()
    for folder in Path("cache").iterdir():
        folder.chmod(0o555)
    assert finish(with_cache("cache", preexec_fn=obey_permissions)) == (0, expected[1], "")
    assert entries("cache") == kept


def test_cache_that_cannot_be_a_folder_changes_no_result():
    assert finish(with_cache("admin.c/cache")) == (0, finish(with_cache("cache"))[1], "")


def test_entry_that_is_a_folder_changes_no_result():
    expected = finish(with_cache("cache"))
    for entry in entries("cache"):
        entry.unlink()
        entry.mkdir()
    assert finish(with_cache("cache")) == (0, expected[1], "")
    assert entries("cache") == []


def test_full_cache_changes_no_result_and_keeps_no_part():
    expected = finish(with_cache("roomy"))
    # A limit that lets the compiler write the bitcode, but not us its entry, which is a little longer.
    most = int(expected[1].split()[0])
    assert finish(with_cache("full", preexec_fn=files_of_at_most(most))) == (0, expected[1], "")
    assert entries("roomy/units-2")
    assert entries("full/units-2") == []


def test_compiler_that_ran_out_of_room_is_not_remembered():
    status, _, said = finish(start([*PROCESS, *COMMANDS["callgraph"]], preexec_fn=files_of_at_most(4000)))
    assert status == 2
    assert "admin.c" in said
    assert run(*COMMANDS["callgraph"]).exit_code == 0


def test_processes_may_fill_one_cache_at_once():
    results = [finish(process) for process in [with_cache("cache") for _ in range(4)]]
    assert results == [(0, finish(with_cache("cache"))[1], "")] * 4
    assert {path.suffix for path in entries("cache")} == {""}


def test_cargo_runs_may_share_a_cache_or_have_none(monkeypatch):
    require_tool("cargo")
    Path("Cargo.toml").write_text('[package]\nname = "tiny"\nedition = "2021"\n[lib]\npath = "lib.rs"\n[workspace]\n')
    Path("lib.rs").write_text("pub fn twice(text: String) -> [String; 2] { [text, text] }\n")
    command = [*PROCESS, "borrowck", ".", "--format=json"]
    first, second = map(finish, [start(command), start(command)])
    assert (first[0], second[0], without_stats(first[1])) == (1, 1, without_stats(second[1]))
    monkeypatch.setenv("HEADRACE_CACHE_DIR", "lib.rs/cache")
    assert without_stats(run(*command[len(PROCESS) :]).stdout) == without_stats(first[1])
