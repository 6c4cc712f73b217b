"""The protocol that every back end implements, and the arrays that live on a device."""

import math
from collections.abc import Sequence
from typing import Any, NoReturn, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from headrace.backends import dlpack
from headrace.errors import InputError, LimitError
from headrace.ir.types import MAX_ELEMENTS, Scalar
from headrace.ir.validation import ValidatedProgram

DTYPES: dict[Scalar, np.dtype[Any]] = {
    Scalar.U8: np.dtype(np.uint8),
    Scalar.U32: np.dtype(np.uint32),
    Scalar.I32: np.dtype(np.int32),
    Scalar.U64: np.dtype(np.uint64),
    Scalar.I64: np.dtype(np.int64),
    Scalar.F32: np.dtype(np.float32),
    Scalar.F64: np.dtype(np.float64),
}
ELEMENTS = {dtype: element for element, dtype in DTYPES.items()} | {np.dtype(np.bool_): Scalar.U8}
_WHOLE_NUMBERS = (int, np.integer)


class Span:
    """Storage that is a range of addresses on a device."""

    __slots__ = ("address", "nbytes", "owner", "writeable")
    is_view = False
    """Whether other spans may cover the same memory."""

    def __init__(self, address: int, nbytes: int, owner: Any = None, *, writeable: bool = True) -> None:
        self.address = address
        self.nbytes = nbytes
        self.owner = owner
        """What keeps the memory allocated."""
        self.writeable = writeable

    def overlaps(self, other: "Span") -> bool:
        return self.address < other.address + other.nbytes and other.address < self.address + self.nbytes


class Array:
    """An array that stays on its device until `numpy()` is called. Kernels see it flat, in C order."""

    __slots__ = ("__weakref__", "device", "dtype", "shape", "size", "storage")

    def __init__(self, device: "Device", shape: tuple[int, ...], dtype: np.dtype[Any], storage: Any) -> None:
        self.device = device
        self.shape = shape
        self.size = math.prod(shape)
        self.dtype = dtype
        self.storage = storage
        """The device's own handle."""

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> NoReturn:
        self.__array__()

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise InputError(f"{self} is resident, and is not copied to the host unasked. Call `.numpy()` on it.")

    def view(self, shape: tuple[int, ...] | None = None, dtype: DTypeLike | None = None) -> "Array":
        """The first elements in another shape, or as another type of the same width, in the same memory."""
        shape, dtype = self.shape if shape is None else shape, self.dtype if dtype is None else np.dtype(dtype)
        viewed = type(self)(self.device, shape, dtype, self.storage)
        if viewed.size > self.size or (shape and min(shape) < 0) or dtype.itemsize != self.dtype.itemsize:
            raise InputError(f"{self} cannot be viewed as {viewed}. Keep within its size and its width.")
        if isinstance(self.storage, np.ndarray):
            viewed.storage = np.ndarray(viewed.shape, viewed.dtype, self.storage)
        return viewed

    def numpy(self, *, copy: bool = True) -> NDArray[Any]:
        """The values on the host. With `copy=False` they may be the device's own memory."""
        if not copy and isinstance(self.storage, np.ndarray):
            return self.storage
        values = np.empty(self.shape, self.dtype)
        self.device.read(self, values)
        return values

    def __dlpack_device__(self) -> tuple[int, int]:
        if isinstance(self.storage, np.ndarray):
            return dlpack.HOST
        return dlpack.Place.WEBGPU if self.device.name == "webgpu" else dlpack.Place.OTHER, 0

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A capsule that shares this memory, unless the consumer asks for a copy or for another device."""
        home = self.__dlpack_device__()
        if (wanted := tuple(dl_device or home)) == home != dlpack.HOST:
            return self._lend(stream, max_version, is_copy=bool(copy))
        if wanted != dlpack.HOST or (wanted != home and copy is False):
            raise BufferError(f"{self} cannot be shared with another device. Copy it with `.numpy()`.")
        if stream not in (None, -1):
            raise BufferError(f"The host has no stream {stream}. Give `stream=None`.")
        is_copy = bool(copy) or wanted != home
        return dlpack.lend(self.numpy(copy=is_copy), max_version, is_copy=is_copy)

    def _lend(self, stream: int | None, max_version: tuple[int, int] | None, *, is_copy: bool) -> Any:
        """A capsule of memory that is not the host's."""
        raise BufferError(f"{self} is in memory that no other library can address. Copy it with `.numpy()`.")

    def __repr__(self) -> str:
        return f"Array(shape={self.shape}, dtype={self.dtype}, device={self.device.name!r})"


Shape = int | tuple[int, ...]
Argument = Array | int
"""A buffer, or the bits of a uniform."""


@runtime_checkable
class Device(Protocol):
    """Holds arrays and runs validated programs. Work takes effect in the order in which it was asked for."""

    @property
    def name(self) -> str: ...

    @property
    def is_gpu(self) -> bool:
        """Whether it wants many short invocations rather than a few long ones."""

    @property
    def max_array_bytes(self) -> int: ...

    def owns(self, array: Array) -> bool:
        """Whether its kernels can use the array."""

    def array(self, values: ArrayLike | dlpack.Producer, *, copy: bool = True) -> Array:
        """Makes values resident. With `copy=False` the result may share their memory."""

    def empty(self, count: Shape, dtype: DTypeLike = np.uint32) -> Array: ...

    def zeros(self, count: Shape, dtype: DTypeLike = np.uint32) -> Array: ...

    def read(self, array: Array, out: NDArray[Any]) -> None:
        """Fills the contiguous `out` from the first elements of the array."""

    def launch(self, program: ValidatedProgram, arguments: Sequence[Argument], threads: int) -> None:
        """Runs one or more invocations, on arguments already checked against the entry's parameters."""


def host_values(values: object) -> NDArray[Any]:
    """What a device is given to hold, as a NumPy array in the same memory where that is possible."""
    return np.asarray(values) if isinstance(values, np.ndarray | Array) else dlpack.on_host(values)


def check_allocation(device: Device, count: int, dtype: DTypeLike) -> np.dtype[Any]:
    """Refuses an array that no kernel on the device could use."""
    checked = np.dtype(dtype)
    if checked not in ELEMENTS:
        raise InputError(f"A device cannot hold {checked}. Convert it to one of {', '.join(map(str, ELEMENTS))}.")
    if not isinstance(count, _WHOLE_NUMBERS) or count < 0:
        raise InputError(f"An array cannot have {count} elements. Give a whole number, 0 or more.")
    if count > (limit := min(MAX_ELEMENTS, device.max_array_bytes // checked.itemsize)):
        raise LimitError(
            f"{count:,} {checked} values are past the limit of {limit:,} on {device.name}. Split the work."
        )
    return checked
