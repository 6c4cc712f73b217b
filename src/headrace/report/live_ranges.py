"""The live ranges of a body's loans, beside its source: in a terminal, and as the data of a page."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from headrace.report.snippets import of_crate, shown
from headrace.report.terminal import counted

if TYPE_CHECKING:
    from headrace.rust.explanation import Explanation, LiveRange, Reason


def lanes(explanation: Explanation) -> list[int]:
    """A column for each loan. Loans that are never on the same rows share one, so a long body stays narrow."""
    index = {row.key: number for number, row in enumerate(explanation.rows)}
    extents = [[index[row] for row in (loan.issued, *loan.live)] for loan in explanation.loans]
    ends: list[int] = []
    chosen = [0] * len(extents)
    for loan in sorted(range(len(extents)), key=lambda loan: min(extents[loan])):
        chosen[loan] = next((lane for lane, end in enumerate(ends) if end < min(extents[loan])), len(ends))
        ends[chosen[loan] : chosen[loan] + 1] = [max(extents[loan])]
    return chosen


def headline(explanation: Explanation) -> str:
    hidden = f", and {explanation.hidden_loans:,} more inside macros" if explanation.hidden_loans else ""
    where = f" in {explanation.file}" if explanation.file else ", by point for want of source lines"
    return f"{counted(len(explanation.loans), 'loan')}{where}{hidden}"


def as_data(explanation: Explanation) -> dict[str, object]:
    return asdict(explanation) | {"lanes": lanes(explanation), "headline": headline(explanation)}


def as_text(explanation: Explanation) -> str:
    lines = [f"{explanation.function}{of_crate(explanation.crate, explanation.file)}: {headline(explanation)}", ""]
    if explanation.loans:
        lines += [
            *_drawing(explanation),
            "",
            "A loan is issued at its name, live at |, and invalidated while live at X.",
        ]
        unit = "line" if explanation.file else "point"
        index = {row.key: number for number, row in enumerate(explanation.rows)}
        for loan in explanation.loans:
            lines += ["", *_account(loan, unit, index)]
    return "\n".join(lines).rstrip() + "\n"


def _drawing(explanation: Explanation) -> Iterator[str]:
    chosen = lanes(explanation)
    cells = {row.key: [""] * (max(chosen) + 1) for row in explanation.rows}
    for loan, lane in zip(explanation.loans, chosen, strict=True):
        for key in loan.live:
            cells[key][lane] = " X" if key in loan.conflicts else " |"
        cells[loan.issued][lane] = loan.loan + ("X" if loan.issued in loan.conflicts else "")
    widths = [max(map(len, lane)) for lane in zip(*cells.values(), strict=True)]
    margin = max(len(row.key) for row in explanation.rows)
    for row in explanation.rows:
        key = row.key.rjust(margin) if explanation.file else row.key
        yield f"  {' '.join(map(str.ljust, cells[row.key], widths))}  {key}  {shown(row.text)}".rstrip()


def _account(loan: LiveRange, unit: str, index: dict[str, int]) -> Iterator[str]:
    conflicts = f"; invalidated at {_listed(loan.conflicts, unit, index)}" if loan.conflicts else ""
    yield f"{loan.loan}: {loan.description} at {unit} {loan.issued}, with the origin {loan.origin}{conflicts}"
    # On its own line a loan is merely on its way into a variable, which matters only if nothing else does.
    reasons = [each for each in loan.reasons if each.rows != (loan.issued,) or loan.issued in loan.conflicts]
    for reason in reasons or loan.reasons:
        yield f"  live at {_listed(reason.rows, unit, index)} because"
        yield from _chain(reason, unit)
    if not loan.reasons:
        yield "  never live, since nothing uses the reference"


def _chain(reason: Reason, unit: str) -> Iterator[str]:
    pairs = [": ".join(link.origins) for link in reason.chain]
    for pair, link in zip(pairs, reason.chain, strict=True):
        why = ", ".join(filter(None, [link.row and f"{unit} {link.row}", link.cause]))
        yield f"    {pair:{max(map(len, pairs))}}  {why}{f': {link.code}' if link.code else ''}".rstrip()
    yield f"    {reason.conclusion}{f', at {unit} {reason.use_row}' if reason.use_row else ''}"


def _listed(rows: tuple[str, ...], unit: str, index: dict[str, int]) -> str:
    runs: list[list[str]] = []
    for row in rows:
        if runs and index[row] == index[runs[-1][-1]] + 1:
            runs[-1][1:] = [row]
        else:
            runs.append([row])
    return f"{unit}{'s' if len(rows) > 1 else ''} {', '.join(' to '.join(run) for run in runs)}"
