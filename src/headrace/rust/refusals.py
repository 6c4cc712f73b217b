"""Holds the findings against rustc's errors, so that nothing that rustc refuses goes unreported."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from headrace.rust.compilation import MIR_SUFFIX, Compilation
from headrace.rust.findings import Finding, Verdict
from headrace.rust.rustc_errors import RustcError

_SPAN = re.compile(r"scope \d+ at (.+?):(\d+):\d+: \d+:\d+$", re.MULTILINE)
_NESTED_BODIES = re.compile(r"(-\{(closure|constant|synthetic)#\d+\})+$")
_KNOWN_CRASHES = {
    "Statement not allowed in this MIR phase": (
        "It cannot do that under the `tail_expr_drop_order` lint, which is part of `rust_2024_compatibility`. "
        "Allow that lint in the crate."
    ),
    "File name too long": "It names a folder after each body, and one body's path is over 255 bytes. Shorten it.",
}


def unexplained(compilation: Compilation, verdict: Verdict, bodies: Sequence[str]) -> list[str]:
    """Messages for the errors of rustc's that the verdict does not account for."""
    refusals = [refusal for refusal in compilation.refusals if not _is_explained(refusal, compilation, verdict)]
    causes = dict.fromkeys(_causes(refusals, compilation, bodies))
    return [*causes, *(f"rustc: {refusal.text}" for refusal in refusals)]


def _is_explained(refusal: RustcError, compilation: Compilation, verdict: Verdict) -> bool:
    """By a finding under the same rule in the same item. An `nll_only` entry exits 0, so it must be on the line too."""
    lines = {(os.path.relpath(compilation.directory / file), line) for file, line in refusal.primary_lines}

    def is_among(entries: list[Finding]) -> bool:
        return any(entry.rule == refusal.rule == "loan" and (entry.file, entry.line) in lines for entry in entries)

    if is_among(verdict.undecided):
        return False
    if is_among(verdict.nll_only):
        return True
    findings = verdict.findings
    if not any(finding.rule == refusal.rule for finding in findings):
        return False
    dumps = _dumps(compilation, [finding.function for finding in findings])
    items = {_item(finding.function) for finding in findings if finding.rule == refusal.rule}
    return not refusal.lines.isdisjoint(_lines(dump for body, dump in dumps.items() if _item(body) in items))


def _causes(refusals: list[RustcError], compilation: Compilation, bodies: Sequence[str]) -> Iterable[str]:
    title = compilation.title
    for refusal in refusals:
        known = [cure for sign, cure in _KNOWN_CRASHES.items() if sign in refusal.text]
        if known or refusal.is_crash:
            cure = known[0] if known else "If `cargo check` passes, this compiler cannot dump them."
            yield f"rustc crashed while it dumped the facts of {title}, so bodies are missing. {cure}"
            return
    if any(refusal.is_refused_feature for refusal in refusals):
        yield f"A stable rustc refuses the `#![feature]` in {title}. Use a nightly one, or set RUSTC_BOOTSTRAP=1."
    if any(refusal.rule is None and not refusal.is_refused_feature for refusal in refusals):
        yield (
            f"rustc refuses {title} for a reason that the facts cannot show, and dumps no body that has a type or "
            "name error. Mend what it reports."
        )
    if borrow_errors := [refusal for refusal in refusals if refusal.rule]:
        dumped = _lines(_dumps(compilation, bodies).values())
        for refusal in borrow_errors:
            if refusal.lines.isdisjoint(dumped):
                yield (
                    f"A body of {title} was lost to a name collision: rustc dumps `mod a {{ fn b }}` and "
                    "`fn a() { fn b }` into one folder. Rename the function that has rustc's error."
                )
            else:
                yield f"rustc reports a borrow error in {title} that the facts cannot decide."


def _item(body: str) -> str:
    """rustc may blame a closure for what the facts show in its parent, and the reverse."""
    return _NESTED_BODIES.sub("", body)


def _dumps(compilation: Compilation, bodies: Sequence[str]) -> dict[str, Path]:
    folder = compilation.dump_mir(bodies)
    dumps = folder.glob(f"*{MIR_SUFFIX}") if folder else ()
    return {dump.name.removesuffix(MIR_SUFFIX).partition(".")[2]: dump for dump in dumps}


def _lines(dumps: Iterable[Path]) -> set[tuple[str, int]]:
    texts = (dump.read_text(encoding="utf-8", errors="replace") for dump in dumps)
    return {(file, int(line)) for text in texts for file, line in _SPAN.findall(text)}
