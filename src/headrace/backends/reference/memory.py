"""A buffer as the interpreter sees it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.backends.reference.races import (
    ATOMIC_LOAD,
    ATOMIC_UPDATE,
    LOAD,
    STORE,
    Access,
    AccessKind,
    Clock,
    History,
)
from headrace.errors import KernelError
from headrace.ir import nodes
from headrace.ir.codes import Code
from headrace.ir.operators import AtomicOperator


class Memory:
    """An array that nothing writes cannot race, and has no history."""

    def __init__(
        self, name: str, values: NDArray[Any], history: History | None, clock: Clock, checks_bounds: bool
    ) -> None:
        flat = values.reshape(-1)
        self._is_bytes = values.itemsize == 1
        self._cells: Any = flat.view(np.uint8 if self._is_bytes else flat.dtype.char).data
        self._zero = 0.0 if values.dtype.kind == "f" else 0
        self._name = name
        self._history = history
        self._clock = clock
        self._checks_bounds = checks_bounds
        self.length = values.size

    def load(self, index: int, node: nodes.Load) -> Any:
        # Most accesses are these, and a call would double their cost.
        if self._history is None and 0 <= index < self.length:
            return self._cells[index]
        return self._cells[index] if self._admit(LOAD, index, node) else self._zero

    def store(self, index: int, value: Any, node: nodes.Store) -> None:
        if self._admit(STORE, index, node):
            self._cells[index] = value & 0xFF if self._is_bytes else value

    def update(self, index: int, rule: Callable[..., int], operands: list[int], node: nodes.Atomic) -> int:
        if not self._admit(ATOMIC_LOAD if node.operator is AtomicOperator.LOAD else ATOMIC_UPDATE, index, node):
            return 0
        old: int = self._cells[index]
        self._cells[index] = rule(old, *operands)
        return old

    def _admit(self, kind: AccessKind, index: int, node: Access) -> bool:
        """Whether the access is in bounds. Raises if it is a fault."""
        if 0 <= index < self.length:
            if self._history:
                self._history.record(kind, self._name, index, node, self._clock.now)
            return True
        if self._checks_bounds:
            message = f"out of bounds: invocation {self._clock.now.invocation} {kind.verb} `{self._name}[{index}]`"
            fix = "compare the index with `len(...)` first, or pass a longer array."
            note = f"`{self._name}` has {self.length:,} element(s)"
            raise KernelError([Code.OUT_OF_BOUNDS.at(node.location, message, fix, note)])
        return False
