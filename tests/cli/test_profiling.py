import json

import pytest

from headrace import cli
from tests.cli.running import run
from tests.rust.facts import WRITE_WHILE_BORROWED, write_bodies


def test_profile_leaves_the_result_alone(tmp_path):
    facts, trace = write_bodies(tmp_path / "facts", {"f": WRITE_WHILE_BORROWED}), tmp_path / "trace.json"
    result = run("borrowck", facts, "--format", "json", "--profile-trace", trace)
    assert (result.exit_code, len(json.loads(result.stdout)["findings"])) == (1, 1)
    kernels = {each["name"] for each in json.loads(trace.read_text())["traceEvents"] if each.get("cat") == "kernel"}
    assert kernels
    assert all(f"  {name}\n" in result.stderr for name in kernels)


def test_a_scan_adds_up_the_profiles_of_its_projects(tmp_path):
    projects = [write_bodies(tmp_path / name, {"f": WRITE_WHILE_BORROWED}) for name in ("one", "two")]
    (tmp_path / "list").write_text("\n".join(map(str, projects)))

    def launches(*command):
        (row,) = (line for line in run(*command, "--profile").stderr.splitlines() if line.endswith("parse_atoms"))
        return int(row.split()[1])

    assert launches("scan", tmp_path / "list") == 2 * launches("borrowck", projects[0])


@pytest.mark.parametrize("command", ["borrowck", "callgraph", "slice", "taint", "query", "demo", "ops", "scan"])
def test_commands_that_run_kernels_take_it(command):
    assert cli.command_parser(command).get_default("profile") is False


@pytest.mark.parametrize("name", ["a.c", "compile_commands.json", "known.json", "out.json"])
def test_trace_overwrites_no_other_file(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run("taint", "--profile-trace", name, "b.c", "--baseline", "known.json", "-o", "out.json")
    assert result.exit_code == 2
    assert f"--profile-trace {name}" in result.stderr
    assert not list(tmp_path.iterdir())
