"""Launches the machine on a schedule, does what it asks of the host, and keeps the profile."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.lang.kernels import bind
from headrace.relations.columns import Cost
from headrace.relations.engine.heap import Growth, Heap
from headrace.relations.engine.machine import TASK_SIZE, Descriptor, Machine, State, Status
from headrace.relations.engine.schedule import Code, Entry, Schedule
from headrace.relations.engine.stepping import advance
from headrace.relations.rules import Clause

_CACHE_LINE_WORDS = 32
_MOST_AHEAD = 64
_LAUNCHES_PER_GUESS = 8
"""A long run queues one more launch ahead for each so many that were wanted, so at most that share is wasted."""


class Tuning(NamedTuple):
    """Sizes that change only the speed. See `Machine`."""

    workers: int
    candidate_words: int
    batch: int
    narrow_steps: int
    launch_steps: int
    launches_ahead: int = 0
    """The fewest wide launches queued for each trip to the host. With 0, one is made only when it is asked for."""


def tuning_for(device: hr.Device, budget: int) -> Tuning:
    """A table must have room for all candidates that wait, so those get only a small share of the memory."""
    words = min(budget, device.max_array_bytes) // 64
    if device.is_gpu:
        return Tuning(
            min(words // 1024 + 1, 1 << 16),
            candidate_words=512,
            batch=4,
            narrow_steps=512,
            launch_steps=1 << 15,
            launches_ahead=4,
        )
    workers = 2 * (os.cpu_count() or 1)
    candidate_words = min(max((1 << 19) // workers, 1 << 15), words // workers)
    return Tuning(workers, candidate_words, batch=256, narrow_steps=1 << 14, launch_steps=1 << 25)


class Runner:
    def __init__(self, heap: Heap, *, profile: bool) -> None:
        self._heap, self._profile, self._tuning = heap, profile, tuning_for(heap.device, heap.budget)
        self._workers = heap.vector(0, "", Growth.WHOLE)
        self._accounts: dict[tuple[str, Clause | None], int] = {}
        self._seconds: dict[int, float] = {}
        self._unprofiled = heap.descriptor()

    def account(self, relation: str, clause: Clause | None = None) -> int:
        """Where the work of a clause is counted, or with none, the upkeep of a relation."""
        if self._profile and (relation, clause) not in self._accounts:
            self._accounts[relation, clause] = self._heap.descriptor()
        return self._accounts.get((relation, clause), self._unprofiled)

    def run(self, schedule: Schedule, *, repeats: bool = False) -> bool:
        """Whether it came to its end. If not, it stopped between two rounds, as its plans are out of date."""
        heap, device = self._heap, self._heap.device
        code = Code(schedule, self._unprofiled, self._tuning.batch, repeats=repeats)
        words, sizes = device.array(code.words), self._lay_out_workers(code)
        heap.control[: len(State)] = 0
        heap.grow()
        status = Status.FULL
        while status in (Status.FULL, Status.ASKING):
            status = self._advance(code, words, sizes)
            started = time.perf_counter()
            if status in (Status.FULL, Status.ASKING):
                (self._current(code).answer or heap.grow)()
            self._charge(started, code)
        return status == Status.FINISHED

    def _advance(self, code: Code, words: hr.Array, sizes: Sequence[int]) -> Status:
        """Goes on until the host must change the heap, which nothing refers to afterwards."""
        heap, tuning, status = self._heap, self._tuning, Status.PAUSED
        heap.control[State.STATUS] = status
        control = heap.device.array(heap.control, copy=False)
        machine = Machine(words, control, heap.words, self._workers.address, *sizes)
        alone, together = bind(advance, machine, False), bind(advance, machine, True)
        queued = 0
        while status in (Status.PAUSED, Status.WIDE):
            started = time.perf_counter()
            if status == Status.WIDE and tuning.launches_ahead:
                ahead = min(tuning.launches_ahead + queued // _LAUNCHES_PER_GUESS, _MOST_AHEAD)
                queued += ahead
                for _ in range(ahead):
                    together(tuning.workers)
                    alone(1)
            else:
                if status == Status.WIDE:
                    together(int(heap.control[State.WORKERS]))
                alone(1)
            heap.device.read(control, heap.control)
            status = Status(heap.control[State.STATUS])
            self._charge(started, code)
        return status

    def _current(self, code: Code) -> Entry:
        return code.entries[int(self._heap.control[State.TASK]) // TASK_SIZE]

    def costs(self) -> list[Cost]:
        control = self._heap.control.tolist()
        costs = [
            Cost(
                relation,
                clause,
                self._seconds.get(account, 0.0),
                control[account + Descriptor.TUPLES] + (control[account + Descriptor.TUPLES_HIGH] << 32),
            )
            for (relation, clause), account in self._accounts.items()
        ]
        return sorted(costs, key=lambda each: -each.seconds)

    def _lay_out_workers(self, code: Code) -> tuple[int, ...]:
        """Gives the fields of `Machine` from `staging` on."""
        heap, tuning = self._heap, self._tuning
        staging = code.registers + 2 * tuning.batch
        candidates = staging + tuning.batch * (code.key_words + 2)
        claims = candidates + max(tuning.candidate_words, tuning.batch * (code.key_words + 2))
        # The shortest candidate has three words, and needs one more in the list of claims.
        stride = -(-(claims + (claims - candidates) // 3) // _CACHE_LINE_WORDS) * _CACHE_LINE_WORDS
        if stride > self._workers.stride:
            heap.free(self._workers)
            self._workers = heap.vector(stride + 64 * tuning.batch, "", Growth.WHOLE)
        return (
            code.registers,
            staging,
            candidates,
            claims,
            tuning.workers,
            tuning.batch,
            tuning.narrow_steps,
            tuning.launch_steps,
        )

    def _charge(self, started: float, code: Code) -> None:
        """A kernel has no clock, so the time of a launch is shared out by the steps that each account took in it."""
        if not self._profile:
            return
        seconds, current = time.perf_counter() - started, self._current(code).account
        accounts = np.fromiter(self._accounts.values(), np.intp)
        steps = self._heap.control[accounts + Descriptor.STEPS]
        self._heap.control[accounts + Descriptor.STEPS] = 0
        shares = dict(zip(accounts[steps > 0].tolist(), steps[steps > 0].tolist(), strict=True)) or {current: 1}
        for account, share in shares.items():
            self._seconds[account] = self._seconds.get(account, 0.0) + seconds * share / sum(shares.values())
