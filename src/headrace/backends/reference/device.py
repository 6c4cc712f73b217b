"""Runs workgroups one after another, and each invocation up to its next barrier."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from headrace.backends.base import HostDevice
from headrace.backends.device import DTYPES, Argument, Array
from headrace.backends.reference.interpreter import EXCHANGE, RESUME, Frame, Interpreter
from headrace.backends.reference.memory import Memory
from headrace.backends.reference.races import Clock, History, Turn
from headrace.ir import semantics
from headrace.ir.nodes import Function, IdKind
from headrace.ir.types import SUBGROUP_SIZE, Access, Buffer, Scalar
from headrace.ir.validation import ValidatedProgram


class ReferenceDevice(HostDevice[Interpreter]):
    """A data race raises `KernelError`."""

    name = "reference"
    description = "the interpreter that defines the IR; slow, and reports races"

    def __init__(self, *, checks_bounds: bool = False) -> None:
        super().__init__()
        self._checks_bounds = checks_bounds
        self._interpreters: WeakKeyDictionary[ValidatedProgram, Interpreter] = WeakKeyDictionary()

    def checking_bounds(self) -> "ReferenceDevice":
        """A device that shares this one's arrays, and on which an access out of bounds raises `KernelError` too."""
        return ReferenceDevice(checks_bounds=True)

    def owns(self, array: Array) -> bool:
        return isinstance(array.device, ReferenceDevice)

    def code_of(self, program: ValidatedProgram) -> Interpreter:
        # Not kept by digest, which ignores the source locations that errors report.
        if program not in self._interpreters:
            self._interpreters[program] = self.compile(program)
        return self._interpreters[program]

    def compile(self, program: ValidatedProgram) -> Interpreter:
        return Interpreter(program)

    def run(self, interpreter: Interpreter, arguments: Sequence[Argument], threads: int) -> None:
        entry, size = interpreter.entry, interpreter.workgroup_size
        global_id, local_id, group_id = map(interpreter.slot, (IdKind.GLOBAL, IdKind.LOCAL, IdKind.GROUP))
        clock, histories = Clock(Turn(0, 0, 0)), _histories(entry, arguments)

        template = interpreter.new_frame()
        template[RESUME] = interpreter.starts[entry.name]
        for parameter, argument in zip(entry.parameters, arguments, strict=True):
            slot = interpreter.slot(entry.name, parameter.name)
            if isinstance(argument, Array):
                history = histories.get(_address(argument))
                template[slot] = Memory(parameter.name, argument.storage, history, clock, self._checks_bounds)
            elif isinstance(parameter.type, Scalar):
                template[slot] = semantics.from_bits(parameter.type, argument)

        for group, first in enumerate(range(0, threads, size)):
            template[group_id] = group
            for array in entry.workgroup_arrays:
                slot, zeros = interpreter.slot(entry.name, array.name), np.zeros(array.length, DTYPES[array.element])
                template[slot] = Memory(array.name, zeros, History(), clock, self._checks_bounds)
            frames = {invocation: template.copy() for invocation in range(first, min(first + size, threads))}
            for invocation, frame in frames.items():
                frame[global_id], frame[local_id] = invocation, invocation - first
                for own in entry.local_arrays:
                    slot, zeros = interpreter.slot(entry.name, own.name), np.zeros(own.length, DTYPES[own.element])
                    frame[slot] = Memory(own.name, zeros, None, clock, self._checks_bounds)
            _run_group(frames, group, clock)


def _histories(entry: Function, arguments: Sequence[Argument]) -> dict[int, History]:
    """One per `Out`, by address: in an in-place launch an `In` is the same array."""
    return {
        _address(argument): History()
        for parameter, argument in zip(entry.parameters, arguments, strict=True)
        if isinstance(argument, Array) and isinstance(parameter.type, Buffer) and parameter.type.access is Access.OUT
    }


def _address(array: Array) -> int:
    return int(array.storage.ctypes.data)


def _run_group(frames: dict[int, Frame], group: int, clock: Clock) -> None:
    turns = {invocation: Turn(invocation, group, 0) for invocation in frames}
    while frames:
        for invocation, frame in frames.items():
            clock.now = turns[invocation]
            step, frame[RESUME] = frame[RESUME], None
            while step:
                step = step(frame)
        frames = {invocation: frame for invocation, frame in frames.items() if frame[RESUME]}
        waiting = list(frames.values())
        if waiting and waiting[0][EXCHANGE]:
            for first in range(0, len(waiting), SUBGROUP_SIZE):
                _exchange(waiting[first : first + SUBGROUP_SIZE])
        else:
            turns = {each: turns[each]._replace(phase=turns[each].phase + 1) for each in frames}


def _exchange(lanes: list[Frame]) -> None:
    rule, _, target = lanes[0][EXCHANGE]
    for frame, result in zip(lanes, rule([frame[EXCHANGE].operands for frame in lanes]), strict=True):
        frame[target], frame[EXCHANGE] = result, None
