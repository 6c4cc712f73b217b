"""DLPack capsules, in both directions.

No deleter is written or called in Python, where it could run after the interpreter has gone. A capsule that comes in is
kept unconsumed, so its own destructor frees the tensor. One that goes out is made by NumPy, and then relabelled.
"""

import ctypes
from enum import IntEnum
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from headrace.errors import InputError


class Place(IntEnum):
    """DLPack's device types."""

    CPU = 1
    CUDA = 2
    CUDA_PINNED = 3
    OTHER = 12
    CUDA_MANAGED = 13
    WEBGPU = 15


HOST = Place.CPU, 0
_ON_CUDA = Place.CUDA, Place.CUDA_MANAGED
REFUSALS = BufferError, RuntimeError, TypeError, ValueError
"""The protocol asks for the first of these, but libraries raise them all."""

_ON_HOST = Place.CPU, Place.CUDA_PINNED
_VERSION = 1, 0
_READ_ONLY, _IS_COPIED = 1, 2
_DTYPES = {
    (code, 8 * size): np.dtype(f"{kind}{size}")
    for code, kind, sizes in [(0, "i", (1, 2, 4, 8)), (1, "u", (1, 2, 4, 8)), (2, "f", (2, 4, 8)), (6, "b", (1,))]
    for size in sizes
}

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Producer(Protocol):
    """An array of any library that has DLPack."""

    def __dlpack__(self) -> Any: ...

    def __dlpack_device__(self) -> tuple[int, int]: ...


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


def _contents(capsule: object) -> tuple[_Tensor, _Versioned | None]:
    """Views of what the capsule holds. Before version 1 there was no header."""
    name = _name_of(capsule)
    if name == b"dltensor":
        return _Tensor.from_address(_pointer_in(capsule, name)), None
    header = _Versioned.from_address(_pointer_in(capsule, b"dltensor_versioned"))
    if header.major != _VERSION[0]:
        raise BufferError(f"it uses DLPack {header.major}, where {_VERSION[0]} was asked for")
    return header.tensor, header


def refusal(producer: object, cause: Exception) -> InputError:
    return InputError(
        f"A {type(producer).__name__} cannot share its memory: {str(cause).rstrip('.')}. "
        "Pass a plain array of numbers, on the host or a CUDA GPU."
    )


def is_on_cuda(values: Any) -> bool:
    """Whether it offers memory on a CUDA GPU, through DLPack or `__cuda_array_interface__`."""
    if not hasattr(values, "__dlpack_device__"):
        return hasattr(values, "__cuda_array_interface__")
    try:
        return values.__dlpack_device__()[0] in _ON_CUDA
    except REFUSALS:
        return False


def borrow(producer: Any, **stream: int) -> tuple[object, dict[str, Any]]:
    """What keeps the producer's memory alive, and that memory in the terms of NumPy's array interface."""
    try:
        capsule = producer.__dlpack__(max_version=_VERSION, copy=False, **stream)
    except TypeError:
        capsule = producer.__dlpack__(**stream)
    tensor, header = _contents(capsule)
    if tensor.device_type not in (_ON_CUDA if stream else _ON_HOST):
        raise BufferError(f"its capsule has DLPack's device type {tensor.device_type}")
    if tensor.lanes != 1 or (dtype := _DTYPES.get((tensor.code, tensor.bits))) is None:
        raise BufferError(f"no kernel takes its elements, of DLPack's type {tensor.code} and {tensor.bits} bits")
    strides = tuple(dtype.itemsize * each for each in tensor.strides[: tensor.ndim]) if tensor.strides else None
    # What is written to a copy would be lost.
    is_read_only = bool(header and header.flags & (_READ_ONLY | _IS_COPIED))
    return capsule, {
        "version": 3,
        "shape": tuple(tensor.shape[: tensor.ndim]),
        "typestr": dtype.str,
        "data": ((tensor.data or 0) + tensor.byte_offset, is_read_only),
        "strides": strides,
    }


def on_host(values: Any) -> NDArray[Any]:
    """As `np.asarray`, but in the memory of a DLPack producer. `np.from_dlpack` would make an older one read-only."""
    if not hasattr(values, "__dlpack_device__"):
        return np.asarray(values)
    try:
        if (place := values.__dlpack_device__()[0]) not in _ON_HOST:
            raise BufferError(f"it is on {'a GPU' if place in _ON_CUDA else f'a device of type {place}'}, not the host")
        return _over(*borrow(values))
    except REFUSALS as error:
        if (converted := _converted(values)) is None:
            raise refusal(values, error) from error
        return converted


def _converted(values: object) -> NDArray[Any] | None:
    """A library may convert what it cannot share, such as packed bits. That serves only as an input."""
    try:
        array = np.asarray(values).view()
    except REFUSALS:
        return None
    array.flags.writeable = False
    return array if array.dtype.kind in "biuf" else None


def _over(owner: object, interface: dict[str, Any]) -> NDArray[Any]:
    if 0 in interface["shape"]:
        # Its address may be null, which NumPy does not take for an address.
        return np.empty(interface["shape"], interface["typestr"])
    return np.asarray(SimpleNamespace(owner=owner, __array_interface__=interface))


def lend(values: NDArray[Any], max_version: tuple[int, int] | None, *, is_copy: bool) -> Any:
    """A capsule of host memory."""
    # NumPy before 2.1 takes no version, and its `TypeError` tells the consumer to ask again without one.
    capsule = values.__dlpack__(max_version=max_version) if max_version else values.__dlpack__()
    if is_copy and (header := _contents(capsule)[1]):
        header.flags |= _IS_COPIED
    return capsule


def lend_from_cuda(array: Any, ordinal: int, max_version: tuple[int, int] | None, *, is_copy: bool) -> Any:
    """A capsule of an array with a `__cuda_array_interface__`. NumPy passes the address on, and never reads it."""
    interface = array.__cuda_array_interface__
    capsule = lend(_over(array, interface), max_version, is_copy=is_copy)
    tensor, _ = _contents(capsule)
    tensor.data, tensor.device_type, tensor.device_id = interface["data"][0], Place.CUDA, ordinal
    return capsule
