import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version

import pytest

from headrace import rust
from tests.cli.running import run
from tests.rust.facts import CLEAN, WRITE_WHILE_BORROWED, write_bodies

PROCESS = [sys.executable, "-m", "headrace"]


def imported_packages(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "headrace", *arguments]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in trace.splitlines()}


@pytest.fixture
def clean(tmp_path):
    return write_bodies(tmp_path / "clean", {"f": CLEAN})


@pytest.fixture
def wrong(tmp_path):
    return write_bodies(tmp_path / "wrong", {"f": CLEAN, "[bold]größe": WRITE_WHILE_BORROWED})


def test_clean_facts_exit_0(clean):
    result = run("borrowck", clean)
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout.startswith("0 findings in 1 function;")


def test_findings_exit_1(wrong):
    result = run("borrowck", wrong)
    assert result.exit_code == 1
    assert "--> [bold]größe at Start(bb0[1])" in result.stdout


def test_json_has_the_promised_keys(wrong):
    document = json.loads(run("borrowck", wrong, "--format", "json", "--device", "reference").stdout)
    assert (document["schema"], document["errors"], document["undecided"]) == (1, [], [])
    assert {"device": "reference", "functions": 2, "dialect": "rustc"}.items() <= document["stats"].items()
    assert document["stats"]["seconds"].keys() == {"load", "solve"}
    (finding,) = document["findings"]
    assert finding.keys() >= {"code", "message"}
    assert {
        "rule": "loan",
        "function": "[bold]größe",
        "file": None,
        "line": None,
        "column": None,
    }.items() <= finding.items()


def test_output_goes_to_the_named_file(wrong, tmp_path):
    result = run("borrowck", wrong, "--format", "json", "--output", tmp_path / "out.json")
    assert (result.exit_code, result.stdout) == (1, "")
    assert len(json.loads((tmp_path / "out.json").read_text())["findings"]) == 1


def test_an_unwritable_output_outranks_findings(wrong, tmp_path):
    result = run("borrowck", wrong, "--output", tmp_path / "absent" / "out.txt")
    assert result.exit_code == 2
    assert "out.txt: cannot be written" in result.stderr


def test_a_missing_file_exits_2_unless_allowed(clean):
    (clean / "f" / "var_used_at.facts").unlink()
    refused, allowed = run("borrowck", clean), run("borrowck", clean, "--allow-missing")
    assert (refused.exit_code, allowed.exit_code) == (2, 0)
    assert refused.stdout.startswith("Incomplete")
    assert "var_used_at.facts is missing" in allowed.stderr


def test_a_failure_prints_the_same_json_keys(clean):
    complete = json.loads(run("borrowck", clean, "--format", "json").stdout)
    (clean / "f" / "child_path.facts").write_text("\nlonely\n")
    result = run("borrowck", clean, "--format", "json")
    failed = json.loads(result.stdout)
    assert result.exit_code == 2
    assert "child_path.facts:2" in failed["errors"][0]
    assert "child_path.facts:2" in result.stderr
    assert (failed.keys(), failed["stats"].keys()) == (complete.keys(), complete["stats"].keys())


def test_an_unknown_device_exits_2(clean):
    result = run("borrowck", clean, "--device", "abacus")
    assert result.exit_code == 2
    assert "abacus" in result.stderr


@pytest.mark.parametrize(("failure", "status"), [(KeyboardInterrupt, 130), (ZeroDivisionError, 2), (MemoryError, 2)])
def test_an_exception_gives_a_status_and_no_result(clean, monkeypatch, failure, status):
    def fail(*arguments, **options):
        raise failure

    monkeypatch.setattr(rust, "check", fail)
    result = run("borrowck", clean)
    assert (result.exit_code, result.stdout) == (status, "")


def test_a_terminal_gets_a_progress_bar(clean):
    screen, terminal = pty.openpty()
    command, environment = [*PROCESS, "borrowck", clean, "--format=json"], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as process:
        os.close(terminal)
        drawn = b""
        with suppress(OSError):
            while part := os.read(screen, 4096):
                drawn += part
        os.close(screen)
        assert json.load(process.stdout)["findings"] == []
    assert b"Solving" in drawn


def test_demo_needs_no_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = run("demo")
    assert result.exit_code == 0
    assert all(f"--> lib.rs:{place} in " in result.stdout for place in ("6:5", "18:14", "22:5"))
    assert "\n   X   6      level = 2;" in result.stdout
    assert "\n28              return command->run(request);\n" in result.stdout
    assert "admin.c:28:20  through a pointer -> show_uptime, show_version, ping_host\n" in result.stdout


def test_version_is_the_packages():
    assert run("--version").stdout == f"headrace {version('headrace')}\n"


def test_slow_libraries_are_imported_only_when_needed(clean):
    assert imported_packages("--help") & {"argparse", "numpy", "llvmlite", "rich"} == {"argparse"}
    assert "rich" not in imported_packages("borrowck", clean)
