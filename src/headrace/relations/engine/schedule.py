"""The tasks that the machine runs in one go, and their encoding as its `code`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from headrace.ops.arrays import Words
from headrace.relations.engine.assembler import Plan
from headrace.relations.engine.encoding import encode_plan
from headrace.relations.engine.heap import Vector
from headrace.relations.engine.joining import FIRST_REGISTER
from headrace.relations.engine.machine import TASK_SIZE, Action
from headrace.relations.engine.tables import Index, Table


class Entry(NamedTuple):
    """A `Task`, before its subject has an address."""

    action: Action
    subject: Plan | Table | Index | Vector | int
    account: int
    answer: Callable[[], None] | None = None
    """What the host does for an `ASK`."""


def deriving(plan: Plan, account: int) -> list[Entry]:
    """Runs the plan and stores what it derives."""
    return [
        Entry(Action.JOIN, plan, account),
        Entry(Action.LINK, plan.target.set, account),
        Entry(Action.CLAIM, plan.target, account),
        Entry(Action.SETTLE, plan.target, account),
    ]


@dataclass
class Schedule:
    once: list[Entry] = field(default_factory=list)
    """These come first, and make the tables and indexes that the others read."""
    round: list[Entry] = field(default_factory=list)


class Code:
    """With `repeats`, the round is run until it changes nothing."""

    def __init__(self, schedule: Schedule, account: int, batch: int, *, repeats: bool) -> None:
        self._batch = batch
        last = Entry(Action.REPEAT if repeats else Action.STOP, len(schedule.once) * TASK_SIZE, account)
        self.entries = [*schedule.once, *schedule.round, last]
        self.registers = FIRST_REGISTER
        """The most words that a worker needs before its staging."""
        self.key_words = 1
        """The most in any key."""
        self._words = [0] * (len(self.entries) * TASK_SIZE)
        self._addresses: dict[Table | Index, int] = {}
        for number, entry in enumerate(self.entries):
            task = entry.action, self._address(entry.subject), entry.account
            self._words[number * TASK_SIZE : (number + 1) * TASK_SIZE] = task
        self.words: Words = np.array(self._words, np.uint32)

    def _address(self, subject: Plan | Table | Index | Vector | int | None) -> int:
        if isinstance(subject, Plan):
            subjects, address = [self._address(each.subject) for each in subject.operations], len(self._words)
            words, registers = encode_plan(subject, subjects, address, self._batch)
            self._words += words
            self.registers = max(self.registers, registers)
            return address
        if isinstance(subject, Vector):
            return subject.address
        if not isinstance(subject, Table | Index):
            return subject or 0
        if subject not in self._addresses:
            if isinstance(subject, Table):
                parts = subject.rows, subject.set, subject.changed, subject.delta
                record = [*map(self._address, parts), subject.merge, subject.is_profiled]
            else:
                record = [subject.rows.address, subject.slots.address, len(subject.positions), *subject.positions]
                self.key_words = max(self.key_words, len(subject.positions))
            self._addresses[subject] = len(self._words)
            self._words += record
        return self._addresses[subject]
