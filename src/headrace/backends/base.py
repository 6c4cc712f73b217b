"""What all back ends share. Each adds only its memory, and how to compile and run a program."""

import math
import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from headrace.backends import metering
from headrace.backends.device import Argument, Array, Shape, check_allocation, host_values
from headrace.backends.dlpack import Producer
from headrace.errors import LimitError
from headrace.ir.validation import ValidatedProgram

Code = TypeVar("Code")


class BaseDevice(ABC, Generic[Code]):
    """A `Device` that checks the sizes of arrays, and compiles each program once. `Code` is a compiled program."""

    name: str
    description: str
    is_gpu = True
    max_array_bytes: int

    def __init__(self) -> None:
        self._compiled: dict[str, Code] = {}
        metering.register(self)

    @abstractmethod
    def allocate(self, count: int, dtype: np.dtype[Any], *, zeroed: bool) -> Array:
        """A flat array, whose size and type are already checked."""

    @abstractmethod
    def write(self, array: Array, values: NDArray[Any]) -> None:
        """Fills a new array from values of its shape and type."""

    @abstractmethod
    def read(self, array: Array, out: NDArray[Any]) -> None: ...

    @abstractmethod
    def compile(self, program: ValidatedProgram) -> Code:
        """The result is kept as long as the device. Two threads may ask for the same program at once."""

    @abstractmethod
    def run(self, code: Code, arguments: Sequence[Argument], threads: int, /) -> None: ...

    def owns(self, array: Array) -> bool:
        return array.device is self

    def array(self, values: ArrayLike | Producer, *, copy: bool = True) -> Array:
        values = host_values(values)
        array = self.empty(values.size, values.dtype).view(values.shape)
        self.write(array, values)
        return array

    def empty(self, count: Shape, dtype: DTypeLike = np.uint32) -> Array:
        return self._new(count, dtype, zeroed=False)

    def zeros(self, count: Shape, dtype: DTypeLike = np.uint32) -> Array:
        return self._new(count, dtype, zeroed=True)

    def _new(self, count: Shape, dtype: DTypeLike, *, zeroed: bool) -> Array:
        if isinstance(count, tuple):
            return self._new(math.prod(count), dtype, zeroed=zeroed).view(count)
        checked = check_allocation(self, count, dtype)
        return self.allocate(int(count), checked, zeroed=zeroed)

    def launch(self, program: ValidatedProgram, arguments: Sequence[Argument], threads: int) -> None:
        self.run(self.code_of(program), arguments, threads)

    def code_of(self, program: ValidatedProgram) -> Code:
        if (code := self._compiled.get(program.digest)) is None:
            code = self._compiled[program.digest] = self.compile(program)
        return code

    def synchronize(self) -> None:
        """Waits for all queued work. Work takes effect in order, so any read does that."""
        self.empty(1).numpy()

    def timed(self, work: Callable[[], object]) -> float:
        """The seconds from when the device is idle until what `work` asks of it is done."""
        self.synchronize()
        start = time.perf_counter()
        work()
        self.synchronize()
        return time.perf_counter() - start

    def __repr__(self) -> str:
        return f"device({self.name!r})"


class HostDevice(BaseDevice[Code]):
    """A device whose storage is NumPy arrays, aligned and in C order, so that it can use a caller's in place."""

    is_gpu = False
    max_array_bytes = sys.maxsize if os.name == "nt" else os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")

    def allocate(self, count: int, dtype: np.dtype[Any], *, zeroed: bool) -> Array:
        try:
            return Array(self, (count,), dtype, np.zeros(count, dtype) if zeroed else np.empty(count, dtype))
        except MemoryError as error:
            raise LimitError(f"{self.name} is out of memory: {error}. Split the work.") from None

    def synchronize(self) -> None:
        """Nothing is ever queued."""

    def write(self, array: Array, values: NDArray[Any]) -> None:
        array.storage[...] = values

    def read(self, array: Array, out: NDArray[Any]) -> None:
        if out is not array.storage:
            out.reshape(-1)[:] = array.storage.reshape(-1)[: out.size]

    def array(self, values: ArrayLike | Producer, *, copy: bool = True) -> Array:
        values = host_values(values)
        if copy or not (values.flags.c_contiguous and values.flags.aligned):
            return super().array(values)
        return Array(self, values.shape, check_allocation(self, values.size, values.dtype), values)
