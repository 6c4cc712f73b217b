"""Gathers the results of one or more crates into a report."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from headrace.ops.arrays import mask_of, where
from headrace.rust.compilation import Compilation
from headrace.rust.crate import Crate
from headrace.rust.findings import Finding, Rules, Verdict
from headrace.rust.outcome import Dialect, Report, Stats
from headrace.rust.queries import Bodies

if TYPE_CHECKING:
    from headrace.rust.explanation import Explanation


@dataclass
class Tally:
    device_name: str
    """That of the last solve, since `auto` decides by the size of the facts."""
    rules: Rules
    bodies: Bodies
    explanations: list["Explanation"] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    undecided: list[Finding] = field(default_factory=list)
    nll_only: list[Finding] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    blocked: list[str] = field(default_factory=list)
    """The targets that Cargo did not reach."""
    totals: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=lambda: {"load": 0.0, "solve": 0.0})

    def add(self, crate: Crate, compilation: Compilation, verdict: Verdict) -> None:
        self.bodies.add(compilation.crate, crate)
        _add(self.findings, verdict.findings, compilation)
        _add(self.nll_only, verdict.nll_only, compilation)
        _add(self.undecided, verdict.undecided, compilation)
        self.warnings += _missing_file_warnings(crate.missing_files)
        self.warnings += _stray_point_warnings(crate)
        self.warnings += [f"{stray} holds no facts and was passed over" for stray in crate.stray_folders]
        self.totals.update(
            functions=len(crate.body_names),
            spelled_by_rustc=int(crate.spelled_by_rustc.sum()),
            points=int(crate.facts.point_starts[-1]),
            loans=int(crate.facts.loan_starts[-1]),
            missing_files=len(crate.missing_files),
        )

    def report(self, *, allow_missing: bool) -> Report:
        functions, by_rustc = self.totals["functions"], self.totals["spelled_by_rustc"]
        dialect: Dialect = "rustc" if by_rustc == functions else "mixed" if by_rustc else "plain"
        errors, warnings = list(self.errors), list(self.warnings)
        # Findings already tell that the project needs mending. Without any, a partial run must not pass for clean.
        (warnings if self.findings or errors else errors).extend(
            f"{title} was not checked: something that it needs does not compile" for title in self.blocked
        )
        if self.totals["missing_files"] and not self.findings and not allow_missing:
            errors.append(
                "Relation files are missing, so having no findings proves nothing. "
                "Dump the facts again, or pass --allow-missing to count those files as empty."
            )
        stats = Stats(
            device=self.device_name,
            functions=functions,
            points=self.totals["points"],
            loans=self.totals["loans"],
            dialect=dialect if functions else None,
            seconds=self.seconds,
            rules=self.rules,
        )
        return Report(
            self.findings,
            self.undecided,
            errors,
            warnings,
            stats,
            self.nll_only,
            self.explanations,
            _bodies=self.bodies,
        )

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + time.perf_counter() - start


def _add(entries: list[Finding], new: list[Finding], compilation: Compilation) -> None:
    """Names the crate, and leaves out what it gave before, as it does when it is compiled again with its tests."""

    def identity(entry: Finding) -> tuple[object, ...]:
        place = (entry.file, entry.line, entry.column) if entry.line else (entry.function, entry.point)
        return entry.crate, entry.rule, entry.message, place

    known = {identity(entry) for entry in entries}
    if compilation.accepted is not None:
        new = [replace(entry, crate=compilation.crate) for entry in new]
    entries.extend(entry for entry in new if identity(entry) not in known)


def _missing_file_warnings(paths: list[Path]) -> list[str]:
    """One for each relation, however many bodies lack it."""
    counts = Counter(path.name for path in paths)
    first = {path.name: path for path in reversed(paths)}
    return [
        f"{first[name]} is missing and counts as empty"
        + (f", as in {count - 1:,} more of the bodies" if count > 1 else "")
        for name, count in counts.items()
    ]


def _stray_point_warnings(crate: Crate) -> list[str]:
    """Facts at a point that no edge touches have no effect, and are most likely a slip in a hand-written file."""
    cfgs = crate.facts.cfgs
    strays = where(~mask_of(cfgs.edges.reshape(-1), cfgs.node_count))
    return [
        f"`{crate.point_names[point]}` in {crate.body_names[cfgs.graph_of[point]]} is used as a point, but is in no "
        f"`cfg_edge` ({len(strays):,} such in all). Check its spelling and the order of the columns."
        for point in strays[:1]
    ]
