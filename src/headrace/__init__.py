"""Headrace runs program analyses as compute kernels."""

from typing import TYPE_CHECKING

from headrace.errors import DeviceError, HeadraceError, InputError, KernelError, LimitError, OutputTooLargeError

if TYPE_CHECKING:
    from headrace.ir.nodes import Program
    from headrace.lang import *  # noqa: F403
    from headrace.projects import load

# ruff: noqa: F405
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
    "ceil",
    "cos",
    "device",
    "exp",
    "f32",
    "f64",
    "floor",
    "fma",
    "func",
    "global_id",
    "group_id",
    "i32",
    "i64",
    "kernel",
    "leading_zeros",
    "load",
    "local_array",
    "local_id",
    "log",
    "popcount",
    "pow",
    "power",
    "profile",
    "sin",
    "sqrt",
    "struct",
    "subgroup_ballot",
    "subgroup_max",
    "subgroup_min",
    "subgroup_shuffle",
    "subgroup_sum",
    "trailing_zeros",
    "u8",
    "u32",
    "u64",
    "workgroup_array",
]

_PACKAGES = ("analysis", "c", "graphs", "ir", "ops", "relations", "rust")


def _link_ops(program: "Program") -> "Program":
    from headrace.ops.linking import link

    return link(program)


def _import(name: str) -> object:
    """Imports at first use, so that `headrace --help` pays for neither NumPy nor LLVM."""
    match name:
        case "analysis":
            import headrace.analysis
        case "c":
            import headrace.c
        case "graphs":
            import headrace.graphs
        case "ir":
            import headrace.ir
        case "ops":
            import headrace.ops
        case "relations":
            import headrace.relations
        case "rust":
            import headrace.rust
        case "load":
            import headrace.projects

            globals()[name] = headrace.projects.load
        case _ if name in __all__:
            import headrace.lang.kernels

            # The ops are written in the language, so only this package, which is above both, can connect them.
            headrace.lang.kernels.set_linker(_link_ops)
            globals()[name] = getattr(headrace.lang, name)
        case _:
            raise AttributeError(f"module 'headrace' has no attribute {name!r}")
    return globals()[name]


if not TYPE_CHECKING:
    __getattr__ = _import

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__, *_PACKAGES})
