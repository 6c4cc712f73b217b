"""The units of a file that its build compiles more than once."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from headrace.llvm.bitcode import Unit


def distinct_copies(units: Sequence[Unit]) -> tuple[list[Unit], list[str]]:
    """Units that can be linked together, and the names of those whose copies disagree about a symbol.

    Copies that define one symbol belong to different programs. The first serves the other units, and a later one stays
    only if it has more to offer.
    """
    kept, disputed = [], []
    earlier: dict[str, list[Unit]] = defaultdict(list)
    for unit in units:
        copies = earlier[unit.name]
        if any(_is_same_code(unit, each) for each in copies):
            continue
        clashes = {name for each in copies for name in unit.insists_on & each.insists_on}
        copies.append(unit)
        if not clashes:
            kept.append(unit)
            continue
        disputed.append(unit.name)
        if clashes != unit.insists_on:
            kept.append(unit.hiding(clashes))
    return kept, list(dict.fromkeys(disputed))


def _is_same_code(first: Unit, second: Unit) -> bool:
    """The bitcode of a static and a shared library differs, though only in how it is to be linked."""
    ours, theirs = first.code.values, second.code.values
    return (
        [each.name for each in first.symbols] == [each.name for each in second.symbols]
        and first.code.texts == second.code.texts
        and np.array_equal(ours.op, theirs.op)
        and np.array_equal(ours.opcode, theirs.opcode)
        and np.array_equal(ours.number, theirs.number)
        and np.array_equal(ours.operands.values, theirs.operands.values)
        and np.array_equal(first.code.initializers.value, second.code.initializers.value)
    )
