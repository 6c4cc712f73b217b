"""One call of an operation: its device, its checked arguments, its scratch memory and its results."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from headrace import lang as hr
from headrace.backends.device import ELEMENTS as ELEMENT_OF
from headrace.backends.device import check_allocation
from headrace.backends.dlpack import Producer
from headrace.backends.selection import device_for
from headrace.errors import InputError
from headrace.ir.types import Scalar
from headrace.lang.arguments import adopt, identical, overlap
from headrace.lang.generic import NUMBERS, T, kernels
from headrace.lang.kernels import launch
from headrace.ops.arrays import NONE, indices, range_advice
from headrace.ops.conversion import DTYPE_OF, Values, convert

Input = ArrayLike | hr.Array | Producer
Kernels = hr.Kernel | Mapping[Scalar, hr.Kernel]
"""One kernel, or one for each type."""
Built = TypeVar("Built")

ELEMENTS = (*NUMBERS, Scalar.U8)
WIDTHS = (Scalar.U8, Scalar.U32, Scalar.U64)
"""A kernel that only moves values needs just these types, and is given `bits_of` its arrays."""

_kept = threading.local()


def bits_of(array: hr.Array) -> hr.Array:
    return array if array.dtype.kind == "u" else array.view(dtype=f"u{array.dtype.itemsize}")


def for_every_type(by_width: Mapping[Scalar, hr.Kernel]) -> dict[Scalar, hr.Kernel]:
    return {kind: by_width[Scalar(f"u{kind.bits}")] for kind in ELEMENTS}


@hr.kernel(workgroup_size=256)
def fill_words(words: hr.Out[hr.u32], value: hr.u32) -> None:
    """One invocation sets one word."""
    words[hr.global_id()] = value


@hr.kernel(workgroup_size=256)
def _find_bad_index(values: hr.In[hr.u32], limit: hr.u32, first_row: hr.Out[hr.u32]) -> None:
    """One invocation checks one index."""
    if values[hr.global_id()] >= limit:
        hr.atomic_min(first_row, 0, hr.global_id())


@kernels(WIDTHS, workgroup_size=256)
def copy_rows(values: hr.In[T], start: hr.u32, out: hr.Out[T]) -> None:
    """One invocation copies one value."""
    out[hr.global_id()] = values[start + hr.global_id()]


@kernels(NUMBERS, workgroup_size=256)
def _widen(narrow: hr.In[hr.u8], wide: hr.Out[T]) -> None:
    """One invocation converts one byte."""
    wide[hr.global_id()] = T(narrow[hr.global_id()])


class Call:
    """NumPy in gives NumPy out, and resident in gives resident out. In between, everything is an `hr.Array`."""

    def __init__(self, device: hr.DeviceLike, *arguments: object, out: object = None) -> None:
        self._given = [adopt(each) for each in arguments]
        outputs = [adopt(each) for each in (out if isinstance(out, tuple) else [out])]
        self.device = device_for(device, [*self._given, *outputs])
        self._is_resident = any(isinstance(each, hr.Array) for each in self._given)
        self._keeps_scratch = any(isinstance(each, hr.Array) for each in outputs)
        self._scratch_count = 0
        self._destinations: dict[int, Values] = {}

    def input(self, value: object, role: str, types: Sequence[Scalar], *, ndim: int = 1) -> hr.Array:
        """An argument in one of the types. A `bool` array stays one only if `BOOL` is among them."""
        _, (array,) = self.convert([value], [role], types)
        if len(array.shape) != ndim:
            raise InputError(f"{role} has the shape {array.shape}. Give an array of {ndim} dimension(s).")
        return self.stage(array)

    def convert(
        self, values: Sequence[object], roles: Sequence[str], types: Sequence[Scalar]
    ) -> tuple[Scalar, list[Values]]:
        """Arguments that must have one of the types, all the same."""
        kind, arrays = convert(list(map(adopt, values)), roles, types)
        for position, array in enumerate(arrays):
            if array.dtype != DTYPE_OF[kind]:
                arrays[position] = self.scratch(array.size, DTYPE_OF[kind]).view(array.shape)
                self.launch(_widen[kind], array, arrays[position], threads=array.size)
        return kind, arrays

    def stage(self, array: Values) -> hr.Array:
        return array if isinstance(array, hr.Array) else self.device.array(array, copy=False)

    def indices(self, value: object, limit: int, role: str) -> hr.Array:
        """Indices below `limit`, as `uint32`."""
        if not isinstance(array := adopt(value), hr.Array):
            return self.stage(indices(array, limit, role))
        if array.dtype == np.int32:
            # A negative one then reads as a large one, and is refused below.
            array = array.view(dtype=np.uint32)
        array = self.input(array, role, [Scalar.U32])
        if (row := self.first_bad_row(_find_bad_index, array, limit, threads=array.size)) is not None:
            raise InputError(f"{role}, row {row}: the value is out of range. {range_advice(limit)}")
        return array

    def first_bad_row(self, check: hr.Kernel, *arguments: object, threads: int) -> int | None:
        """Runs a kernel whose last parameter is one more word, which it lowers to each row that it finds wrong."""
        self.launch(check, *arguments, word := self.scratch(1, fill=NONE), threads=threads)
        return None if (row := int(self.read(word)[0])) == NONE else row

    def same_length(self, **arrays: hr.Array) -> int:
        if len(lengths := {len(array) for array in arrays.values()}) > 1:
            found = ", ".join(f"`{name}` has {len(array)}" for name, array in arrays.items())
            raise InputError(f"The lengths differ: {found}. Give one of each per element.")
        return lengths.pop()

    def pair(self, out: object) -> tuple[object, object]:
        """The `out` for each of two results."""
        if out is None:
            return None, None
        if not isinstance(out, tuple) or len(out) != 2:
            raise InputError("There are two results. Give `out` a tuple of two arrays.")
        return out

    def output(
        self, shape: int | tuple[int, ...], dtype: DTypeLike, out: object = None, *, in_place: bool = False
    ) -> hr.Array:
        """Room for a result, in `out` if given. A flat `out` may be longer, and then its rest stays untouched."""
        shape = (shape,) if isinstance(shape, int) else shape
        count = math.prod(shape)
        dtype = check_allocation(self.device, count, dtype)
        if out is None:
            return self.device.empty(count, dtype).view(shape)
        target = self._checked_out(out := adopt(out), shape, dtype, in_place)
        staged = self.stage(target)
        array = staged.view(shape)
        self._destinations[id(array)] = out if isinstance(out, np.ndarray) else staged
        self._given.append(target)
        return array

    def _checked_out(self, out: object, shape: tuple[int, ...], dtype: np.dtype[Any], in_place: bool) -> Values:
        if not isinstance(out, np.ndarray | hr.Array) or out.dtype != dtype:
            raise InputError(f"`out` is {getattr(out, 'dtype', type(out).__name__)}. Give an array of {dtype}.")
        if out.shape != shape and not (len(out.shape) == len(shape) == 1 and out.shape > shape):
            raise InputError(f"`out` has the shape {out.shape}, but the result has {shape}. Give room for it.")
        if isinstance(out, np.ndarray) and not out.flags.writeable:
            raise InputError("`out` is read-only. Give a writable array.")
        memory = _memory(out)
        for other in (_memory(each) for each in self._given if isinstance(each, np.ndarray | hr.Array) and each.size):
            if overlap(memory, other) and not (in_place and identical(memory, other)):
                raise InputError("`out` shares memory with another argument. Give a separate array.")
        return out[: shape[0]] if isinstance(out, np.ndarray) and shape else out

    def result(self, array: hr.Array) -> Values:
        """What to return for an array from `output`. If the caller gave `out`, it is the part that was written."""
        destination = self._destinations.get(id(array))
        if destination is None:
            return array if self._is_resident else array.numpy(copy=False)
        if isinstance(destination, hr.Array):
            return destination if destination.shape == array.shape else array
        written = destination if destination.shape == array.shape else destination[: len(array)]
        if not overlap(array.storage, written):
            written[...] = array.numpy(copy=False)
        return written

    def scratch(self, count: int, dtype: DTypeLike = np.uint32, *, fill: int | None = None) -> hr.Array:
        """Memory for this call only; `fill` is for `uint32`. With a resident `out`, later calls use it again."""
        self._scratch_count += 1
        kept: dict[object, hr.Array] = vars(_kept).setdefault("arrays", {}) if self._keeps_scratch else {}
        slot = self._scratch_count, np.dtype(dtype).itemsize, self.device.name
        if slot not in kept or kept[slot].size < count or not self.device.owns(kept[slot]):
            kept[slot] = self.device.empty(count, dtype)
        array = kept[slot].view((count,), dtype)
        if fill is not None:
            self.fill(array, fill)
        return array

    def constant(self, build: Callable[..., Built], *arguments: object) -> Built:
        """`build(device, *arguments)`, such as a table. The latest is kept for calls with equal arguments."""
        kept: dict[object, tuple[object, Built]] = vars(_kept).setdefault("constants", {})
        key = self.device, *arguments
        if build not in kept or kept[build][0] != key:
            kept[build] = key, build(*key)
        return kept[build][1]

    def fill(self, words: hr.Array, value: int) -> None:
        self.launch(fill_words, words, value, threads=words.size)

    def copy(self, values: hr.Array, out: hr.Array, *, start: int = 0) -> None:
        """Fills `out` with the values from `start` on."""
        self.launch(copy_rows, bits_of(values), start, bits_of(out), threads=out.size)

    def read(self, array: hr.Array, count: int = 1) -> NDArray[Any]:
        """The first few values."""
        values = np.empty(count, array.dtype)
        self.device.read(array, values)
        return values

    def last(self, words: hr.Array) -> int:
        self.copy(words, word := self.scratch(1), start=words.size - 1)
        return int(self.read(word)[0])

    def launch(self, kernel: Kernels, *arguments: Any, threads: int, in_place: bool = False) -> None:
        """Given a kernel for each type, it takes the one for the first argument's."""
        if not isinstance(kernel, hr.Kernel):
            kernel = kernel[ELEMENT_OF[arguments[0].dtype]]
        launch(kernel, arguments, {}, threads, self.device, in_place=in_place)


def _memory(array: Values) -> object:
    return array.storage if isinstance(array, hr.Array) else array
