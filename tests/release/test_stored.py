"""Files that users keep, as each version of the formats has them.

A sample is never changed: a new version gets a folder. The IR's samples lie beside its own tests.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.c.projects import project  # noqa: F401
from tests.cli.running import run
from tests.tools import require_tool

STORED = Path(__file__).with_name("stored")
# Version 2 is only of baselines, and the tests of taint's triage read it.
VERSIONS = [STORED / "1"]
PROGRAM = ("relay.c", "--models", "models.toml")
TAINT = ("taint", *PROGRAM, "--rule-file", "rules.toml")
SCAN = ("scan", "projects.txt", "--analysis", "callgraph", "--analysis", "taint", "--analysis", "borrowck")


@pytest.fixture(autouse=True, params=VERSIONS, ids=lambda folder: f"version {folder.name}")
def stored(request, project):  # noqa: F811
    shutil.copytree(request.param, project, dirs_exist_ok=True)


def output(*command):
    return json.loads(run(*command, "--format", "json").stdout)


def shape(value, place=""):
    """Every key, with the type of its value."""
    if isinstance(value, dict):
        return {each for key, inner in value.items() for each in shape(inner, f"{place}.{key}")}
    if isinstance(value, list):
        return {(place, list)} | {each for inner in value for each in shape(inner, f"{place}[]")}
    return {(place, type(value))}


def scanned(text):
    return {f"{line['project']} {line['analysis']}": line for line in map(json.loads, text.splitlines())}


def test_rules_and_models_give_the_same_findings():
    before, now = json.loads(Path("baseline.json").read_text()), output(*TAINT)
    assert len(before["findings"]) == 6
    for key in ("rule", "cwe", "line", "column", "fingerprint"):
        assert [each[key] for each in now["findings"]] == [each[key] for each in before["findings"]]
    assert now["unknown_externals"] == []
    assert shape(before) - shape(now) == set()


@pytest.mark.parametrize("baseline", ["baseline.json", "baseline.sarif"])
def test_a_baseline_hides_its_findings(baseline):
    result = output(*TAINT, "--baseline", baseline)
    assert (result["findings"], result["warnings"], result["stats"]["baselined"]) == ([], [], 6)


def test_vectors_are_checked():
    assert run("ops", "check", "scan.prefix_sum", "data_movement.broadcast", "--vectors", "vectors.toml").exit_code == 0
    Path("vectors.toml").write_text(Path("vectors.toml").read_text().replace("01000000 00000000", "01000000 02000000"))
    assert run("ops", "check", "scan.prefix_sum", "--vectors", "vectors.toml").exit_code == 1


def test_a_resumed_scan_keeps_its_lines_and_adds_the_analyses_that_now_apply_to_rust():
    before = Path("scan.jsonl").read_text()
    run(*SCAN, "-o", "scan.jsonl", "--resume")
    kept, _, added = Path("scan.jsonl").read_text().partition(before)
    assert (kept, sorted(scanned(added))) == ("", ["gauge.rs callgraph", "gauge.rs taint"])


def test_no_key_of_a_result_is_gone_or_has_another_type():
    require_tool("rustc")
    run(*SCAN, "-o", "now.jsonl")
    before, now = (scanned(Path(name).read_text()) for name in ("scan.jsonl", "now.jsonl"))
    before["slice"] = json.loads(Path("slice.json").read_text())
    now["slice"] = output("slice", *PROGRAM, "--at", "relay.c:21")
    assert shape(before) - shape(now) == set()
