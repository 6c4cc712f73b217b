"""Runs a user's rules on the facts of a program, and places the rows of `finding` in the source."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from headrace.checks.facts import SCHEMA, inputs_of
from headrace.errors import InputError
from headrace.llvm.code import Op
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Integers, Words, where
from headrace.relations.columns import Evaluation, Symbols, Tuples
from headrace.relations.engine import evaluate
from headrace.relations.rules import Declaration, RuleProgram, Type

_FINDING = Declaration("finding", ("i", "message"), (Type.NUMBER, Type.SYMBOL))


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
    program: AnalysedProgram, rules: RuleProgram, *, memory_budget: int | None = None, profile: bool = False
) -> QueryResult:
    """`rules` were read with `SCHEMA` as the given inputs."""
    check_declarations(rules)
    with program.stage("Collecting facts"):
        inputs = inputs_of(program, rules)
    with program.stage("Evaluating rules"):
        evaluation = evaluate(rules, inputs, device=program.device, memory_budget=memory_budget, profile=profile)
    rows = evaluation.outputs.get(_FINDING.name)
    findings = _findings(program, rows) if rows else []
    return QueryResult(evaluation, findings)


def check_declarations(rules: RuleProgram) -> None:
    for name in (each.relation for each in rules.inputs):
        if name not in SCHEMA:
            raise InputError(
                f"`.input {name}` asks for a relation that a C program does not have. Give its rows as facts in the "
                f"rules, or use one of these: {', '.join(sorted(SCHEMA))}."
            )
        if rules.declarations[name].types != SCHEMA[name].types:
            raise InputError(
                f"The input `{_spelt(rules.declarations[name])}` does not match the program's "
                f"`{_spelt(SCHEMA[name])}`. Remove its `.decl` and `.input`, which a program's facts do not need."
            )
    is_reported = any(each.relation == _FINDING.name for each in rules.outputs)
    if is_reported and (declared := rules.declarations[_FINDING.name]).types != _FINDING.types:
        raise InputError(
            f"The output `{_spelt(declared)}` cannot be reported. "
            f"Declare it as `{_spelt(_FINDING)}`, or give the relation another name."
        )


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
