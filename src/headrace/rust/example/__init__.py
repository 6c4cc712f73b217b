"""A small crate with real errors, and the facts that rustc dumped for it."""

import json
import tempfile
from importlib.resources import files
from pathlib import Path

from headrace import lang as hr
from headrace.rust.driver import check
from headrace.rust.outcome import Report


def source() -> str:
    return (files(__name__) / "lib.rs").read_text(encoding="utf-8")


def check_example(*, device: hr.DeviceLike = None) -> Report:
    bodies = json.loads((files(__name__) / "facts.json").read_bytes())["bodies"]
    with tempfile.TemporaryDirectory(prefix="headrace-") as scratch:
        for body, relations in bodies.items():
            Path(scratch, body).mkdir()
            for file_name, rows in relations.items():
                Path(scratch, body, file_name).write_text(rows, encoding="utf-8")
        return check(scratch, device=device)
