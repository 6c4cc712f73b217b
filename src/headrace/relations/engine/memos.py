"""Calls and aggregates as relations, so that each is evaluated once for each distinct argument.

The steps before one derive its *requests*. The new requests are answered, a call's by the host and an aggregate's by a
plan. The rule then joins with the *answers* as with any relation.
"""

from typing import NamedTuple

import numpy as np

from headrace.relations.engine.database import Database
from headrace.relations.engine.heap import over_budget
from headrace.relations.engine.literals import operands
from headrace.relations.engine.machine import LANES, Merge
from headrace.relations.engine.tables import Relation
from headrace.relations.functors import FUNCTORS
from headrace.relations.rules import Aggregate, Call, Constant, Term


class Memo(NamedTuple):
    requests: Relation
    answers: Relation
    """A function. A test has the value 1 where it holds."""


def arguments(literal: Call | Aggregate) -> tuple[Term, ...]:
    """The key of its memo, which cannot be empty."""
    return operands(literal) or (Constant(0),)


class Memos:
    """Those of one stratum. An aggregate reads only earlier strata, so its answers stay true."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._memos: dict[object, Memo] = {}

    def of(self, literal: Call | Aggregate, owner: str) -> Memo:
        """`owner` is the relation whose rule it is in."""
        key = (literal.function, literal.types) if isinstance(literal, Call) else literal
        if key not in self._memos:
            database, arity, number = self._database, len(arguments(literal)), len(self._memos)
            merge = (
                Merge.SUM if isinstance(literal, Aggregate) and literal.function in ("count", "sum") else Merge.MINIMUM
            )
            requests = database.add_temporary(f"#requests{number}", arity, owner, is_growing=True)
            answers = database.add_temporary(f"#answers{number}", arity + 1, owner, merge=merge)
            if isinstance(literal, Call):
                database.set_plain(answers, np.empty((0, answers.arity), np.uint32))
            self._memos[key] = Memo(requests, answers)
        return self._memos[key]

    def evaluate(self, memo: Memo, call: Call) -> None:
        database, functor = self._database, FUNCTORS[call.function]
        rows = database.heap.read(memo.requests.table.source(delta=True).rows)
        numbers, lanes = np.nonzero(rows[:, -1:] >> np.arange(LANES, dtype=np.uint32) & 1)
        requests = rows[numbers]
        requests[:, -2] += lanes.astype(np.uint32)
        columns = [database.symbols.values(requests[:, at], kind) for at, kind in enumerate(call.types)]
        answered, words = [], []
        for number, value in enumerate(map(functor.apply, *columns)):
            if value is not None and value is not False:
                answered.append(number)
                words.append(database.symbols.word(value))
                if database.symbols.made_bytes > database.heap.budget:
                    raise over_budget(memo.answers.owner, database.heap.budget)
        replies = requests[answered]
        replies[:, -1] = words
        database.set_plain(memo.answers, replies)

    def free(self) -> None:
        for memo in self._memos.values():
            self._database.remove(memo.requests.name)
            self._database.remove(memo.answers.name)
