"""Evaluates checked rules on a device, a stratum at a time and semi-naively."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from headrace import lang as hr
from headrace.backends.selection import device_for
from headrace.ops.arrays import Words, whole_number
from headrace.relations.columns import Evaluation, Tuples
from headrace.relations.engine.database import Database
from headrace.relations.engine.heap import Heap, over_budget
from headrace.relations.engine.machine import ALL_BITS, Descriptor
from headrace.relations.engine.memos import Memos
from headrace.relations.engine.packing import choose_packing
from headrace.relations.engine.planning import Planner
from headrace.relations.engine.results import sorted_tuples
from headrace.relations.engine.runner import Runner
from headrace.relations.engine.tables import Relation
from headrace.relations.rules import Aggregate, Atom, Literal, Negation, RuleProgram, Stratum

__all__ = ["evaluate"]

_GROWTH_BETWEEN_PLANS = 8
_LEAST_TUPLES_BETWEEN_PLANS = 1000


def evaluate(
    program: RuleProgram,
    inputs: Mapping[str, Tuples],
    *,
    device: hr.DeviceLike = None,
    memory_budget: int | None = None,
    profile: bool = False,
) -> Evaluation:
    """The budget is in bytes, and by default a quarter of the host's memory."""
    chosen = device_for(device)
    budget = (
        hr.device("cpu").max_array_bytes // 4
        if memory_budget is None
        else whole_number(memory_budget, "`memory_budget`", least=1)
    )
    heap = Heap(chosen, budget)
    database = Database(heap, Runner(heap, profile=profile))
    outputs = dict.fromkeys(each.relation for each in program.outputs)
    last_use = {name: stratum for stratum in program.strata for name in (*stratum.relations, *_read_by(stratum))}
    counts: dict[str, int] = {}
    results: dict[str, tuple[Words, Sequence[int]]] = {}
    for stratum in program.strata:
        for name in stratum.relations:
            _load(database, program, name, inputs.get(name))
        if stratum.rules or any(name in outputs or name in program.printed_sizes for name in stratum.relations):
            _solve(database, stratum)
        for name in stratum.relations:
            if table := database.relations[name].primary:
                counts[name] = table.tuple_count
                if name in outputs:
                    if 4 * table.key_words * counts[name] > budget or counts[name] * table.key_words >= 1 << 31:
                        raise over_budget(name, budget)
                    results[name] = heap.read(table.rows), table.columns
        for name in {*stratum.relations, *_read_by(stratum)}:
            if last_use[name] is stratum:
                database.remove(name)
    costs, texts = database.runner.costs(), database.symbols.texts
    del database, heap, table
    tuples = {name: sorted_tuples(*results.pop(name), program.declarations[name].types, texts) for name in outputs}
    return Evaluation(tuples, {name: counts[name] for name in program.printed_sizes}, costs, chosen.name)


def _read_by(stratum: Stratum) -> set[str]:
    return {name for rule in stratum.rules for name in _relations_in(rule.body)}


def _relations_in(body: Sequence[Literal]) -> Iterator[str]:
    for literal in body:
        if isinstance(literal, Atom | Negation):
            yield (literal.atom if isinstance(literal, Negation) else literal).relation
        elif isinstance(literal, Aggregate):
            yield from _relations_in(literal.body)


def _load(database: Database, program: RuleProgram, name: str, given: Tuples | None) -> None:
    relation = database.relations[name] = Relation(name, len(program.declarations[name].types))
    facts = [list(map(database.symbols.word, fact)) or [0] for fact in program.facts.get(name, ())]
    rows = np.array(facts, np.uint32).reshape(-1, max(relation.arity, 1))
    if given:
        rows = np.concatenate([rows, database.symbols.rows(given)]) if facts else database.symbols.rows(given)
    database.set_plain(relation, rows)


def _solve(database: Database, stratum: Stratum) -> None:
    """Runs the rules that read only earlier strata, and then the others, in rounds on what the last round added."""
    heap, runner, own = database.heap, database.runner, set(stratum.relations)
    variants = [
        (rule, atom)
        for rule in stratum.rules
        for atom in dict.fromkeys(rule.body)
        if isinstance(atom, Atom) and atom.relation in own
    ]
    earlier = {
        name: each.primary.columns[-1] for name, each in database.relations.items() if each.primary and each.arity
    }
    packing = choose_packing(stratum, {name: database.relations[name].arity for name in own}, earlier)
    relations = [
        database.add(name, database.relations[name].arity, name, packed=packing.get(name), is_growing=bool(variants))
        for name in stratum.relations
    ]
    memos = Memos(database)
    planner = Planner(database, memos)
    for relation in relations:
        assert relation.plain
        assert relation.primary
        planner.paths.fill(relation, relation.plain, relation.primary)
    for rule in stratum.rules:
        if own.isdisjoint(_relations_in(rule.body)):
            planner.add_rule(rule)
    for relation in relations if variants else ():
        planner.paths.end_round(relation)
    runner.run(planner.schedule)
    planner.free()
    for relation in relations:
        assert relation.plain
        heap.free(relation.plain.rows)
        relation.plain = None

    is_finished = not variants
    while not is_finished:
        planner = Planner(database, memos)
        for rule, atom in variants:
            planner.add_rule(rule, atom)
        for relation in relations:
            planner.paths.end_round(relation)
            assert relation.primary
            limit = _GROWTH_BETWEEN_PLANS * relation.primary.tuple_count + _LEAST_TUPLES_BETWEEN_PLANS
            heap.set(relation.primary.rows, Descriptor.OUTGROWN_AT, min(limit, ALL_BITS))
            database.forget_statistics(relation.name)
        is_finished = runner.run(planner.schedule, repeats=True)
        planner.free()
    memos.free()
    for relation in relations:
        relation.is_growing = False
        for table in relation.tables:
            table.drop_delta()
