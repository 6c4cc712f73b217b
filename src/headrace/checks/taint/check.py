"""The taint check: bind the rules to the program, build the graph, find the flows, and tell their paths."""

import difflib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from headrace.checks.taint.binding import bind, match_functions, with_models_from_rules
from headrace.checks.taint.findings import Finding, SourceKind
from headrace.checks.taint.graph import build_taint_graph
from headrace.checks.taint.guesses import find_guesses
from headrace.checks.taint.narration import Narrator
from headrace.checks.taint.rules import Rule, RuleSet
from headrace.checks.taint.search import find_flows
from headrace.llvm.functions import split_file
from headrace.llvm.mangling import source_name
from headrace.llvm.symbols import spellings
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE

_LIKENESS = 0.85
"""How similar two names must be for one to count as a misspelling of the other."""


@dataclass(frozen=True)
class TaintResult:
    """The findings, and the gaps in the rules that make them less sure."""

    findings: list[Finding]
    rules: list[Rule] = field(default_factory=list)
    unknown_externals: list[str] = field(default_factory=list)
    """The external functions that have neither a model nor a rule."""
    misspellings: list[tuple[str, str]] = field(default_factory=list)
    """Each name in a rule file that the program lacks, with a similar one that it has."""
    missing_arguments: list[tuple[str, str]] = field(default_factory=list)
    """Each function of a rule file, with an argument that the rule names and the function does not have."""


def check_taint(
    program: AnalysedProgram, rules: RuleSet, kinds: Collection[SourceKind] = tuple(SourceKind)
) -> TaintResult:
    """Only input of these kinds is followed, and only to the sinks of `rules.rules`."""
    findings = taint_findings(program, rules, kinds)
    described = {name for entry in rules.entries for name in entry.functions}
    unknown = [symbol for symbol in program.unknown_externals if described.isdisjoint(spellings(symbol))]
    return TaintResult(
        findings,
        list(rules.rules.values()),
        unknown,
        list(_misspellings(program, rules)),
        list(dict.fromkeys(_missing_arguments(program, rules))),
    )


def taint_findings(
    program: AnalysedProgram, rules: RuleSet, kinds: Collection[SourceKind] = tuple(SourceKind)
) -> list[Finding]:
    if not program.defined_functions:
        return []
    matches = match_functions(program, rules)
    program = program.with_models(with_models_from_rules(program, matches))
    bindings = bind(program, matches)
    with program.stage("Following input"):
        graph = build_taint_graph(program, bindings)
        sources, guesses = [each for each in graph.sources if each.kind in kinds], find_guesses(program, matches, graph)
        flows = find_flows(program, graph, rules.rules.values(), sources, guesses)
        findings = sorted(map(Narrator(program, matches, graph, guesses).finding, flows), key=_order)
    # A macro, or a `static` function of a header, puts several calls in one place.
    first: dict[object, Finding] = {}
    for number, each in enumerate(findings):
        caller = each.caller and (each.caller.file, each.caller.line, each.caller.column)
        first.setdefault((each.rule, each.file, each.line, each.column, caller) if each.line else number, each)
    return list(first.values())


def _order(finding: Finding) -> tuple[str, int, int, str, str, int, int]:
    place = finding.file or "", finding.line or 0, finding.column or 0
    return *place, finding.function, finding.rule, list(SourceKind).index(finding.source_kind), len(finding.path)


def _misspellings(program: AnalysedProgram, rules: RuleSet) -> Iterator[tuple[str, str]]:
    """A rule file may serve many programs, so a name that this one lacks is suspect only beside one much like it."""
    if not (own := [entry for entry in rules.entries if not entry.is_built_in]):
        return
    names = (
        source.paths if (source := source_name(each.symbol)) else spellings(each.name)
        for each in program.listing.functions
    )
    known = {name.split("::", count)[-1] for each in names for name in each for count in range(name.count("::") + 1)}
    others = sorted(known - {split_file(name)[1] for entry in rules.entries for name in entry.functions})
    for entry in own:
        given = [split_file(name)[1] for name in entry.functions]
        for name in given if known.isdisjoint(given) else ():
            yield from ((name, like) for like in difflib.get_close_matches(name, others, 1, _LIKENESS))


def _missing_arguments(program: AnalysedProgram, rules: RuleSet) -> Iterator[tuple[str, str]]:
    """An entry may serve several functions or overloads, so an argument is missing only if none of them has it."""
    if not (own := tuple(entry for entry in rules.entries if not entry.is_built_in)):
        return
    for entry, described in match_functions(program, RuleSet(rules.rules, own)).entries:
        if not described:
            continue
        calls = program.calls.row[program.calls.sites_of(np.array(described, np.uint32)).site]
        declared = int(program.code.functions.parameter_count[described].max())
        selectors = *entry.inputs, *entry.outputs, *entry.size, entry.format, entry.into, entry.descriptor
        for each in (each for each in selectors if each and each.kind in ("arg", "parameter")):
            # The variable arguments start just past the last parameter, even if no call here gives any.
            is_declared = each.position < declared + (each.is_onward and entry.format is not None)
            if not is_declared and (program.values.argument(calls, each.position) == NONE).all():
                yield program.function_names[described[0]], f"{each.kind}{each.position}"
