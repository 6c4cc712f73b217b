"""Shares GPU memory in both directions, through DLPack and version 3 of `__cuda_array_interface__`."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from headrace.backends import dlpack
from headrace.backends.cuda.libraries import STREAM, Driver, InvalidValueError
from headrace.backends.device import Array, Span
from headrace.errors import InputError

if TYPE_CHECKING:
    from headrace.backends.cuda.device import CudaDevice

_NO_WAIT = -1
"""DLPack's stream for a consumer that does its own waiting."""


class CudaArray(Array):
    __slots__ = ()

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        span = self.storage
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (span.address, not span.writeable),
            "strides": None,
            "stream": (isinstance(span, Borrowed) and span.stream()) or STREAM,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.Place.CUDA, cast("CudaDevice", self.device).ordinal

    def _lend(self, stream: int | None, max_version: tuple[int, int] | None, *, is_copy: bool) -> Any:
        if stream is not None and stream != _NO_WAIT and stream < STREAM:
            raise BufferError(f"DLPack has no CUDA stream {stream}. Give 1 for the legacy default stream.")
        device = cast("CudaDevice", self.device)
        array = device.array(self, copy=is_copy)
        if stream != _NO_WAIT:
            device.make_ready(array, stream or STREAM)
        return dlpack.lend_from_cuda(array, device.ordinal, max_version, is_copy=is_copy)


class _DLPackArray:
    """A producer's memory, once it has ordered its work before ours. It does not say where its later work goes."""

    def __init__(self, producer: object) -> None:
        self._capsule, self.__cuda_array_interface__ = dlpack.borrow(producer, stream=STREAM)


def _with_interface(foreign: Any) -> Any:
    """A stream that the array names orders work both before and after ours, so it is preferred to DLPack."""
    try:
        if not hasattr(foreign, "__dlpack__") or getattr(foreign, "__cuda_array_interface__", {}).get("stream"):
            return foreign
        return _DLPackArray(foreign)
    except dlpack.REFUSALS as error:
        raise dlpack.refusal(foreign, error) from error


class Borrowed(Span):
    """The memory of another library's array, which it keeps alive."""

    __slots__ = ("dtype", "kind", "shape")
    is_view = True

    def __init__(self, foreign: object) -> None:
        self.kind, owner = type(foreign).__name__, _with_interface(foreign)
        interface = owner.__cuda_array_interface__
        self.shape: tuple[int, ...] = tuple(interface["shape"])
        self.dtype: np.dtype[Any] = np.dtype(interface["typestr"])
        address, is_read_only = interface["data"]
        nbytes = math.prod(self.shape) * self.dtype.itemsize
        super().__init__(address if nbytes else 0, nbytes, owner, writeable=not is_read_only)
        if fault := self._fault(interface):
            raise InputError(f"A {self.kind} on the GPU {fault}. Pass a plain, contiguous copy.")

    def _fault(self, interface: Mapping[str, Any]) -> str | None:
        if interface.get("mask") is not None:
            return "has a mask"
        if interface.get("stream") == 0:
            return "names stream 0, which is ambiguous"
        if not self.nbytes:
            return None
        if self.address % self.dtype.alignment:
            return "is not aligned"
        for axis, stride in enumerate(interface.get("strides") or ()):
            if self.shape[axis] > 1 and stride != math.prod(self.shape[axis + 1 :]) * self.dtype.itemsize:
                return "is not in C order without gaps"
        return None

    def stream(self) -> int | None:
        """Where the owner may have work queued. It is asked each time, since an earlier answer may be destroyed."""
        stream: int | None = self.owner.__cuda_array_interface__.get("stream")
        return stream

    def ordinal(self, driver: Driver) -> int | None:
        """The GPU that holds it. An empty array is on none."""
        if not self.nbytes:
            return None
        driver.check_process()
        attribute = driver.module.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        try:
            return int(driver.cuPointerGetAttribute(attribute, self.address))
        except InvalidValueError as error:
            raise InputError(f"The driver does not know the memory of a {self.kind}. Pass a live GPU array.") from error
