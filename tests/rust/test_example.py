"""`python -m tests.rust.test_example` writes the example's facts again."""

import json
import subprocess
import tempfile
from pathlib import Path

from headrace import rust
from headrace.rust import example
from tests.rust.facts import dump
from tests.rust.test_programs import found, marked

FOLDER = Path(example.__file__).parent


def packed(facts: Path) -> dict:
    return {
        "rustc": subprocess.run(["rustc", "--version"], capture_output=True, text=True, check=True).stdout.split()[1],
        "bodies": {
            body.name: {path.name: path.read_text().replace('"', "") for path in sorted(body.iterdir())}
            for body in sorted(facts.iterdir())
        },
    }


def test_example_has_the_errors_that_it_marks(device):
    report = example.check_example(device=device)
    assert found(report.findings) == marked(example.source(), "error")
    assert {finding.rule for finding in report.findings} == {"loan", "move", "lifetime"}
    assert report.errors == report.warnings == []


def test_embedded_facts_are_those_of_the_source(tmp_path):
    facts, accepted = dump(FOLDER / "lib.rs", tmp_path)
    embedded, fresh = json.loads((FOLDER / "facts.json").read_text()), packed(facts)
    assert not accepted
    assert found(rust.check(facts).findings) == marked(example.source(), "error")
    assert fresh["bodies"].keys() == embedded["bodies"].keys()
    # Another compiler numbers its points differently.
    assert fresh == embedded or fresh["rustc"] != embedded["rustc"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        document = packed(dump(FOLDER / "lib.rs", Path(scratch))[0])
    (FOLDER / "facts.json").write_text(json.dumps(document, indent=1) + "\n")
