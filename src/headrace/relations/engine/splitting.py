"""Splits a rule in two where no order of its body would do."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from headrace.relations.engine.database import Database
from headrace.relations.engine.literals import mentioned, variables
from headrace.relations.engine.ordering import order_body
from headrace.relations.rules import Atom, Literal, Rule, Variable

_MOST_EDGES_PER_TUPLE = 16


class Split(NamedTuple):
    part: Rule
    """For a new relation, whose last column is best packed."""
    rest: Rule


def split_condition(rule: Rule, recursive: Container[str], name: str) -> Split | None:
    """Makes a nullary relation `name` of a join that only has to hold, so that it is not tried for every binding."""
    attached = _connected(variables(rule.head.arguments), rule.body)
    for start in rule.body:
        if isinstance(start, Atom) and start not in attached:
            part = _connected(mentioned(start), rule.body)
            is_finished = not any(isinstance(each, Atom) and each.relation in recursive for each in part)
            if 1 < len(part) < len(rule.body) and is_finished:
                rest = tuple(each for each in rule.body if each not in part)
                return Split(
                    Rule(Atom(name, ()), tuple(part), rule.clause), replace(rule, body=(*rest, Atom(name, ())))
                )
    return None


def split_edges(database: Database, rule: Rule, recursive: Container[str], name: str) -> Split | None:
    """Makes a rule with two recursive atoms derive edges, in the relation `name`, and carry masks along them.

    `points_to(a, o) :- load(a, p), points_to(p, c), points_to(c, o)` gets the edges `(a, c)`. Otherwise each new tuple
    of the last atom would search the other for its edges all over again, through a second copy of the relation.
    """
    target = database.relations[rule.head.relation].primary
    atoms = [each for each in rule.body if isinstance(each, Atom)]
    growing = [each for each in atoms if each.relation in recursive]
    if len(growing) != 2 or not target or not target.columns:
        return None
    carried = rule.head.arguments[target.columns[-1]]
    start, carrier = sorted(growing, key=lambda each: carried in each.arguments)
    finished = [each for each in atoms if each not in growing and carried not in each.arguments]
    joined = [start, *_connected(mentioned(start), finished)]
    bound = {variable for each in joined for variable in mentioned(each)}
    rest = [each for each in rule.body if each not in joined]
    needed = [*variables(rule.head.arguments), *(variable for each in rest for variable in mentioned(each))]
    live = sorted(filter(bound.__contains__, dict.fromkeys(needed)), key=lambda each: each not in carrier.arguments)
    if carried in bound or carried not in carrier.arguments or len(joined) == 1:
        return None
    steps = order_body(database, joined, live, start, is_lasting=True)
    if steps[-1].bindings > _MOST_EDGES_PER_TUPLE * steps[0].bindings:
        return None
    edge = Atom(name, tuple(live))
    return Split(Rule(edge, tuple(joined), rule.clause), replace(rule, body=(edge, *rest)))


def _connected(start: Iterable[Variable], literals: Sequence[Literal]) -> list[Literal]:
    """Those that share a variable with these, or with one another."""
    known, found = set(start), list[Literal]()
    while more := [each for each in literals if each not in found and not known.isdisjoint(mentioned(each))]:
        found += more
        known.update(variable for each in more for variable in mentioned(each))
    return found
