"""The facts of each UI test, labelled with the local rustc's verdict rather than with the test's own expectation."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.inputs.rustc import FACT_VARIABLES, fact_flags, mir_flags
from benchmarks.inputs.ui_sources import ui_sources
from benchmarks.workspace import cached

_CODES = {
    "loan": "E0373 E0499 E0500 E0501 E0502 E0503 E0505 E0506 E0510 E0515 E0524 E0597 E0626 E0712 E0713 E0716",
    "move": "E0381 E0382",
    "lifetime": "E0521 E0621",
}
_KIND_OF_CODE = {code: kind for kind, codes in _CODES.items() for code in codes.split()}
_UNCODED_LIFETIME_ERRORS = ("lifetime may not live long enough", "captured variable cannot escape")
_HEADER = re.compile(r"^//@? *(?:\[([\w, -]+)\])? *(edition|compile-flags|revisions) *:(.*)", re.MULTILINE)

Diagnostic = dict[str, Any]


@dataclass(frozen=True)
class UiError:
    """A loan, move or lifetime error, at the start of rustc's primary span."""

    kind: str
    code: str | None
    line: int
    column: int


@dataclass(frozen=True)
class UiCase:
    """One revision of one test. It has no kinds when it is valid, or when facts cannot decide any of its errors."""

    name: str
    facts: Path
    valid: bool
    kinds: frozenset[str]
    errors: tuple[UiError, ...]
    mir: Path
    """Its NLL MIR dumps, which name the source by an absolute path."""


def ui_cases() -> list[UiCase]:
    sources = ui_sources()
    folder = cached("ui/facts", lambda folder: _compile_all(sources, folder))
    cases = []
    for name, outcome in json.loads((folder / "outcomes.json").read_text()).items():
        # A crash leaves the dump incomplete, so its errors cannot be asked of the facts.
        errors = outcome["errors"] if outcome["status"] == 1 else []
        known = tuple(
            UiError(kind, each["code"], each["line"], each["column"]) for each in errors if (kind := _kind(each))
        )
        kinds = frozenset(each.kind for each in known)
        cases.append(UiCase(name, folder / name, outcome["status"] == 0, kinds, known, _mir_folder(folder / name)))
    return cases


def _mir_folder(facts: Path) -> Path:
    return facts.with_name(f"{facts.name}.mir")


def _kind(error: Diagnostic) -> str | None:
    if error["code"] is None:
        return "lifetime" if error["message"].startswith(_UNCODED_LIFETIME_ERRORS) else None
    # E0521 is also given when what escapes is the borrow of a local.
    if error["code"] == "E0521" and any(label.startswith("borrow is only valid") for label in error["labels"]):
        return "loan"
    return _KIND_OF_CODE.get(error["code"])


def _compile_all(sources: Path, folder: Path) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = {}
        for source in sorted(sources.rglob("*.rs")):
            if "auxiliary" not in source.parts:
                for revision, flags in _flags_by_revision(source.read_text(errors="replace")).items():
                    name = f"{source.relative_to(sources).with_suffix('')}{revision and '@'}{revision}"
                    outcomes[name] = pool.submit(_compile, source, flags, folder / name)
    results = {name: outcome.result() for name, outcome in outcomes.items()}
    (folder / "outcomes.json").write_text(json.dumps(results, indent=1))


def _flags_by_revision(text: str) -> dict[str, list[str]]:
    headers = _HEADER.findall(text)
    revisions = [revision for _, key, value in headers if key == "revisions" for revision in value.split()]
    flags = {revision: [f"--cfg={revision.replace('-', '_')}"] for revision in revisions} or {"": []}
    for revision in flags:
        for only, key, value in headers:
            if only and revision not in re.split("[, ]+", only):
                continue
            if key == "edition":
                flags[revision].append(f"--edition={value.strip()[:4]}")
            elif key == "compile-flags":
                # -Z flags select other borrow checkers or wording, and many are gone from later compilers.
                flags[revision] += re.sub(r"-Z *\S+", "", value).split()
    return flags


def _compile(source: Path, flags: list[str], facts: Path) -> dict[str, Any]:
    facts.mkdir(parents=True, exist_ok=True)
    # A denied lint says nothing about borrows.
    flags = [*flags, "--crate-name=ui_test", "--cap-lints=allow", "--emit=metadata", "--error-format=json"]
    with TemporaryDirectory() as scratch:
        command = ["rustc", str(source), *flags, *fact_flags(facts), *mir_flags(_mir_folder(facts))]
        done = subprocess.run(command, cwd=scratch, env=os.environ | FACT_VARIABLES, capture_output=True, text=True)
    diagnostics = [json.loads(line) for line in done.stderr.splitlines() if line.startswith('{"')]
    errors = [_summary(each) for each in diagnostics if each.get("level") == "error" and each["spans"]]
    return {"status": done.returncode, "errors": errors}


def _summary(error: Diagnostic) -> Diagnostic:
    line, column = min(_place(span) for span in error["spans"] if span["is_primary"])
    return {
        "code": error["code"] and error["code"]["code"],
        "message": error["message"],
        "line": line,
        "column": column,
        "labels": [span["label"] for span in error["spans"] if span["label"]],
    }


def _place(span: Diagnostic) -> tuple[int, int]:
    """rustc shows a span inside a macro of the standard library at the macro's call."""
    while span["expansion"] and "/library/" in span["file_name"]:
        span = span["expansion"]["span"]
    return span["line_start"], span["column_start"]
