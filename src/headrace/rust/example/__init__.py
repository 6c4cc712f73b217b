"""A small crate with real errors, and the facts and the MIR that rustc dumped for it."""

import json
import tempfile
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from headrace import lang as hr
from headrace.rust.driver import check
from headrace.rust.findings import Finding
from headrace.rust.outcome import Report

FILE = "lib.rs"


def source() -> str:
    return (files(__name__) / FILE).read_text(encoding="utf-8")


def check_example(*, explain: str | None = None, device: hr.DeviceLike = None) -> Report:
    dumped = json.loads((files(__name__) / "facts.json").read_bytes())
    folders = {f"facts/{body}": relations for body, relations in dumped["bodies"].items()}
    with tempfile.TemporaryDirectory(prefix="headrace-") as scratch:
        for folder, contents in (folders | {"mir": dumped["mir"], ".": {FILE: source()}}).items():
            Path(scratch, folder).mkdir(parents=True, exist_ok=True)
            for file_name, text in contents.items():
                Path(scratch, folder, file_name).write_text(text, encoding="utf-8")
        report = check(Path(scratch, "facts"), explain=explain, device=device)
    # The folder is gone, and its name would mean nothing to a reader.
    explanations = [replace(each, file=FILE) for each in report.explanations]
    return replace(report, findings=list(map(_in_example, report.findings)), explanations=explanations)


def _in_example(finding: Finding) -> Finding:
    return replace(finding, file=FILE, labels=tuple(replace(label, file=FILE) for label in finding.labels))
