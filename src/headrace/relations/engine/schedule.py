"""The tasks that the machine runs in one go, and their encoding as its `code`."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from headrace.ops.arrays import Words
from headrace.relations.engine.assembler import Jump, Operation, Plan, Register
from headrace.relations.engine.heap import Vector
from headrace.relations.engine.joining import FIRST_REGISTER
from headrace.relations.engine.machine import TASK_SIZE, Action, Instruction, PlanField
from headrace.relations.engine.tables import Index, Table


@dataclass(frozen=True)
class Entry:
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

    def __init__(self, schedule: Schedule, account: int, *, repeats: bool) -> None:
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
            return self._plan(subject)
        if isinstance(subject, Vector):
            return subject.address
        if not isinstance(subject, Table | Index):
            return subject or 0
        if subject not in self._addresses:
            if isinstance(subject, Table):
                record = list(map(self._address, (subject.rows, subject.set, subject.changed, subject.delta)))
            else:
                record = [subject.rows.address, subject.slots.address, len(subject.positions), *subject.positions]
                self.key_words = max(self.key_words, len(subject.positions))
            self._addresses[subject] = len(self._words)
            self._words += record
        return self._addresses[subject]

    def _plan(self, plan: Plan) -> int:
        operations = plan.operations
        subjects = [self._address(each.subject) for each in operations]
        # The results of one operation must be neighbours. Whatever is not a result is a constant, or a cursor.
        results = dict.fromkeys(register for each in operations for register in each.results)
        read = (register for each in operations for register in (each.left, each.right, *each.key))
        constants = [register for register in dict.fromkeys(read) if register and register not in results]
        numbers: dict[Register | None, int] = {None: 0}
        numbers.update((register, number) for number, register in enumerate([*constants, *results], FIRST_REGISTER))
        self.registers = max(self.registers, FIRST_REGISTER + len(numbers))

        address = len(self._words)
        starts = [address + PlanField.CONSTANTS + len(constants)]
        for each in operations:
            starts.append(starts[-1] + Instruction.LISTS + len(each.key) + len(each.loaded))

        def target(jump: Jump | None) -> int:
            return 2 * starts[jump.step] + jump.is_retry if jump else 0

        def encoded(operation: Operation, subject: int) -> list[int]:
            registers = next(iter(operation.results), None), operation.left, operation.right, operation.mask
            return [
                *(operation.opcode, target(operation.success), target(operation.failure), subject),
                *map(numbers.__getitem__, registers),
                *(operation.flip, len(operation.key), len(operation.loaded)),
                *map(numbers.__getitem__, operation.key),
                *operation.loaded,
            ]

        self._words += plan.source.address, target(Jump(0)), plan.target.key_words + 2, len(constants)
        self._words += (each.constant for each in constants)
        for operation, subject in zip(operations, subjects, strict=True):
            self._words += encoded(operation, subject)
        return address
