"""The axes of a launch, and of the arrays that its kernel indexes by axis."""

import math
from collections.abc import Sequence

import numpy as np

from headrace.errors import InputError, LimitError
from headrace.ir.types import MAX_ELEMENTS
from headrace.ir.validation import ValidatedProgram
from headrace.lang.arguments import Checked

Threads = int | tuple[int, ...]


def count_threads(program: ValidatedProgram, threads: Threads) -> tuple[int, list[int]]:
    """How many invocations the device runs, and the extents of a launch of several axes, which it takes as uniforms."""
    unit = program.workgroup_size if program.has_barrier else 1
    if type(threads) is int and 0 <= threads <= MAX_ELEMENTS and not (program.additions or threads % unit):
        return threads, []
    name, extents = program.signature.name, _extents(threads)
    shape = program.additions.workgroup_shape if program.additions else (program.workgroup_size,)
    if len(extents) != len(shape):
        if len(shape) == 1:
            cure = "Give one number, or take each axis in the kernel: `hr.global_id(0)`, `hr.global_id(1)`."
            raise InputError(f"`{name}` runs over one axis, but `threads` is {threads}. {cure}")
        raise InputError(f"`{name}` runs over {len(shape)} axes, but `threads` is {threads}. Give a number for each.")
    whole = [-(-extent // size) * size for extent, size in zip(extents, shape, strict=True)]
    count = extents[0] if len(shape) == 1 else math.prod(whole)
    if max(count, *extents) > MAX_ELEMENTS:
        raise LimitError(
            f"A launch has at most {MAX_ELEMENTS:,} threads, not {max(count, *extents):,}. Split the work."
        )
    if program.has_barrier and whole != extents:
        meeting = "subgroup operation" if program.has_subgroups else "barrier"
        raise InputError(
            f"`{name}` has a {meeting}, so it runs whole workgroups, but `threads` is {threads}. "
            f"Round it up to a multiple of {shape if len(shape) > 1 else shape[0]}."
        )
    return count, extents if len(shape) > 1 else []


def _extents(threads: Threads) -> list[int]:
    extents: list[int] = list(threads) if isinstance(threads, tuple | list) else [threads]
    if any(isinstance(each, bool) or not isinstance(each, int | np.integer) or each < 0 for each in extents):
        raise InputError(f"`threads` is {threads!r}. Give a whole number, 0 or more, or a tuple of them.")
    return list(map(int, extents))


def coordinates(invocation: int, shape: Sequence[int], threads: Threads) -> tuple[int, ...]:
    """The `global_id` along each axis, from the device's number for an invocation."""
    group, local = divmod(invocation, math.prod(shape))
    groups = np.unravel_index(
        group, [-(-extent // size) for extent, size in zip(_extents(threads), shape, strict=True)]
    )
    parts = zip(groups, shape, np.unravel_index(local, shape), strict=True)
    return tuple(int(number * size + offset) for number, size, offset in parts)


def extents_of_arrays(program: ValidatedProgram, arguments: Sequence[Checked]) -> list[int]:
    extents: list[int] = []
    for position, rank, is_exact in program.additions.arrays if program.additions else ():
        shape = np.shape(0) if isinstance(array := arguments[position], int) else array.shape
        if len(shape) < rank or (is_exact and len(shape) > rank):
            name = list(program.signature.parameters)[position]
            raise InputError(
                f"`{program.signature.name}` uses {rank} axes of `{name}`, whose shape is {shape}. "
                "Reshape the array, with `.view(shape)` if it is resident, or change the kernel's indices."
            )
        # Only an empty array can have an extent that no index reaches.
        extents += (min(extent, MAX_ELEMENTS) for extent in shape[:rank])
    return extents
