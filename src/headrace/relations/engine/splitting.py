"""Splits a rule with two recursive atoms into one that derives edges, and one that carries masks along them.

    points_to(a, o) :- load(a, p), points_to(p, c), points_to(c, o).

becomes

    edge(a, c) :- load(a, p), points_to(p, c).
    points_to(a, o) :- edge(a, c), points_to(c, o).

Otherwise each new tuple of the second atom would search the first for its edges all over again, through a second copy
of that relation.
"""

from collections.abc import Container
from dataclasses import dataclass, replace

from headrace.relations.engine.database import Database
from headrace.relations.engine.literals import ignored, mentioned, variables
from headrace.relations.engine.ordering import Orderer
from headrace.relations.rules import Atom, Rule

_MOST_EDGES_PER_TUPLE = 16


@dataclass(frozen=True)
class Split:
    edges: Rule
    """The last column of its head is best packed."""
    carrying: Rule


def split(database: Database, rule: Rule, recursive: Container[str], name: str) -> Split | None:
    """`name` is for the new relation."""
    target = database.relations[rule.head.relation].primary
    atoms = [each for each in rule.body if isinstance(each, Atom)]
    growing = [each for each in atoms if each.relation in recursive]
    if len(growing) != 2 or not target or not target.columns:
        return None
    carried = rule.head.arguments[target.columns[-1]]
    start, carrier = sorted(growing, key=lambda each: carried in each.arguments)
    joined, bound = [start], set(mentioned(start))
    finished = [each for each in atoms if each not in growing and carried not in each.arguments]
    while neighbours := [each for each in finished if each not in joined and bound.intersection(mentioned(each))]:
        joined += neighbours
        bound.update(variable for each in neighbours for variable in mentioned(each))
    rest = [each for each in rule.body if each not in joined]
    needed = [*variables(rule.head.arguments), *(variable for each in rest for variable in mentioned(each))]
    live = sorted(filter(bound.__contains__, dict.fromkeys(needed)), key=lambda each: each not in carrier.arguments)
    if carried in bound or carried not in carrier.arguments or len(joined) == 1:
        return None
    steps = Orderer(database.statistics, database.symbols.word, ignored(joined, live)).order(joined, live, start)
    if steps[-1].bindings > _MOST_EDGES_PER_TUPLE * steps[0].bindings:
        return None
    edge = Atom(name, tuple(live))
    return Split(Rule(edge, tuple(joined), rule.clause), replace(rule, body=(edge, *rest)))
