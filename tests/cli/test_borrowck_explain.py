import json
import subprocess
import sys

import pytest

from tests.cli.running import run
from tests.rust.diagnostics.test_findings import SPILL
from tests.tools import require_tool


@pytest.fixture
def mill(tmp_path, monkeypatch):
    require_tool("rustc")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mill.rs").write_text(SPILL.replace("level = 2", "level += 0 * *gauge").replace("*gauge\n", "level\n"))
    return tmp_path / "mill.rs"


def test_a_function_without_an_error_is_drawn_and_exits_0(mill):
    result = run("borrowck", "mill.rs", "--explain", "spill")
    assert result.exit_code == 0
    assert "  bw0  3      let gauge = &level;\n   |   4      level +=" in result.stdout
    assert "is in the type of `gauge`, which is used later, at line 4" in result.stdout


def test_a_clean_crate_imports_nothing_that_shows_findings(mill):
    script = "import sys; from headrace import cli\ntry: cli.main()\nfinally: print(*sys.modules)"
    shown = {"headrace.rust.diagnostics", "headrace.rust.mir", "headrace.rust.explanation", "jinja2"}

    def imported(*options):
        command = [sys.executable, "-c", script, "borrowck", "mill.rs", *options]
        return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())

    assert not shown & imported()
    assert shown <= imported("--explain", "spill", "-o", "mill.html")


def test_an_unknown_function_exits_2(mill):
    result = run("borrowck", "mill.rs", "--explain", "spil")
    assert (result.exit_code, "such as `spill`" in result.stderr) == (2, True)


def test_the_suffix_of_the_output_picks_sarif_or_a_page(mill):
    mill.write_text(SPILL)
    for suffix in ("sarif", "html"):
        assert run("borrowck", "mill.rs", "--explain", "spill", "-o", f"mill.{suffix}").exit_code == 1
    (result,) = json.loads(mill.with_suffix(".sarif").read_text())["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "mill.rs"
    assert '"loan":"bw0"' in mill.with_suffix(".html").read_text()
