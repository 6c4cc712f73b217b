"""The borrow check from a path to a report."""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import get_args

from headrace import lang as hr
from headrace.backends.selection import device_for
from headrace.errors import InputError
from headrace.graphs.solver import CORE_SECONDS_PER_WORD
from headrace.ops.arrays import mask_of, where
from headrace.rust import cargo
from headrace.rust.compilation import Compilation
from headrace.rust.crate import Crate
from headrace.rust.explanation import Explanation
from headrace.rust.findings import Finding, Rules, Verdict
from headrace.rust.functions import no_such_function
from headrace.rust.loader import load
from headrace.rust.outcome import Dialect, Report, Stats
from headrace.rust.queries import Bodies
from headrace.rust.refusals import unexplained
from headrace.rust.rules import judge
from headrace.rust.rustc import compile_file
from headrace.rust.selection import Selection, listed

Progress = Callable[[str, int, int], None]

_WORDS_PER_POINT = 6
"""Over all the matrices of a typical crate."""


def check(
    path: str | os.PathLike[str],
    *,
    rules: Rules = "nll",
    explain: str | None = None,
    edition: str | int | None = None,
    workspace: bool = False,
    package: str | Sequence[str] = (),
    features: str | Sequence[str] = (),
    all_features: bool = False,
    no_default_features: bool = False,
    lib: bool = False,
    bins: bool = False,
    bin: str | Sequence[str] = (),
    tests: bool = False,
    examples: bool = False,
    all_targets: bool = False,
    target: str | None = None,
    device: hr.DeviceLike = None,
    allow_missing: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Find the loan, move and lifetime errors in a Cargo project, a `.rs` file or a folder of rustc's facts.

    The result approximates rustc's verdict from both sides: the facts hide some errors, and leave others undecided.
    Input that cannot be read raises `InputError`. What can be checked only in part gives a report with `errors`,
    and so do missing relation files without a finding, unless `allow_missing` is set. `progress` is called with a
    stage, the steps done and the steps in all. The keywords from `workspace` to `target` are the options of
    `cargo check`, and `edition` is for a single file. The `polonius` rules are location-sensitive, and move the loan
    errors that they accept to `nll_only`. `explain` names a function, whose loans' live ranges go to `explanations`.
    """
    if rules not in get_args(Rules):
        raise InputError(f"There are no rules named {rules!r}. Give {' or '.join(map(repr, get_args(Rules)))}.")
    path = Path(path)
    run = _Run(
        device,
        hr.device(device).name,
        allow_missing,
        progress or (lambda stage, done, total: None),
        Bodies(device),
        rules,
        explain,
    )
    selection = Selection(
        edition=None if edition is None else str(edition),
        workspace=workspace,
        package=listed(package),
        features=listed(features),
        all_features=all_features,
        no_default_features=no_default_features,
        lib=lib,
        bins=bins,
        bin=listed(bin),
        tests=tests,
        examples=examples,
        all_targets=all_targets,
        target=target,
    )
    with ExitStack() as cleanup:
        for compilation in run.compile(path, selection, cleanup):
            run.check_compilation(compilation)
    if not run.totals["functions"] and not run.errors:
        run.errors.append(f"rustc found no bodies to check in {path}")
    if explain is not None and not run.explanations:
        run.errors.append(no_such_function(explain, run.bodies.names()))
    return run.report()


@dataclass
class _Run:
    """Gathers the results of one or more compilations."""

    device: hr.DeviceLike
    device_name: str
    """That of the last solve, since `auto` decides by the size of the facts."""
    allow_missing: bool
    progress: Progress
    bodies: Bodies
    rules: Rules
    explain: str | None
    explanations: list[Explanation] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    undecided: list[Finding] = field(default_factory=list)
    nll_only: list[Finding] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    blocked: list[str] = field(default_factory=list)
    """The targets that Cargo did not reach."""
    totals: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=lambda: {"load": 0.0, "solve": 0.0})

    def compile(self, path: Path, selection: Selection, cleanup: ExitStack) -> list[Compilation]:
        manifest = path if path.name == cargo.MANIFEST else path / cargo.MANIFEST
        is_project = os.path.isfile(manifest)
        if not is_project and not os.path.isfile(path):
            if os.path.isdir(path):
                selection.refuse(selection.given(), f"{path} has no {cargo.MANIFEST}, so it is read as facts")
            return [Compilation.of_facts(path)]
        if not is_project and path.suffix != ".rs":
            raise InputError(
                f"{path} is a file, but not Rust. Give a `.rs` file, a Cargo project or a folder of facts."
            )

        self.progress("Compiling", 0, 1)
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="headrace-"))).absolute()
        with self._timed("compile"):
            if not is_project:
                return [compile_file(path, selection, scratch)]
            build = cleanup.enter_context(cargo.build(manifest.resolve(), selection, scratch))
        self.errors += build.errors
        self.warnings += build.warnings
        self.blocked += build.blocked
        return build.compilations

    def check_compilation(self, compilation: Compilation) -> None:
        if compilation.accepted is None:
            self._check_facts(compilation)
            return
        rejected: list[Finding] = []
        bodies = os.listdir(compilation.facts) if compilation.facts.exists() else []
        try:
            rejected = self._check_facts(compilation) if bodies else []
        except InputError as error:
            # A compiler that crashed may have left half a body, and then the crash is the news.
            if not any(refusal.is_crash for refusal in compilation.refusals):
                self.errors.append(str(error))
        if compilation.accepted and rejected:
            self.warnings.append(f"rustc accepts {compilation.title}, so the findings there are false")
        # A crate that is compiled again with its tests has its errors again.
        self.errors += [error for error in unexplained(compilation, rejected, bodies) if error not in self.errors]

    def _check_facts(self, compilation: Compilation) -> list[Finding]:
        """Gives all that rustc's own rules reject, which is what has to explain its errors."""
        with self._timed("load"):
            crate = load(compilation.facts, progress=partial(self.progress, "Reading facts"))
        self.bodies.add(compilation.crate, crate)
        self.progress("Solving", 0, 1)
        with self._timed("solve"):
            words = _WORDS_PER_POINT * crate.facts.cfgs.node_count
            target = device_for(self.device, core_seconds=CORE_SECONDS_PER_WORD * words)
            verdict, self.device_name = judge(crate, device=target, rules=self.rules), target.name
        verdict = self._describe(crate, compilation, verdict, target)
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
        return verdict.rejected_by_nll

    def _describe(self, crate: Crate, compilation: Compilation, verdict: Verdict, device: hr.Device) -> Verdict:
        if compilation.accepted:
            verdict = replace(verdict, undecided=[])
        has_mir = compilation.rerun or compilation.dump_mir([])
        if self.explain is None and not (has_mir and any(vars(verdict).values())):
            return verdict
        from headrace.rust.diagnostics.describer import Describer

        self.progress("Finding source lines", 0, 1)
        with self._timed("describe"):
            describer = Describer(crate, compilation, verdict, self.explain, device)
            # A crate that is compiled again with its tests has its functions again.
            self.explanations += [each for each in describer.explanations() if each not in self.explanations]
            verdict = describer.verdict()
        self.warnings += describer.warnings
        return verdict

    def report(self) -> Report:
        functions, by_rustc = self.totals["functions"], self.totals["spelled_by_rustc"]
        dialect: Dialect = "rustc" if by_rustc == functions else "mixed" if by_rustc else "plain"
        errors, warnings = list(self.errors), list(self.warnings)
        # Findings already tell that the project needs mending. Without any, a partial run must not pass for clean.
        (warnings if self.findings or errors else errors).extend(
            f"{title} was not checked: something that it needs does not compile" for title in self.blocked
        )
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
    def _timed(self, stage: str) -> Iterator[None]:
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
