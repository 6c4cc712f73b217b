"""Version 3 of `__cuda_array_interface__`, in both directions."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from headrace.backends.cuda.libraries import STREAM, Driver, InvalidValueError
from headrace.backends.device import Array, Span
from headrace.errors import InputError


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
            "stream": span.stream() if isinstance(span, Borrowed) else STREAM,
        }


class Borrowed(Span):
    """The memory of another library's array, which it keeps alive."""

    __slots__ = ("dtype", "shape")
    is_view = True

    def __init__(self, owner: Any) -> None:
        interface = owner.__cuda_array_interface__
        self.shape: tuple[int, ...] = tuple(interface["shape"])
        self.dtype: np.dtype[Any] = np.dtype(interface["typestr"])
        address, is_read_only = interface["data"]
        nbytes = math.prod(self.shape) * self.dtype.itemsize
        super().__init__(address if nbytes else 0, nbytes, owner, writeable=not is_read_only)
        if fault := self._fault(interface):
            raise InputError(f"A {type(owner).__name__} on the GPU {fault}. Pass a plain, contiguous copy.")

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
            name = type(self.owner).__name__
            raise InputError(f"The driver does not know the memory of a {name}. Pass a live GPU array.") from error
