"""The borrow check from a path to a report."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, get_args

from headrace import lang as hr
from headrace.backends.selection import device_for
from headrace.errors import InputError
from headrace.graphs.solver import CORE_SECONDS_PER_WORD
from headrace.ops.arrays import mask_of, where
from headrace.rust.compilation import Build, Compilation
from headrace.rust.facts.crate import Crate
from headrace.rust.facts.loader import load
from headrace.rust.findings import Finding, Rules, Verdict, source_order
from headrace.rust.history import Checked, Dump
from headrace.rust.outcome import Dialect, Report, Stats
from headrace.rust.queries import Bodies
from headrace.rust.rules.verdict import judge
from headrace.rust.selection import MANIFEST, Selection, listed

if TYPE_CHECKING:
    from headrace.rust.explanation import Explanation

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

    From a folder of facts, the result approximates rustc's verdict from both sides. From source, a crate that rustc
    accepts has no finding, and a borrow error that the facts hide is passed on under the rule `rustc`.
    Input that cannot be read raises `InputError`. What can be checked only in part gives a report with `errors`,
    and so do missing relation files without a finding, unless `allow_missing` is set. `progress` is called with a
    stage, the steps done and the steps in all. The keywords from `workspace` to `target` are the options of
    `cargo check`, and `edition` is for a single file. The `polonius` rules are location-sensitive, and move the loan
    errors that they accept to `nll_only`. `explain` names a function, whose loans' live ranges go to `explanations`.
    """
    if rules not in get_args(Rules):
        raise InputError(f"There are no rules named {rules!r}. Give {' or '.join(map(repr, get_args(Rules)))}.")
    path = Path(path)
    checker = _Checker(device, rules, explain, progress or (lambda stage, done, total: None))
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
    if source := _source_of(path, selection):
        checker.check_source(source, selection)
    else:
        checker.check_facts(Compilation.of_facts(path))
    return checker.report(path, allow_missing=allow_missing)


def _source_of(path: Path, selection: Selection) -> Path | None:
    """The manifest or the `.rs` file to compile. None if the path is to be read as facts."""
    manifest = path if path.name == MANIFEST else path / MANIFEST
    if os.path.isfile(manifest):
        return manifest
    if not os.path.isfile(path):
        if os.path.isdir(path):
            selection.refuse(selection.given(), f"{path} has no {MANIFEST}, so it is read as facts")
        return None
    if path.suffix != ".rs":
        raise InputError(f"{path} is a file, but not Rust. Give a `.rs` file, a Cargo project or a folder of facts.")
    return path


class _Checker:
    """Gathers the results of one or more crates into a report."""

    def __init__(self, device: hr.DeviceLike, rules: Rules, explain: str | None, progress: Progress) -> None:
        self._device, self._rules, self._explain, self._progress = device, rules, explain, progress
        self._device_name = hr.device(device).name
        """That of the last solve, since `auto` decides by the size of the facts."""
        self._bodies, self._verdict = Bodies(device), Verdict([], [])
        self._explanations: list[Explanation] = []
        self._errors: list[str] = []
        self._warnings: list[str] = []
        self._blocked: list[str] = []
        """The targets that Cargo did not reach."""
        self._totals: Counter[str] = Counter()
        self._seconds = {"load": 0.0, "solve": 0.0}

    def check_source(self, source: Path, selection: Selection) -> None:
        self._progress("Compiling", 0, 1)
        # The facts last, and the crates can be compiled again, until the cleanup.
        with ExitStack() as cleanup:
            with self._timed("compile"):
                from headrace.rust import cargo, rustc

                scratch = Path(cleanup.enter_context(TemporaryDirectory(prefix="headrace-"))).absolute()
                if source.name == MANIFEST:
                    build = cleanup.enter_context(
                        cargo.build(source.resolve(), selection, scratch, afresh=self._explain is not None)
                    )
                else:
                    build = Build([rustc.compile_file(source, selection, scratch)], [], [], [])
            self._errors += build.errors
            self._warnings += build.warnings
            self._blocked += build.blocked
            for compilation in build.compilations:
                self._check_against_rustc(compilation)

    def _check_against_rustc(self, compilation: Compilation) -> None:
        from headrace.rust.refusals import crash_warning, unexplained

        verdict, bodies, checked = Verdict([], []), compilation.dumped_bodies, compilation.earlier
        known = len(self._verdict.findings)
        try:
            if bodies:
                verdict, redone = self._judge(compilation)
                checked |= redone
            if compilation.remember:
                compilation.remember(checked)
        except InputError as error:
            # A compiler that crashed may have left half a body, and then the crash is the error to report.
            if not compilation.crash and not any(refusal.is_crash for refusal in compilation.refusals):
                self._errors.append(str(error))
        self._bodies.add(compilation.crate, checked.facts)
        if compilation.accepted:
            self._warnings += _disagreement_warnings(checked.disputed, compilation.title)
        if compilation.crash:
            self._warnings.append(crash_warning(compilation.crash, compilation.title))
        passed_on, errors = unexplained(compilation, verdict, bodies)
        _add(self._verdict.findings, passed_on, compilation)
        if passed_on:
            self._verdict.findings[known:] = sorted(self._verdict.findings[known:], key=source_order)
        # A crate that is compiled again with its tests has its errors again.
        self._errors = list(dict.fromkeys([*self._errors, *errors]))
        self._totals.update(compiled=1)

    def check_facts(self, compilation: Compilation) -> None:
        self._bodies.add(compilation.crate, self._judge(compilation)[1].facts)

    def _judge(self, compilation: Compilation) -> tuple[Verdict, Checked]:
        with self._timed("load"):
            crate = load(compilation.facts, progress=partial(self._progress, "Reading facts"))
        self._progress("Solving", 0, 1)
        with self._timed("solve"):
            words = _WORDS_PER_POINT * crate.facts.cfgs.node_count
            target = device_for(self._device, core_seconds=CORE_SECONDS_PER_WORD * words)
            verdict, self._device_name = judge(crate, device=target, rules=self._rules), target.name
        suspects = sorted({entry.function for entry in verdict.rejected_by_nll if entry.rule == "loan"})
        if suspects and compilation.has_mir:
            crate, verdict = self._judge_with_mir(crate, compilation, verdict, suspects, target)
        disputed = frozenset(entry.function for entry in verdict.rejected_by_nll if compilation.accepted)
        if compilation.accepted:
            verdict = Verdict([], [])
        verdict = self._describe(crate, compilation, verdict, target)

        for standing, entries in vars(verdict).items():
            _add(getattr(self._verdict, standing), entries, compilation)
        self._warnings += _missing_file_warnings(crate.missing_files) + _stray_point_warnings(crate)
        self._warnings += [f"{stray} holds no facts and was passed over" for stray in crate.stray_folders]
        self._totals.update(missing_files=len(crate.missing_files))
        return verdict, Checked(dict.fromkeys(crate.body_names, Dump(crate)), disputed)

    def _judge_with_mir(
        self, crate: Crate, compilation: Compilation, verdict: Verdict, suspects: list[str], device: hr.Device
    ) -> tuple[Crate, Verdict]:
        """What MIR adds to the facts can only shorten loans, so it is read just for the bodies with a loan error."""
        from headrace.rust.mir.dump import read_text
        from headrace.rust.mir.liveness import Liveness
        from headrace.rust.rules.aliases import without_hidden_origins

        liveness = {}
        with self._timed("describe"):
            dumps = compilation.dump_mir(suspects) or {}
            for name in dumps.keys() & suspects:
                # The findings then stand, and describing them says what is wrong with the dump.
                with suppress(InputError):
                    liveness[name] = Liveness(read_text(dumps[name]))
        with self._timed("solve"):
            corrected = without_hidden_origins(crate, liveness)
            return corrected, verdict if corrected is crate else judge(corrected, device=device, rules=self._rules)

    def _describe(self, crate: Crate, compilation: Compilation, verdict: Verdict, device: hr.Device) -> Verdict:
        if self._explain is None and not (compilation.has_mir and any(vars(verdict).values())):
            return verdict
        from headrace.rust.diagnostics.describer import Describer

        self._progress("Finding source lines", 0, 1)
        with self._timed("describe"):
            describer = Describer(crate, compilation, verdict, self._explain, device)
            # A crate that is compiled again with its tests has its functions again.
            self._explanations += [each for each in describer.explanations() if each not in self._explanations]
            verdict = describer.verdict()
        self._warnings += describer.warnings
        return verdict

    def report(self, path: Path, *, allow_missing: bool) -> Report:
        errors, warnings, totals, verdict = self._errors, self._warnings, self._totals, self._verdict
        functions, by_rustc, points, loans = self._bodies.sizes()
        if not functions and not totals["compiled"] and not errors:
            errors.append(f"No crate in {path} was compiled, so nothing was checked")
        if self._explain is not None and not self._explanations:
            from headrace.rust.diagnostics.body_names import no_such_function

            errors.append(no_such_function(self._explain, self._bodies.names()))
        # Findings already tell that the project needs mending. Without any, a partial run must not pass for clean.
        (warnings if verdict.findings or errors else errors).extend(
            f"{title} was not checked: something that it needs does not compile" for title in self._blocked
        )
        if totals["missing_files"] and not verdict.findings and not allow_missing:
            errors.append(
                "Relation files are missing, so having no findings proves nothing. "
                "Dump the facts again, or pass --allow-missing to count those files as empty."
            )
        dialect: Dialect = "rustc" if by_rustc == functions else "mixed" if by_rustc else "plain"
        sizes = functions, points, loans
        stats = Stats(self._device_name, *sizes, dialect if functions else None, self._seconds, self._rules)
        findings, undecided, nll_only = verdict.findings, verdict.undecided, verdict.nll_only
        return Report(findings, undecided, errors, warnings, stats, nll_only, self._explanations, self._bodies)

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[stage] = self._seconds.get(stage, 0.0) + time.perf_counter() - start


def _add(entries: list[Finding], new: list[Finding], compilation: Compilation) -> None:
    """Names the crate, and leaves out what it gave before, as it does when it is compiled again with its tests."""

    def identity(entry: Finding) -> tuple[object, ...]:
        place = (entry.file, entry.line, entry.column) if entry.line else (entry.function, entry.point)
        return entry.crate, entry.rule, entry.message, place

    known = {identity(entry) for entry in entries}
    if compilation.accepted is not None:
        new = [replace(entry, crate=compilation.crate) for entry in new]
    entries.extend(entry for entry in new if identity(entry) not in known)


def _disagreement_warnings(disputed: frozenset[str], title: str) -> list[str]:
    bodies = sorted(disputed)
    more = f" and {len(bodies) - 1:,} more of its bodies" if len(bodies) > 1 else ""
    return [
        f"rustc accepts {title}, but Headrace's rules reject `{body}`{more}. The fault is Headrace's, not the code's."
        for body in bodies[:1]
    ]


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
    strays = where(~mask_of(cfgs.edges, cfgs.node_count))
    return [
        f"`{crate.point_names[point]}` in {crate.body_names[cfgs.graph_of[point]]} is used as a point, but is in no "
        f"`cfg_edge` ({len(strays):,} such in all). Check its spelling and the order of the columns."
        for point in strays[:1]
    ]
