"""The borrow check from a path to a report."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import get_args

from headrace import lang as hr
from headrace.backends.selection import device_for
from headrace.errors import InputError
from headrace.graphs.solver import CORE_SECONDS_PER_WORD
from headrace.rust.compilation import Compilation
from headrace.rust.crate import Crate
from headrace.rust.findings import Rules, Verdict
from headrace.rust.inputs import compiled, source_of
from headrace.rust.loader import load
from headrace.rust.outcome import Report
from headrace.rust.queries import Bodies
from headrace.rust.rules import judge
from headrace.rust.selection import Selection, listed
from headrace.rust.tally import Tally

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
    tally = Tally(hr.device(device).name, rules, Bodies(device))
    checker = _Checker(device, rules, explain, progress or (lambda stage, done, total: None), tally)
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
    if source := source_of(path, selection):
        checker.check_source(source, selection)
    else:
        checker.check_facts(Compilation.of_facts(path))
    if not tally.totals["functions"] and not tally.errors:
        tally.errors.append(f"rustc found no bodies to check in {path}")
    if explain is not None and not tally.explanations:
        from headrace.rust.functions import no_such_function

        tally.errors.append(no_such_function(explain, tally.bodies.names()))
    return tally.report(allow_missing=allow_missing)


@dataclass(frozen=True)
class _Checker:
    device: hr.DeviceLike
    rules: Rules
    explain: str | None
    progress: Progress
    tally: Tally

    def check_source(self, source: Path, selection: Selection) -> None:
        self.progress("Compiling", 0, 1)
        with ExitStack() as cleanup:
            with self.tally.timed("compile"):
                build = cleanup.enter_context(compiled(source, selection))
            self.tally.errors += build.errors
            self.tally.warnings += build.warnings
            self.tally.blocked += build.blocked
            for compilation in build.compilations:
                self._check_against_rustc(compilation)

    def _check_against_rustc(self, compilation: Compilation) -> None:
        from headrace.rust.refusals import unexplained

        tally, verdict = self.tally, Verdict([], [])
        bodies = os.listdir(compilation.facts) if compilation.facts.exists() else []
        try:
            verdict = self.check_facts(compilation) if bodies else verdict
        except InputError as error:
            # A compiler that crashed may have left half a body, and then the crash is the news.
            if not any(refusal.is_crash for refusal in compilation.refusals):
                tally.errors.append(str(error))
        if compilation.accepted and verdict.rejected_by_nll:
            tally.warnings.append(f"rustc accepts {compilation.title}, so the findings there are false")
        # A crate that is compiled again with its tests has its errors again.
        tally.errors += [error for error in unexplained(compilation, verdict, bodies) if error not in tally.errors]

    def check_facts(self, compilation: Compilation) -> Verdict:
        with self.tally.timed("load"):
            crate = load(compilation.facts, progress=partial(self.progress, "Reading facts"))
        self.progress("Solving", 0, 1)
        with self.tally.timed("solve"):
            words = _WORDS_PER_POINT * crate.facts.cfgs.node_count
            target = device_for(self.device, core_seconds=CORE_SECONDS_PER_WORD * words)
            verdict, self.tally.device_name = judge(crate, device=target, rules=self.rules), target.name
        verdict = self._describe(crate, compilation, verdict, target)
        self.tally.add(crate, compilation, verdict)
        return verdict

    def _describe(self, crate: Crate, compilation: Compilation, verdict: Verdict, device: hr.Device) -> Verdict:
        if compilation.accepted:
            verdict = replace(verdict, undecided=[])
        has_mir = compilation.rerun or compilation.dump_mir([])
        if self.explain is None and not (has_mir and any(vars(verdict).values())):
            return verdict
        from headrace.rust.diagnostics.describer import Describer

        self.progress("Finding source lines", 0, 1)
        with self.tally.timed("describe"):
            describer = Describer(crate, compilation, verdict, self.explain, device)
            # A crate that is compiled again with its tests has its functions again.
            known = self.tally.explanations
            known += [each for each in describer.explanations() if each not in known]
            verdict = describer.verdict()
        self.tally.warnings += describer.warnings
        return verdict
