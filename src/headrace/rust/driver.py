"""The borrow check from a path to a report."""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from headrace import lang as hr
from headrace.backends.selection import device_for
from headrace.errors import InputError
from headrace.graphs.solver import CORE_SECONDS_PER_WORD
from headrace.ops.arrays import mask_of, where
from headrace.rust import cargo
from headrace.rust.crate import Crate
from headrace.rust.findings import Finding
from headrace.rust.loader import load
from headrace.rust.outcome import Dialect, Report, Stats
from headrace.rust.rules import judge
from headrace.rust.rustc_errors import RustcError

Progress = Callable[[str, int, int], None]

_WORDS_PER_POINT = 6
"""Over all the matrices of a typical crate."""


def check(
    path: str | os.PathLike[str],
    *,
    device: hr.DeviceLike = None,
    allow_missing: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Find the loan, move and lifetime errors in a folder of rustc's facts, or in a Cargo package.

    The result approximates rustc's verdict from both sides: the facts hide some errors, and leave others undecided.
    Input that cannot be read raises `InputError`. What can be checked only in part gives a report with `errors`,
    and so do missing relation files without a finding, unless `allow_missing` is set. `progress` is called with a
    stage, the steps done and the steps in all.
    """
    path = Path(path)
    run = _Run(device, hr.device(device).name, allow_missing, progress or (lambda stage, done, total: None))
    manifest = path if path.name == cargo.MANIFEST else path / cargo.MANIFEST
    if os.path.isfile(manifest):
        run.check_package(manifest.resolve())
    elif os.path.isfile(path):
        raise InputError(f"{path} is a file. Give a folder of rustc's facts, or a Cargo package.")
    else:
        run.check_facts(path)
    return run.report()


@dataclass
class _Run:
    """Gathers the results of one or more folders of facts."""

    device: hr.DeviceLike
    device_name: str
    """That of the last solve, since `auto` decides by the size of the facts."""
    allow_missing: bool
    progress: Progress
    findings: list[Finding] = field(default_factory=list)
    undecided: list[Finding] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    refusals: set[RustcError] = field(default_factory=set)
    """Those already accounted for. A target repeats the errors of a library that it links."""
    totals: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=lambda: {"load": 0.0, "solve": 0.0})

    def check_facts(self, folder: Path, prefix: str = "") -> list[Finding]:
        with self._timed("load"):
            crate = load(folder, progress=partial(self.progress, "Reading facts"))
        self.progress("Solving", 0, 1)
        with self._timed("solve"):
            words = _WORDS_PER_POINT * crate.facts.cfgs.node_count
            target = device_for(self.device, core_seconds=CORE_SECONDS_PER_WORD * words)
            verdict, self.device_name = judge(crate, device=target), target.name
        self.findings += [replace(entry, function=prefix + entry.function) for entry in verdict.findings]
        self.undecided += [replace(entry, function=prefix + entry.function) for entry in verdict.undecided]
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
        return verdict.findings

    def check_package(self, manifest: Path) -> None:
        with self._timed("compile"):
            targets = cargo.targets(manifest)
        unchecked: dict[cargo.Target, list[RustcError]] = {}
        for index, target in enumerate(targets):
            self.progress(f"Compiling {target}", index, len(targets))
            # Every binary has a `main`, and a workspace has several libraries.
            unambiguous = sum(other.is_library or not target.is_library for other in targets) == 1
            with tempfile.TemporaryDirectory(prefix="headrace-") as scratch:
                folder = Path(scratch).absolute() / "facts"
                with self._timed("compile"):
                    refusals = cargo.dump_facts(target, folder)
                if refusals is None:
                    self.warnings.append(f"{target} was not checked: it needs {', '.join(target.required_features)} on")
                elif folder.exists():
                    self._check_dump(target, folder, refusals, "" if unambiguous else f"{target.name}/")
                else:
                    unchecked[target] = refusals
        for target, refusals in unchecked.items():
            if refusals and self.refusals.issuperset(refusals):
                self.warnings.append(f"{target} was not checked: rustc refuses the library that it links")
            else:
                self._account_for(target, refusals, [])
        if not self.totals["functions"] and not self.errors:
            self.errors.append(f"rustc found no bodies to check in {manifest.parent}")

    def _check_dump(self, target: cargo.Target, folder: Path, refusals: list[RustcError], prefix: str) -> None:
        try:
            findings = self.check_facts(folder, prefix)
        except InputError as error:
            # A compiler that crashed may have left half a body, and then the crash is the news.
            self.errors.append(str(error))
            findings = []
        self._account_for(target, refusals, findings)

    def _account_for(self, target: cargo.Target, refusals: list[RustcError], findings: list[Finding]) -> None:
        self.refusals.update(refusals)
        found = {finding.rule for finding in findings}
        if unexplained := [refusal.text for refusal in refusals if refusal.rule not in found]:
            self.errors.append(
                f"rustc failed on {target} for a reason that no finding explains, so bodies or errors may be missing. "
                "Mend what `cargo check` reports; if that is nothing, rustc cannot dump this crate's facts."
            )
            self.errors += [f"rustc: {text}" for text in unexplained]

    def report(self) -> Report:
        functions, by_rustc = self.totals["functions"], self.totals["spelled_by_rustc"]
        dialect: Dialect = "rustc" if by_rustc == functions else "mixed" if by_rustc else "plain"
        errors = list(self.errors)
        if self.totals["missing_files"] and not self.findings and not self.allow_missing:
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
        )
        return Report(self.findings, self.undecided, errors, self.warnings, stats)

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + time.perf_counter() - start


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
