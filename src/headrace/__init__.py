"""Headrace runs program analyses as compute kernels."""

import importlib
from typing import TYPE_CHECKING

from headrace.errors import DeviceError, HeadraceError, InputError, KernelError, LimitError, OutputTooLargeError

if TYPE_CHECKING:
    from headrace.lang import (
        Array,
        Device,
        In,
        Kernel,
        Out,
        atomic_add,
        atomic_and,
        atomic_compare_exchange,
        atomic_exchange,
        atomic_load,
        atomic_max,
        atomic_min,
        atomic_or,
        atomic_xor,
        barrier,
        bitcast,
        device,
        f32,
        floor,
        func,
        global_id,
        group_id,
        i32,
        kernel,
        leading_zeros,
        local_id,
        popcount,
        sqrt,
        struct,
        trailing_zeros,
        u8,
        u32,
        u64,
        workgroup_array,
    )

__all__ = [
    "Array",
    "Device",
    "DeviceError",
    "HeadraceError",
    "In",
    "InputError",
    "Kernel",
    "KernelError",
    "LimitError",
    "Out",
    "OutputTooLargeError",
    "atomic_add",
    "atomic_and",
    "atomic_compare_exchange",
    "atomic_exchange",
    "atomic_load",
    "atomic_max",
    "atomic_min",
    "atomic_or",
    "atomic_xor",
    "barrier",
    "bitcast",
    "device",
    "f32",
    "floor",
    "func",
    "global_id",
    "group_id",
    "i32",
    "kernel",
    "leading_zeros",
    "local_id",
    "popcount",
    "sqrt",
    "struct",
    "trailing_zeros",
    "u8",
    "u32",
    "u64",
    "workgroup_array",
]

_PACKAGES = ("analysis", "c", "graphs", "ir", "ops", "relations", "rust")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports at first use, so that `headrace --help` pays for neither NumPy nor LLVM."""
        if name in _PACKAGES:
            return importlib.import_module(f"headrace.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'headrace' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module("headrace.lang"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__, *_PACKAGES})
