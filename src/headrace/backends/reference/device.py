"""Runs workgroups one after another, and each invocation up to its next barrier."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from headrace.backends.device import DTYPES, Argument, Array
from headrace.backends.host import HostDevice
from headrace.backends.reference.interpreter import RESUME, Frame, Interpreter
from headrace.backends.reference.memory import Memory
from headrace.ir import semantics
from headrace.ir.nodes import IdKind
from headrace.ir.types import Scalar
from headrace.ir.validation import ValidatedProgram


class ReferenceDevice(HostDevice):
    name = "reference"

    def __init__(self) -> None:
        self._interpreters: WeakKeyDictionary[ValidatedProgram, Interpreter] = WeakKeyDictionary()

    def launch(self, program: ValidatedProgram, arguments: Sequence[Argument], threads: int) -> None:
        if program not in self._interpreters:
            self._interpreters[program] = Interpreter(program)
        interpreter, entry, size = self._interpreters[program], program.entry, program.workgroup_size
        global_id, local_id, group_id = map(interpreter.slot, (IdKind.GLOBAL, IdKind.LOCAL, IdKind.GROUP))

        template = interpreter.new_frame()
        template[RESUME] = interpreter.starts[entry.name]
        for parameter, argument in zip(entry.parameters, arguments, strict=True):
            slot = interpreter.slot(entry.name, parameter.name)
            if isinstance(argument, Array):
                template[slot] = Memory(argument.storage)
            elif isinstance(parameter.type, Scalar):
                template[slot] = semantics.from_bits(parameter.type, argument)

        for first in range(0, threads, size):
            template[group_id] = first // size
            for array in entry.workgroup_arrays:
                template[interpreter.slot(entry.name, array.name)] = Memory(
                    np.zeros(array.length, DTYPES[array.element])
                )
            frames = [template.copy() for _ in range(min(size, threads - first))]
            for lane, frame in enumerate(frames):
                frame[global_id], frame[local_id] = first + lane, lane
            while frames := [frame for frame in frames if _run_to_barrier(frame)]:
                pass


def _run_to_barrier(frame: Frame) -> bool:
    """Whether the invocation has more to do."""
    step, frame[RESUME] = frame[RESUME], None
    while step:
        step = step(frame)
    return frame[RESUME] is not None
