"""`python -m tests.rust.test_example` writes the example's facts and MIR again."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from headrace.rust import example
from tests.rust.facts import dump
from tests.rust.test_programs import found, marked

FOLDER = Path(example.__file__).parent


def packed(scratch: Path) -> dict:
    (scratch / example.FILE).write_text(example.source())
    facts, accepted = dump(Path(example.FILE), scratch, "-Zdump-mir=nll", "-Zdump-mir-dir=mir")
    assert not accepted
    return {
        "rustc": subprocess.run(["rustc", "--version"], capture_output=True, text=True, check=True).stdout.split()[1],
        "bodies": {
            body.name: {path.name: path.read_text().replace('"', "") for path in sorted(body.iterdir())}
            for body in sorted(facts.iterdir())
        },
        "mir": {path.name: re.sub("; +//", "; //", path.read_text()) for path in sorted(scratch.glob("mir/*.mir"))},
    }


def test_example_has_the_errors_that_it_marks(device):
    report = example.check_example(device=device)
    assert found(report.findings) == marked(example.source(), "error")
    assert {finding.rule for finding in report.findings} == {"loan", "move", "lifetime"}
    assert report.errors == report.warnings == []


def test_example_needs_no_compiler_for_its_lines(monkeypatch):
    monkeypatch.setenv("PATH", "")
    report = example.check_example(explain="raise_level")
    lines = [number for number, line in enumerate(example.source().splitlines(), 1) if "// error" in line]
    assert [(finding.file, finding.line) for finding in report.findings] == [("lib.rs", line) for line in lines]
    assert report.explanations[0].loans[0].description == "`level` is borrowed immutably"


def test_embedded_dumps_are_those_of_the_source(tmp_path):
    embedded, fresh = json.loads((FOLDER / "facts.json").read_text()), packed(tmp_path)
    assert (fresh["bodies"].keys(), fresh["mir"].keys()) == (embedded["bodies"].keys(), embedded["mir"].keys())
    # Another compiler numbers its points differently.
    assert fresh == embedded or fresh["rustc"] != embedded["rustc"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        document = packed(Path(scratch))
    (FOLDER / "facts.json").write_text(json.dumps(document, indent=1) + "\n")
