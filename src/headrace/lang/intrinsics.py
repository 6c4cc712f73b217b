"""The functions that are built into the kernel language. The front end knows them by identity."""

from typing import NoReturn, TypeVar

from headrace.errors import InputError
from headrace.lang.types import Out

T = TypeVar("T")


def _only_in_kernels() -> NoReturn:
    raise InputError("This function has a meaning only in a kernel. Call it from an `@hr.kernel` or `@hr.func`.")


def global_id(axis: int | None = None) -> int:
    """The invocation's number in the launch, or along one of its axes."""
    _only_in_kernels()


def local_id(axis: int | None = None) -> int:
    """The invocation's number in its workgroup, or along one of its axes."""
    _only_in_kernels()


def group_id(axis: int | None = None) -> int:
    """The workgroup's number in the launch, or along one of its axes."""
    _only_in_kernels()


def barrier() -> None:
    """Waits for the whole workgroup, whose earlier writes are then visible within it."""
    _only_in_kernels()


def workgroup_array(element: type[T], length: int | tuple[int, ...]) -> Out[T]:
    """Zeroed memory that a workgroup shares. Assign it to a name at the top level of a kernel."""
    _only_in_kernels()


def local_array(element: type[T], length: int | tuple[int, ...]) -> Out[T]:
    """Zeroed memory of one invocation's own. Assign it to a name at the top level of a kernel or a func."""
    _only_in_kernels()


def subgroup_ballot(vote: bool) -> int:
    """A `u32` whose bit `n` is the vote of lane `n`. A subgroup is 32 lanes, and one's own is `local_id() % 32`."""
    _only_in_kernels()


def subgroup_shuffle(value: T, lane: int) -> T:
    """The value of that lane, modulo 32."""
    _only_in_kernels()


def subgroup_sum(value: T) -> T:
    """The sum of the subgroup's values, added in the same order on every device."""
    _only_in_kernels()


def subgroup_min(value: T) -> T:
    """The least of the subgroup's values."""
    _only_in_kernels()


def subgroup_max(value: T) -> T:
    """The greatest of the subgroup's values."""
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
    """The largest whole float that is not above the value."""
    _only_in_kernels()


def sqrt(value: float) -> float:
    """The square root; NaN below zero."""
    _only_in_kernels()


def ceil(value: float) -> float:
    """The least whole float that is not below the value."""
    _only_in_kernels()


def exp(value: float) -> float:
    """The exponential."""
    _only_in_kernels()


def log(value: float) -> float:
    """The natural logarithm; NaN below zero."""
    _only_in_kernels()


def sin(value: float) -> float:
    """The sine of an angle in radians."""
    _only_in_kernels()


def cos(value: float) -> float:
    """The cosine of an angle in radians."""
    _only_in_kernels()


def power(base: float, exponent: float) -> float:
    """`base ** exponent`; NaN for a negative base, unless the exponent is whole."""
    _only_in_kernels()


pow = power
"""NumPy has both names."""


def fma(left: float, right: float, addend: float) -> float:
    """`left * right + addend`, rounded once."""
    _only_in_kernels()


def bitcast(target: type[T], value: float) -> T:
    """The bits of a number read as another type of its width."""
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
