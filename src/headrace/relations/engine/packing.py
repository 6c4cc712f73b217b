"""Chooses which column of a relation its primary table packs into masks.

A rule works on whole masks if the variable in its head's packed column comes from a packed column of the body.
"""

from collections import Counter
from collections.abc import Mapping

from headrace.relations.engine.literals import mentioned, operands
from headrace.relations.engine.tables import Relation
from headrace.relations.rules import Aggregate, Arithmetic, Atom, Call, Comparison, Rule, Stratum, Variable

_ROUNDS = 3
_FROM_EARLIER_STRATUM = 0.25
"""A rule that only reads finished relations runs once, so it weighs less than a recursive one."""


def choose_packing(stratum: Stratum, relations: Mapping[str, Relation]) -> dict[str, int]:
    """A column gains by each that it is carried from, and in later rounds by the gains of those."""
    carried = [(rule.head.relation, _carried(rule)) for rule in stratum.rules]
    scores = {name: [0.0] * relations[name].arity for name in stratum.relations}
    for _ in range(_ROUNDS):
        before, scores = scores, {name: [0.0] * len(each) for name, each in scores.items()}
        for head, sources in carried:
            gains: dict[int, float] = {}
            for column, relation, position, mentions in sources:
                if relation in before:
                    gain = 1 + before[relation][position] / (1 + max(before[relation]))
                else:
                    table = relations[relation].primary
                    gain = _FROM_EARLIER_STRATUM * (not table or table.columns[-1] == position)
                gains[column] = max(gains.get(column, 0.0), gain / mentions)
            for column, gain in gains.items():
                scores[head][column] += gain
    # Of equals the last is best, since results are then in order as they come.
    return {name: max(reversed(range(len(each))), key=each.__getitem__) for name, each in scores.items() if each}


def _carried(rule: Rule) -> list[tuple[int, str, int, int]]:
    """A column of the head, the relation and column of an atom with the same variable, and how many atoms have it."""
    atoms = [each for each in rule.body if isinstance(each, Atom)]
    mentions = Counter(variable for atom in atoms for variable in mentioned(atom))
    needs_values = {
        *(term for each in rule.body if isinstance(each, Arithmetic | Call | Aggregate) for term in operands(each)),
        *(
            term
            for each in rule.body
            if isinstance(each, Comparison) and "<" in each.operator
            for term in mentioned(each)
        ),
    }
    return [
        (column, atom.relation, atom.arguments.index(term), mentions[term])
        for column, term in enumerate(rule.head.arguments)
        if isinstance(term, Variable) and term not in needs_values
        for atom in atoms
        if term in atom.arguments
    ]
