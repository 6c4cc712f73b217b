"""From a crate's verdict to findings with positions, and to the explanation of a function."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from headrace import lang as hr
from headrace.errors import InputError
from headrace.rust.compilation import Compilation
from headrace.rust.diagnostics.body_names import bodies_named, fits_impl, plain_path
from headrace.rust.diagnostics.flow import Flow
from headrace.rust.diagnostics.function import Function
from headrace.rust.diagnostics.lifetimes import describe_lifetimes, in_the_closures_words
from headrace.rust.diagnostics.loans import LoanErrors
from headrace.rust.diagnostics.moves import MoveErrors
from headrace.rust.diagnostics.names import Names
from headrace.rust.diagnostics.ranges import LineRanges, PointRanges
from headrace.rust.diagnostics.source import SourceFiles
from headrace.rust.explanation import Explanation
from headrace.rust.facts.crate import Crate
from headrace.rust.findings import Finding, Rule, Verdict, source_order
from headrace.rust.mir.dump import read_dump
from headrace.rust.queries import Batch, BodyFacts


class Describer:
    """rustc is asked for MIR once, and only if there is something to show. Without MIR, entries stay as they are."""

    def __init__(
        self, crate: Crate, compilation: Compilation, verdict: Verdict, wanted: str | None, device: hr.Device
    ) -> None:
        """`wanted` names the function to explain."""
        self._crate, self._compilation, self._device, self._wanted = crate, compilation, device, wanted
        self._numbers = {name: number for number, name in enumerate(crate.body_names)}
        self._sources = SourceFiles(compilation.directory)
        self._verdicts: dict[str, Verdict] = defaultdict(lambda: Verdict([], []))
        for standing, entries in vars(verdict).items():
            for entry in entries:
                getattr(self._verdicts[entry.function], standing).append(entry)
        self._explained = [] if wanted is None else bodies_named(crate, wanted)
        if wanted and not self._explained:
            self._wanted = plain_path(wanted, compilation.crate)
            self._explained = bodies_named(crate, self._wanted)
        shown = sorted({*self._verdicts, *self._explained})
        self._dumps = compilation.dump_mir(shown) if shown else None
        self._problems: dict[str, str] = {}

    @property
    def warnings(self) -> list[str]:
        more = f", and {len(self._problems) - 1:,} more of the bodies," if len(self._problems) > 1 else ""
        return [f"{name}{more} is shown without source lines: {why}" for name, why in self._problems.items()][:1]

    def verdict(self) -> Verdict:
        """In the order of the source, after any entries that have no position."""
        whole = Verdict([], [])
        for name, part in sorted(self._verdicts.items()):
            function = self._function(name)
            for standing, entries in vars(_described(function, part) if function else part).items():
                getattr(whole, standing).extend(entries)
        for entries in vars(whole).values():
            entries.sort(key=source_order)
        passed_on = _only("lifetime", whole.undecided)
        findings = [in_the_closures_words(finding, passed_on) for finding in whole.findings]
        return _without_duplicates(replace(whole, findings=findings))

    def explanations(self) -> list[Explanation]:
        explanations = []
        for name in self._explained:
            function, part = self._function(name), self._verdicts.get(name, Verdict([], []))
            if function and not fits_impl(self._wanted or "", name, self._sources.text(function.mir.impl)):
                continue
            if (
                function
                and function.extent
                and self._sources[function.extent.file].line(function.extent.end_line) is not None
            ):
                errors = _described(function, part).rejected_by_nll
                explanation = LineRanges(function, function.extent).explain(_only("loan", errors))
            else:
                explanation = PointRanges(Flow(self._facts(name))).explain(_only("loan", part.rejected_by_nll))
            # A closure that only passes its captures to a macro has nothing to show.
            if not explanation.loans and name.endswith("}") and name != self._wanted:
                continue
            crate = None if self._compilation.accepted is None else self._compilation.crate
            explanations.append(replace(explanation, crate=crate))
        # An `async fn` only makes the coroutine that has its lines and its loans.
        drawn = {(each.function.rpartition("-")[0], each.rows) for each in explanations if each.loans}
        return [each for each in explanations if each.loans or (each.function, each.rows) not in drawn]

    def _facts(self, name: str) -> BodyFacts:
        # An explanation needs tables that findings do not, so it must not have them solved for the others.
        is_explained = name in self._explained
        return BodyFacts(self._batch_of([name]) if is_explained else self._with_entries, name)

    @cached_property
    def _with_entries(self) -> Batch:
        return self._batch_of(self._verdicts)

    def _batch_of(self, names: Iterable[str]) -> Batch:
        return Batch(self._crate, [self._numbers[name] for name in names], self._device)

    def _function(self, name: str) -> Function | None:
        if self._dumps is None or not self._crate.spelled_by_rustc[self._numbers[name]]:
            return None
        try:
            if name not in self._dumps:
                raise InputError("there is no dump of its MIR")
            mir = read_dump(self._dumps[name])
            return Function(Flow(self._facts(name), mir.cleanup_blocks), mir, self._sources)
        except InputError as error:
            self._problems[name] = str(error)
            return None


def _without_duplicates(verdict: Verdict) -> Verdict:
    """A closure and its parent may both report one constraint. Keeps the closure's, which has better names."""
    blamed: dict[tuple[object, ...], str] = {}
    for entry in sorted(_only("lifetime", verdict.findings), key=lambda entry: entry.function):
        blamed[entry.file, entry.line, entry.column] = entry.function

    def is_duplicate(entry: Finding) -> bool:
        body = blamed.get((entry.file, entry.line, entry.column), entry.function)
        is_related = body.startswith(f"{entry.function}-{{") or entry.function.startswith(f"{body}-{{")
        return entry.rule == "lifetime" and entry.line is not None and is_related

    return Verdict(*([entry for entry in entries if not is_duplicate(entry)] for entries in vars(verdict).values()))


def _only(rule: Rule, entries: Iterable[Finding]) -> list[Finding]:
    return [entry for entry in entries if entry.rule == rule]


def _described(function: Function, verdict: Verdict) -> Verdict:
    names = Names(function)
    # One of these serves all three lists, so that an access which is a finding is not in another list too.
    loans = LoanErrors(function, names)
    findings = [
        *loans.describe(_only("loan", verdict.findings)),
        *MoveErrors(function, names).describe(_only("move", verdict.findings), _only("move", verdict.undecided)),
        *describe_lifetimes(function, names, _only("lifetime", verdict.findings), are_errors=True),
    ]
    undecided = [
        *loans.describe(_only("loan", verdict.undecided)),
        *describe_lifetimes(function, names, _only("lifetime", verdict.undecided), are_errors=False),
    ]
    return Verdict(findings, undecided, list(loans.describe(verdict.nll_only)))
