"""Evaluates one stratum semi-naively."""

from collections.abc import Container, Sequence

from headrace.relations.engine.database import Database
from headrace.relations.engine.machine import ALL_BITS, Descriptor
from headrace.relations.engine.memos import Memos
from headrace.relations.engine.packing import choose_packing
from headrace.relations.engine.planning import Planner
from headrace.relations.engine.ranks import RANK, with_ranks
from headrace.relations.engine.splitting import split_condition, split_edges
from headrace.relations.engine.tables import Relation
from headrace.relations.rules import Atom, Rule, Stratum

_GROWTH_BETWEEN_PLANS = 8
_LEAST_TUPLES_BETWEEN_PLANS = 500
"""For each rule, since planning one takes about as long as deriving some thousands of tuples."""


def solve_stratum(database: Database, stratum: Stratum) -> None:
    """Runs the rules that read only earlier strata, and then the others, in rounds on what the last round added."""
    rules, conditions = list[Rule](), list[str]()
    for rule in with_ranks(database, stratum):
        while parts := split_condition(rule, stratum.relations, name := f"#condition{len(conditions)}"):
            database.relations[name] = Relation(name, 0, rule.head.relation)
            conditions.append(name)
            _solve(database, Stratum((name,), (parts.part,)))
            rule = parts.rest
        rules.append(rule)
    _solve(database, Stratum(stratum.relations, tuple(rules)))
    for name in database.relations.keys() & {*conditions, RANK}:
        database.remove(name)


def _solve(database: Database, stratum: Stratum) -> None:
    recursive = [rule for rule in stratum.rules if _changing(rule, stratum.relations)]
    relations = [database.relations[name] for name in stratum.relations]
    packing = choose_packing(stratum, database.relations)
    for relation in relations:
        database.add_primary(relation, packed=packing.get(relation.name), is_growing=bool(recursive))
    memos = Memos(database)
    _start(database, memos, relations, [rule for rule in stratum.rules if not _changing(rule, stratum.relations)])
    if recursive:
        _iterate(database, memos, relations, recursive)
    memos.free()


def _changing(rule: Rule, growing: Container[str]) -> list[Atom]:
    return [each for each in dict.fromkeys(rule.body) if isinstance(each, Atom) and each.relation in growing]


def _start(database: Database, memos: Memos, relations: Sequence[Relation], rules: Sequence[Rule]) -> None:
    planner = Planner(database, memos)
    for relation in relations:
        if relation.plain:
            planner.paths.fill(relation, relation.plain, relation.table)
    for rule in rules:
        planner.add_rule(rule)
    for relation in relations:
        if relation.is_growing:
            planner.paths.end_round(relation)
    planner.run()
    for relation in relations:
        relation.drop_plain(database.heap)


def _iterate(database: Database, memos: Memos, own: Sequence[Relation], given: Sequence[Rule]) -> None:
    relations, rules, names = list(own), list[Rule](), {each.name for each in own}
    for rule in given:
        if parts := split_edges(database, rule, names, f"#edges{len(relations)}"):
            head, owner = parts.part.head, rule.head.relation
            relations.append(database.add_temporary(head.relation, len(head.arguments), owner, is_growing=True))
        rules += parts or [rule]

    is_finished, names = False, {each.name for each in relations}
    while not is_finished:
        for relation in relations:
            database.forget_statistics(relation.name)
            limit = _GROWTH_BETWEEN_PLANS * relation.table.tuple_count + _LEAST_TUPLES_BETWEEN_PLANS * len(rules)
            database.heap.set(relation.table.rows, Descriptor.OUTGROWN_AT, min(limit, ALL_BITS))
        planner = Planner(database, memos)
        for rule in rules:
            for atom in _changing(rule, names):
                planner.add_rule(rule, atom)
        for relation in relations:
            planner.paths.end_round(relation)
        is_finished = planner.run(repeats=True)

    for relation in relations[len(own) :]:
        database.remove(relation.name)
    for relation in own:
        database.forget_statistics(relation.name)
        relation.finish()
