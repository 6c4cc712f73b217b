"""Runs a user's rules on the facts of a program, and places the rows of `finding` in the source."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from headrace.checks.facts import SCHEMA, inputs_of
from headrace.checks.facts.opcode_names import OPCODES, PREDICATES
from headrace.errors import InputError
from headrace.llvm.code import Op
from headrace.memory.objects import KINDS
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Integers, Words, where
from headrace.relations.columns import Evaluation, Symbols, Tuples
from headrace.relations.engine import evaluate
from headrace.relations.rules import Aggregate, Atom, Constant, Declaration, Literal, Negation, RuleProgram, Type
from headrace.relations.syntax.source import suggestion

_FINDING = Declaration("finding", ("i", "message"), (Type.NUMBER, Type.SYMBOL))
_VOCABULARIES = {
    ("instruction", "opcode"): OPCODES,
    ("comparison", "predicate"): PREDICATES,
    ("memory_object", "kind"): KINDS,
}
"""The columns whose symbols are the same in every program."""


@dataclass(frozen=True, slots=True)
class QueryFinding:
    message: str
    function: str | None
    """`None` at a global variable."""
    file: str | None
    line: int | None
    column: int | None


@dataclass(frozen=True)
class QueryResult:
    evaluation: Evaluation
    findings: list[QueryFinding]
    """In the order of their places. Rows that would read the same are one finding."""


def run_query(
    program: AnalysedProgram,
    rules: RuleProgram,
    facts: Mapping[str, Tuples] | None = None,
    *,
    memory_budget: int | None = None,
    profile: bool = False,
) -> QueryResult:
    """`rules` were read with `SCHEMA` as the given inputs. `facts` has the rows of their other inputs."""
    facts = facts or {}
    check_declarations(rules, facts)
    of_program = replace(rules, inputs=tuple(each for each in rules.inputs if each.relation in SCHEMA))
    with program.stage("Collecting facts"):
        inputs = {**facts, **inputs_of(program, of_program)}
    with program.stage("Evaluating rules"):
        evaluation = evaluate(rules, inputs, device=program.device, memory_budget=memory_budget, profile=profile)
    rows = evaluation.outputs.get(_FINDING.name)
    findings = _findings(program, rows) if rows else []
    return QueryResult(evaluation, findings)


def check_declarations(rules: RuleProgram, in_files: Collection[str]) -> None:
    for name in (each.relation for each in rules.inputs):
        if name not in SCHEMA and name not in in_files:
            raise InputError(
                f"`.input {name}` asks for a relation that a program does not have. Give its rows as facts in the "
                f"rules or with --facts, or use one of these: {', '.join(sorted(SCHEMA))}."
            )
        if name in SCHEMA and rules.declarations[name].types != SCHEMA[name].types:
            raise InputError(
                f"The input `{_spelt(rules.declarations[name])}` does not match the program's "
                f"`{_spelt(SCHEMA[name])}`. Rename it, or remove its `.decl`, which a program's facts do not need."
            )
    is_reported = any(each.relation == _FINDING.name for each in rules.outputs)
    if is_reported and (declared := rules.declarations[_FINDING.name]).types != _FINDING.types:
        raise InputError(
            f"The output `{_spelt(declared)}` cannot be reported. "
            f"Declare it as `{_spelt(_FINDING)}`, or give the relation another name."
        )


def unknown_constants(rules: RuleProgram) -> Iterator[str]:
    """A warning for each misspelt opcode, predicate or kind, which would match nothing."""
    of_program = SCHEMA.keys() & {each.relation for each in rules.inputs}
    for rule in (rule for stratum in rules.strata for rule in stratum.rules):
        for atom in (each for each in _atoms(rule.body) if each.relation in of_program):
            for column, term in zip(SCHEMA[atom.relation].columns, atom.arguments, strict=True):
                known = _VOCABULARIES.get((atom.relation, column))
                if known and isinstance(term, Constant) and term.value not in known:
                    cure = suggestion(str(term.value), known, "remove what tests for it")
                    yield f"{rule.clause.file}:{rule.clause.line}: no {column} is `{term.value}`. Fix: {cure}"


def _atoms(body: Sequence[Literal]) -> Iterator[Atom]:
    for literal in body:
        if isinstance(literal, Aggregate):
            yield from _atoms(literal.body)
        elif isinstance(literal, Atom | Negation):
            yield literal if isinstance(literal, Atom) else literal.atom


def _spelt(declaration: Declaration) -> str:
    columns = zip(declaration.columns, declaration.types, strict=True)
    return f"{declaration.name}({', '.join(f'{name}: {kind}' for name, kind in columns)})"


def _findings(program: AnalysedProgram, rows: Tuples) -> list[QueryFinding]:
    values, functions, (ids, messages) = program.values, program.code.functions, rows.columns
    assert isinstance(messages, Symbols)
    assert not isinstance(ids, Symbols)
    texts = [messages.texts[code] for code in messages.codes.tolist()]
    owner = values.owner()
    _check_ids(where((owner != NONE) | (values.op == Op.GLOBAL)), ids, texts)

    # What has no line of its own, such as a parameter, is shown at its function.
    shown, function = ids.astype(np.uint32), owner[ids]
    is_unplaced = (values.line[shown] == 0) & (function != NONE)
    shown[is_unplaced] = functions.value[function[is_unplaced]]
    names = [None if each == NONE else program.function_names[each] for each in function.tolist()]
    found = {
        QueryFinding(text, name, *place)
        for text, name, place in zip(texts, names, program.listing.places(shown), strict=True)
    }
    return sorted(found, key=_order)


def _check_ids(allowed: Words, ids: Integers, messages: Sequence[str]) -> None:
    if len(wrong := np.flatnonzero(~np.isin(ids, allowed))):
        raise InputError(
            f"The finding {messages[wrong[0]]!r} is at {ids[wrong[0]]}, which is no instruction, function or variable "
            "of the program. Give `finding` an id as its first column, such as the `i` of `instruction(i, _, _, _, _)`."
        )


def _order(finding: QueryFinding) -> tuple[bool, str, int, int, str, str]:
    place = finding.file or "", finding.line or 0, finding.column or 0
    return finding.file is None, *place, finding.function or "", finding.message
