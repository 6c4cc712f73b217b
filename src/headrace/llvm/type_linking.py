"""Joins the source types of a program's modules, and lines their evidence up with the linked program."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.llvm.bitcode.evidence import read_typing
from headrace.llvm.code import Code
from headrace.llvm.source_types import VOID, Evidence, Members, SourceTypes, Typing
from headrace.ops.arrays import NONE, Words, starts_of


def source_typing(code: Code) -> Typing:
    modules = list(map(read_typing, code.modules))
    type_starts = starts_of([len(each.types.kind) for each in modules], "types")
    name_starts = starts_of([len(each.names) for each in modules], "names")
    layout_starts = starts_of([len(each.layouts) for each in modules])
    unit_starts = starts_of([each.unit_count for each in modules])

    def joined(column: Callable[[Typing], NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate(list(map(column, modules)))

    def moved(column: Callable[[Typing], Words], starts: Words, nothing: int = NONE) -> Words:
        """Each module's indices move up by its own start."""
        parts = zip(map(column, modules), starts, strict=False)
        return np.concatenate([np.where(part == nothing, part, part + start) for part, start in parts])

    def types(column: Callable[[Typing], Words]) -> Words:
        return moved(column, type_starts, VOID)

    kept = code.is_kept
    return Typing(
        SourceTypes(
            kind=joined(lambda each: each.types.kind),
            name=moved(lambda each: each.types.name, name_starts),
            size=joined(lambda each: each.types.size),
            target=types(lambda each: each.types.target),
        ),
        Members(
            owner=types(lambda each: each.members.owner),
            name=moved(lambda each: each.members.name, name_starts),
            type=types(lambda each: each.members.type),
            bit_offset=joined(lambda each: each.members.bit_offset),
            bit_width=joined(lambda each: each.members.bit_width),
        ),
        [name for each in modules for name in each.names],
        [
            layout._replace(module_types=range(start, start + len(layout.module_types)))
            for each, start in zip(modules, type_starts.tolist(), strict=False)
            for layout in each.layouts
        ],
        Evidence(
            declared=types(lambda each: each.evidence.declared)[kept],
            held=types(lambda each: each.evidence.held)[kept],
            layout=moved(lambda each: each.evidence.layout, layout_starts)[kept],
            index_count=joined(lambda each: each.evidence.index_count)[kept],
            unit=moved(lambda each: each.evidence.unit, unit_starts)[kept],
        ),
        np.stack([moved(lambda each: each.casts[0], unit_starts), types(lambda each: each.casts[1])]),
        int(unit_starts[-1]),
        modules[0].is_big_endian,
    )
