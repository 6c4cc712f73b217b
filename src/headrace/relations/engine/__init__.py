"""Evaluates checked rules on a device, a stratum at a time. docs/architecture.md describes the design."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.backends.selection import device_for
from headrace.errors import LimitError
from headrace.ir.types import MAX_ELEMENTS
from headrace.ops.arrays import Words, whole_number
from headrace.relations.columns import Cost, Evaluation, Tuples
from headrace.relations.engine.database import Database
from headrace.relations.engine.heap import Heap, over_budget
from headrace.relations.engine.results import sorted_tuples
from headrace.relations.engine.runner import Runner
from headrace.relations.engine.strata import solve_stratum
from headrace.relations.engine.tables import Relation
from headrace.relations.rules import Aggregate, Atom, Literal, Negation, RuleProgram, Stratum

__all__ = ["evaluate"]


class _Solved(NamedTuple):
    """What outlasts the heap, so that the outputs need no room beside it."""

    rows: dict[str, tuple[Words, Sequence[int]]]
    """Of each output's table, with its columns."""
    sizes: dict[str, int]
    texts: Sequence[str]
    costs: Sequence[Cost]


def evaluate(
    program: RuleProgram,
    inputs: Mapping[str, Tuples],
    *,
    device: hr.DeviceLike = None,
    memory_budget: int | None = None,
    profile: bool = False,
) -> Evaluation:
    """The budget is in bytes, and by default a quarter of the host's memory."""
    if memory_budget is None:
        memory_budget = hr.device("cpu").max_array_bytes // 4
    chosen, budget = device_for(device), whole_number(memory_budget, "`memory_budget`", least=1)
    solved = _solve(program, inputs, Heap(chosen, budget), profile)
    outputs = {
        name: sorted_tuples(*solved.rows.pop(name), program.declarations[name].types, solved.texts)
        for name in dict.fromkeys(each.relation for each in program.outputs)
    }
    return Evaluation(outputs, {name: solved.sizes[name] for name in program.printed_sizes}, solved.costs, chosen.name)


def _solve(program: RuleProgram, inputs: Mapping[str, Tuples], heap: Heap, profile: bool) -> _Solved:
    database = Database(heap, Runner(heap, profile=profile))
    outputs = {each.relation for each in program.outputs}
    shown = outputs.union(program.printed_sizes)
    last_use = {name: stratum for stratum in program.strata for name in _used_by(stratum)}
    rows: dict[str, tuple[Words, Sequence[int]]] = {}
    sizes: dict[str, int] = {}
    for stratum in program.strata:
        for name in stratum.relations:
            _load(database, program, name, inputs.get(name))
        if stratum.rules or shown.intersection(stratum.relations):
            solve_stratum(database, stratum)
        for name in shown.intersection(stratum.relations):
            table = database.relations[name].table
            sizes[name] = table.tuple_count
            if name in outputs:
                _check_output(name, sizes[name] * table.key_words, heap.budget)
                rows[name] = heap.read(table.rows), table.columns
        for name in _used_by(stratum):
            if last_use[name] is stratum:
                database.remove(name)
    return _Solved(rows, sizes, database.symbols.texts, database.runner.costs())


def _used_by(stratum: Stratum) -> list[str]:
    read = (name for rule in stratum.rules for name in _relations_in(rule.body))
    return list(dict.fromkeys([*stratum.relations, *read]))


def _relations_in(body: Sequence[Literal]) -> Iterator[str]:
    for literal in body:
        if isinstance(literal, Atom | Negation):
            yield (literal.atom if isinstance(literal, Negation) else literal).relation
        elif isinstance(literal, Aggregate):
            yield from _relations_in(literal.body)


def _load(database: Database, program: RuleProgram, name: str, given: Tuples | None) -> None:
    relation = database.relations[name] = Relation(name, len(program.declarations[name].types), name)
    facts = [list(map(database.symbols.word, fact)) or [0] for fact in program.facts.get(name, ())]
    rows = np.array(facts, np.uint32).reshape(-1, max(relation.arity, 1))
    if given:
        rows = np.concatenate([rows, database.symbols.rows(given)]) if facts else database.symbols.rows(given)
    database.set_plain(relation, rows)


def _check_output(name: str, words: int, budget: int) -> None:
    if 4 * words > budget:
        raise over_budget(name, budget)
    if words >= MAX_ELEMENTS:
        raise LimitError(f"The output `{name}` is past the limit of {MAX_ELEMENTS:,} values. Use `.printsize` on it.")
