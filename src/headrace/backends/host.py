"""The memory of the devices that compute on NumPy arrays in place."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from headrace.backends.device import Argument, Array, check_allocation
from headrace.errors import LimitError
from headrace.ir.validation import ValidatedProgram


class HostDevice:
    name: str
    is_gpu = False

    @cached_property
    def max_array_bytes(self) -> int:
        if sys.platform == "win32":
            return sys.maxsize
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")

    def owns(self, array: Array) -> bool:
        return array.device is self

    def array(self, values: ArrayLike, *, copy: bool = True) -> Array:
        values = np.asarray(values)
        check_allocation(self, values.size, values.dtype)
        usable = values.flags.c_contiguous and values.flags.aligned
        return self._wrap(values if usable and not copy else values.copy(order="C"))

    def empty(self, count: int, dtype: DTypeLike = np.uint32) -> Array:
        return self._allocate(np.empty, count, dtype)

    def zeros(self, count: int, dtype: DTypeLike = np.uint32) -> Array:
        return self._allocate(np.zeros, count, dtype)

    def read(self, array: Array, out: NDArray[Any]) -> None:
        if out is not array.storage:
            out.reshape(-1)[:] = array.storage.reshape(-1)[: out.size]

    def launch(self, program: ValidatedProgram, arguments: Sequence[Argument], threads: int) -> None:
        raise NotImplementedError

    def _allocate(self, make: Callable[..., NDArray[Any]], count: int, dtype: DTypeLike) -> Array:
        try:
            return self._wrap(make(count, check_allocation(self, count, dtype)))
        except MemoryError as error:
            raise LimitError(f"{self.name} is out of memory: {error}. Split the work.") from None

    def _wrap(self, values: NDArray[Any]) -> Array:
        return Array(self, values.shape, values.dtype, values)

    def __repr__(self) -> str:
        return f"device({self.name!r})"
