"""A buffer as the interpreter sees it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.ir import nodes


class Memory:
    def __init__(self, values: NDArray[Any]) -> None:
        flat = values.reshape(-1)
        self._is_bytes = values.itemsize == 1
        self._cells: Any = flat.view(np.uint8 if self._is_bytes else flat.dtype.char).data
        self._zero = 0.0 if values.dtype == np.float32 else 0
        self.length = values.size

    def load(self, index: int, node: nodes.Load) -> Any:
        return self._cells[index] if 0 <= index < self.length else self._zero

    def store(self, index: int, value: Any, node: nodes.Store) -> None:
        if 0 <= index < self.length:
            self._cells[index] = value & 0xFF if self._is_bytes else value

    def update(self, index: int, rule: Callable[..., int], operands: list[int], node: nodes.Atomic) -> int:
        if not 0 <= index < self.length:
            return 0
        old: int = self._cells[index]
        self._cells[index] = rule(old, *operands)
        return old
