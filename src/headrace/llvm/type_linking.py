"""Joins the source types of a program's modules, and lines their evidence up with the linked program."""

import numpy as np

from headrace.llvm.bitcode.evidence import read_typing
from headrace.llvm.code import Code
from headrace.llvm.columns import filtered, shift_by, stacked
from headrace.llvm.source_types import VOID, Typing


def source_typing(code: Code) -> Typing:
    modules = list(map(read_typing, code.modules))
    types = shift_by((len(each.types.kind) for each in modules), "types", VOID)
    names = shift_by((len(each.names) for each in modules), "names")
    layouts, units = shift_by(len(each.layouts) for each in modules), shift_by(each.unit_count for each in modules)
    evidence = stacked([each.evidence for each in modules], declared=types, held=types, layout=layouts, unit=units)
    return stacked(
        modules,
        types=stacked([each.types for each in modules], name=names, target=types),
        members=stacked([each.members for each in modules], owner=types, name=names, type=types),
        layouts=[
            layout._replace(module_types=range(start, start + len(layout.module_types)))
            for each, start in zip(modules, types.starts.tolist(), strict=False)
            for layout in each.layouts
        ],
        evidence=filtered(evidence, np.flatnonzero(code.is_kept)),
        casts=stacked([each.casts for each in modules], unit=units, struct=types),
        unit_count=int(units.starts[-1]),
        is_big_endian=modules[0].is_big_endian,
    )
