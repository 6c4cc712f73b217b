"""rustc's own errors, which are reported only where no finding explains them."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from headrace.rust.findings import Finding, Label, Rule

_CODES: dict[Rule, str] = {
    "loan": "E0373 E0499 E0500 E0501 E0502 E0503 E0505 E0506 E0510 E0515 E0524 E0597 E0626 E0712 E0713 E0716",
    "move": "E0381 E0382",
    "lifetime": "E0521 E0621",
    "rustc": "E0309 E0310 E0311 E0384 E0507 E0508 E0509 E0594 E0596 E0700",
}
_RULE_OF_CODE = {code: rule for rule, codes in _CODES.items() for code in codes.split()}
_UNCODED_LIFETIME_ERRORS = ("lifetime may not live long enough", "captured variable cannot escape")
_HIGHER_RANKED_ERRORS = re.compile(
    "higher-ranked (lifetime|subtype) error|is not general enough|one type is more general than the other"
    "|does not live long enough"
)
"""These have no code of their own, so they are known by a message or a label."""
_CRASH_LEVEL = "error: internal compiler error"
_LONGEST_LINE = 400


@dataclass(frozen=True)
class RustcError:
    rule: Rule | None
    """The rule under which we should have a finding for it, if it is a borrow error."""
    text: str
    is_crash: bool = False
    lines: frozenset[tuple[str, int]] = field(default=frozenset(), compare=False)
    """Each file, as rustc spells it, and line that the error points at."""
    primary_lines: frozenset[tuple[str, int]] = field(default=frozenset(), compare=False)
    """Those of its primary span, and of the macro calls that lead there."""
    finding: Finding | None = None
    """A borrow error in rustc's words. rustc does not name the function."""

    @property
    def is_refused_feature(self) -> bool:
        return "error[E0554]" in self.text

    @classmethod
    def from_json(cls, diagnostic: dict[str, Any], directory: Path) -> Self:
        message: str = diagnostic["message"]
        code: str = diagnostic["code"]["code"] if diagnostic["code"] else ""
        rule = "lifetime" if message.startswith(_UNCODED_LIFETIME_ERRORS) else _RULE_OF_CODE.get(code)
        words = [message, *(span["label"] or "" for span in diagnostic["spans"])]
        if rule is None and any(map(_HIGHER_RANKED_ERRORS.search, words)):
            rule = "rustc"
        places = [
            f"{os.path.relpath(directory / span['file_name'])}:{span['line_start']}: "
            for span in diagnostic["spans"]
            if span["is_primary"]
        ]
        heading = f"{diagnostic['level']}[{code}]" if code else diagnostic["level"]
        lines = frozenset(line for span in diagnostic["spans"] for line in _lines(span))
        primary = frozenset(line for span in diagnostic["spans"] if span["is_primary"] for line in _lines(span))
        # A help without a span is one that stands by itself, such as how to install a platform.
        helps = [
            child["message"] for child in diagnostic["children"] if child["level"] == "help" and not child["spans"]
        ]
        text = "\n  help: ".join([f"{''.join(places[:1])}{heading}: {message}", *helps])
        finding = _finding(diagnostic, code, directory) if rule else None
        return cls(rule, text, diagnostic["level"] == _CRASH_LEVEL, lines, primary, finding)


def is_error(diagnostic: dict[str, Any]) -> bool:
    return bool(diagnostic["level"].startswith("error") and not diagnostic["message"].startswith("aborting due to"))


def refusals_of(status: int, stderr: str, directory: Path) -> list[RustcError]:
    """The errors of a run with `--error-format=json`. There are none exactly when it succeeded."""
    if status == 0:
        return []
    # Panics and procedural macros print to the same stream.
    lines = stderr.split("\n")
    diagnostics = [json.loads(line) for line in lines if line.startswith('{"$message_type":"diagnostic"')]
    errors = [RustcError.from_json(diagnostic, directory) for diagnostic in diagnostics if is_error(diagnostic)]
    # Status 1 is a refusal. A crash must not hide behind the borrow errors that came before it.
    if not errors or (status != 1 and not any(error.is_crash for error in errors)):
        printed = [_shortened(line) for line in lines if line.strip() and not line.startswith('{"$message_type"')]
        ending = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        errors.append(RustcError(None, "\n".join([ending, *printed[:4]]), is_crash=status != 1))
    return list(dict.fromkeys(errors))


def _finding(diagnostic: dict[str, Any], code: str, directory: Path) -> Finding | None:
    spans = diagnostic["spans"]
    main = next((span for span in spans if span["is_primary"]), None)
    if main is None:
        return None
    primary = _label(main, directory, is_primary=True)
    others = [_label(span, directory, is_primary=False) for span in spans if span is not main and span["label"]]
    labels = sorted([primary, *others], key=lambda each: (each.file != primary.file, each.file, each.line, each.column))
    place = primary.file, primary.line, primary.column
    note = "the facts do not show this error, so it is rustc's own"
    return Finding("rustc", code or None, "", diagnostic["message"], None, *place, tuple(labels), (note,))


def _label(span: dict[str, Any], directory: Path, *, is_primary: bool) -> Label:
    """A macro may be another crate's, so what it expands to is shown at its outermost call."""
    message = span["label"] or "refused here"
    while span["expansion"]:
        span = span["expansion"]["span"]
    place = span["line_start"], span["column_start"], span["line_end"], span["column_end"]
    text = span["text"][0]["text"] if span["text"] else None
    return Label("rustc", message, is_primary, os.path.relpath(directory / span["file_name"]), *place, text)


def _lines(span: dict[str, Any]) -> Iterator[tuple[str, int]]:
    yield span["file_name"], span["line_start"]
    if span["expansion"]:
        yield from _lines(span["expansion"]["span"])


def _shortened(line: str) -> str:
    half = _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else f"{line[:half]}...{line[-half:]}"
