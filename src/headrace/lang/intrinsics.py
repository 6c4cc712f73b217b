"""The functions that are built into the kernel language. The front end knows them by identity."""

from typing import NoReturn, TypeVar

from headrace.errors import InputError
from headrace.lang.types import Out

T = TypeVar("T")


def _only_in_kernels() -> NoReturn:
    raise InputError("This function has a meaning only in a kernel. Call it from an `@hr.kernel` or `@hr.func`.")


def global_id() -> int:
    """The invocation's number in the launch."""
    _only_in_kernels()


def local_id() -> int:
    """The invocation's number in its workgroup."""
    _only_in_kernels()


def group_id() -> int:
    """The workgroup's number in the launch."""
    _only_in_kernels()


def barrier() -> None:
    """Waits for the whole workgroup, whose earlier writes are then visible within it."""
    _only_in_kernels()


def workgroup_array(element: type[T], length: int) -> Out[T]:
    """Zeroed memory that a workgroup shares. Assign it to a name at the top level of a kernel."""
    _only_in_kernels()


def popcount(value: int) -> int:
    """The number of set bits."""
    _only_in_kernels()


def leading_zeros(value: int) -> int:
    """The number of clear bits above the highest set one; the width, for zero."""
    _only_in_kernels()


def trailing_zeros(value: int) -> int:
    """The number of clear bits below the lowest set one; the width, for zero."""
    _only_in_kernels()


def floor(value: float) -> float:
    """The largest whole `f32` that is not above the value."""
    _only_in_kernels()


def sqrt(value: float) -> float:
    """The square root; NaN below zero."""
    _only_in_kernels()


def bitcast(target: type[T], value: float) -> T:
    """The bits of one 32-bit type read as another."""
    _only_in_kernels()


def atomic_load(buffer: Out[int], index: int) -> int:
    """Reads an element that other invocations may be updating with atomics."""
    _only_in_kernels()


def atomic_add(buffer: Out[int], index: int, value: int) -> int:
    """Adds to an element. Like every atomic it is relaxed, and gives the old value."""
    _only_in_kernels()


def atomic_min(buffer: Out[int], index: int, value: int) -> int:
    """Lowers an element to at most `value`."""
    _only_in_kernels()


def atomic_max(buffer: Out[int], index: int, value: int) -> int:
    """Raises an element to at least `value`."""
    _only_in_kernels()


def atomic_and(buffer: Out[int], index: int, value: int) -> int:
    """Keeps only these bits of an element."""
    _only_in_kernels()


def atomic_or(buffer: Out[int], index: int, value: int) -> int:
    """Sets these bits of an element."""
    _only_in_kernels()


def atomic_xor(buffer: Out[int], index: int, value: int) -> int:
    """Flips these bits of an element."""
    _only_in_kernels()


def atomic_exchange(buffer: Out[int], index: int, value: int) -> int:
    """Replaces an element."""
    _only_in_kernels()


def atomic_compare_exchange(buffer: Out[int], index: int, expected: int, value: int) -> int:
    """Replaces an element if it equals `expected`. It never fails spuriously."""
    _only_in_kernels()
