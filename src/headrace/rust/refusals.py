"""Holds the findings against rustc's errors, so that nothing that rustc refuses goes unreported."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from headrace.rust.compilation import Compilation
from headrace.rust.findings import Finding, Verdict
from headrace.rust.rustc_errors import RustcError

_Line = tuple[str, int]

_SPAN = re.compile(r"scope \d+ at (.+?):(\d+):\d+: \d+:\d+$", re.MULTILINE)
_NESTED_BODIES = re.compile(r"(-\{(closure|constant|synthetic)#\d+\})+$")
_NOT_DUMPED = "no body was dumped here, so this item may have more errors"
_KNOWN_CRASHES = {
    "Statement not allowed in this MIR phase": (
        "It cannot do that under the `tail_expr_drop_order` lint, which is part of `rust_2024_compatibility`. "
        "Turn that lint on at the crate's root only."
    ),
    "File name too long": "It names a folder after each body, and one body's path is over 255 bytes. Shorten it.",
}


def unexplained(compilation: Compilation, verdict: Verdict, bodies: Sequence[str]) -> tuple[list[Finding], list[str]]:
    """The errors of rustc's that the verdict does not account for.

    A borrow error that the facts hide becomes a finding. Any other is a message, since the check is incomplete.
    """
    refusals = _not_found(compilation, verdict)
    is_borrow_error = any(refusal.rule for refusal in refusals)
    bodies_at = _bodies_by_line(compilation, bodies if is_borrow_error else [])
    doubted = _loan_lines(verdict.undecided)
    findings, rest, causes = [], [], []
    for refusal in refusals:
        near = Counter(body for line in (*refusal.lines, *refusal.primary_lines) for body in bodies_at[line])
        if _is_at(refusal, compilation, doubted):
            causes.append(f"rustc reports a borrow error in {compilation.title} that the facts cannot decide.")
        elif refusal.finding and near:
            findings.append(replace(refusal.finding, function=max(sorted(near), key=near.__getitem__)))
            continue
        elif refusal.finding and refusal.rule == "rustc":
            # The checks of types and signatures give such errors too, and then nothing is dumped.
            findings.append(replace(refusal.finding, notes=(*refusal.finding.notes, _NOT_DUMPED)))
            continue
        else:
            causes.append(_cause(refusal, compilation))
        rest.append(f"rustc: {refusal.text}")
    return findings, [*dict.fromkeys(causes), *rest]


def crash_warning(crash: RustcError, title: str) -> str:
    cure = next((cure for sign, cure in _KNOWN_CRASHES.items() if sign in crash.text), f"It said: {crash.text}")
    return f"rustc crashed while it dumped the facts of {title}, so some bodies have only rustc's verdict. {cure}"


def _not_found(compilation: Compilation, verdict: Verdict) -> list[RustcError]:
    """Those without a finding under the same rule in the same item.

    An `nll_only` entry explains an error too. It exits 0, so it must be on the very line.
    """
    found = {(finding.rule, _item(finding.function)) for finding in verdict.findings}
    bodies_at = _bodies_by_line(compilation, [finding.function for finding in verdict.findings])
    doubted, accepted = _loan_lines(verdict.undecided), _loan_lines(verdict.nll_only)

    def is_explained(refusal: RustcError) -> bool:
        is_found = any((refusal.rule, _item(body)) in found for line in refusal.lines for body in bodies_at[line])
        return (is_found or _is_at(refusal, compilation, accepted)) and not _is_at(refusal, compilation, doubted)

    return [refusal for refusal in compilation.refusals if not is_explained(refusal)]


def _loan_lines(entries: Iterable[Finding]) -> set[_Line]:
    return {(entry.file, entry.line) for entry in entries if entry.rule == "loan" and entry.file and entry.line}


def _is_at(refusal: RustcError, compilation: Compilation, loan_lines: set[_Line]) -> bool:
    lines = ((os.path.relpath(compilation.directory / file), line) for file, line in refusal.primary_lines)
    return refusal.rule == "loan" and bool(loan_lines) and not loan_lines.isdisjoint(lines)


def _cause(refusal: RustcError, compilation: Compilation) -> str:
    title = compilation.title
    if refusal.is_crash:
        return f"rustc crashed on {title}, so bodies are missing."
    if refusal.is_refused_feature:
        return f"A stable rustc refuses the `#![feature]` in {title}. Use a nightly one, or set RUSTC_BOOTSTRAP=1."
    if refusal.rule and compilation.crash:
        return f"rustc reports a borrow error in a body of {title} that it did not dump."
    if refusal.rule:
        return (
            f"A body of {title} was lost to a name collision: rustc dumps `mod a {{ fn b }}` and "
            "`fn a() { fn b }` into one folder. Rename the function that has rustc's error."
        )
    return (
        f"rustc refuses {title} for a reason that the facts cannot show, and dumps no body that has a type or "
        "name error. Mend what it reports."
    )


def _item(body: str) -> str:
    """rustc may blame a closure for what the facts show in its parent, and the reverse."""
    return _NESTED_BODIES.sub("", body)


def _bodies_by_line(compilation: Compilation, bodies: Sequence[str]) -> defaultdict[_Line, set[str]]:
    """For these bodies, their closures, and perhaps others."""
    bodies_at = defaultdict(set)
    for body, dump in ((compilation.dump_mir(bodies) if bodies else None) or {}).items():
        for file, line in _SPAN.findall(dump.read_text(encoding="utf-8", errors="replace")):
            bodies_at[file, int(line)].add(body)
    return bodies_at
