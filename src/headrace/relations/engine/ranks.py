"""Turns the order of symbols into that of their ranks, so that the host need not look at every pair."""

from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from headrace.relations.engine.database import Database
from headrace.relations.engine.literals import variables
from headrace.relations.engine.tables import Relation
from headrace.relations.rules import (
    Aggregate,
    Atom,
    Call,
    Comparison,
    Literal,
    Rule,
    Stratum,
    Term,
    Type,
    Variable,
)

RANK = "#rank"


def with_ranks(database: Database, stratum: Stratum) -> list[Rule]:
    """If it changes a rule, it adds the relation `RANK`. A symbol that this stratum may make has no rank yet."""
    fresh = (Variable(f"#rank{number}") for number in count())

    def rewritten(body: Sequence[Literal], outer: Container[Term]) -> tuple[Literal, ...]:
        finished = (each for each in body if isinstance(each, Atom) and each.relation not in stratum.relations)
        known, literals = {term for atom in finished for term in variables(atom.arguments)}, list[Literal]()
        for literal in body:
            if isinstance(literal, Aggregate):
                literals.append(replace(literal, body=rewritten(literal.body, known)))
            elif (
                isinstance(literal, Call)
                and literal.function in ("<", "<=")
                and all(each in known or each in outer for each in literal.arguments)
            ):
                ranks = next(fresh), next(fresh)
                literals += (Atom(RANK, pair) for pair in zip(literal.arguments, ranks, strict=True))
                literals.append(Comparison(literal.function, Type.UNSIGNED, *ranks))
            else:
                literals.append(literal)
        return tuple(literals)

    rules = [replace(rule, body=rewritten(rule.body, ())) for rule in stratum.rules]
    if rules != list(stratum.rules):
        texts = database.symbols.texts
        symbols = np.array(sorted(range(len(texts)), key=texts.__getitem__), np.uint32)
        relation = database.relations[RANK] = Relation(RANK, 2, stratum.relations[0])
        database.set_plain(relation, np.column_stack([symbols, np.arange(len(symbols), dtype=np.uint32)]))
    return rules
