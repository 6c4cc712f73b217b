"""Joins the source types of a program's modules. Each compile unit has its own copy of a type, and those become one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from headrace.llvm.columns import filtered, interned, shift_by, stacked
from headrace.llvm.source_types import DEEPEST_TYPE, VOID, Members, SourceTypes, TypeKind, Typing
from headrace.ops.arrays import Integers, Mask, Words, where
from headrace.ops.relations import distinct, number_rows

Hashes = NDArray[np.uint64]


def link_typings(modules: Sequence[Typing]) -> Typing:
    """The evidence is that of all modules' rows, one after another."""
    types = shift_by((len(each.types.kind) for each in modules), "types", VOID)
    units = shift_by(len(each.languages) for each in modules)
    names, name = interned([each.names for each in modules] * 2, _name_columns(modules))
    layouts, layout = interned([each.layouts for each in modules], [each.evidence.layout for each in modules])
    type_names, member_names = np.split(name, [types.starts[-1]])
    joined = Typing(
        stacked([each.types for each in modules], name=type_names, target=types),
        stacked([each.members for each in modules], owner=types, name=member_names, type=types),
        names,
        layouts,
        stacked([each.evidence for each in modules], declared=types, held=types, layout=layout, unit=units),
        stacked([each.casts for each in modules], unit=units, struct=types),
        [language for each in modules for language in each.languages],
        modules[0].is_big_endian,
    )
    return _merged(joined, _hashes(joined.types, joined.members))


def _name_columns(modules: Sequence[Typing]) -> list[Words]:
    return [each.types.name for each in modules] + [each.members.name for each in modules]


def _hashes(types: SourceTypes, members: Members) -> Hashes:
    """Equal for equal types.

    A struct's hash leaves out what its pointers point to. That breaks every cycle, and one unit may know a struct that
    another only points to.
    """
    is_struct = (types.kind == TypeKind.STRUCT) | (types.kind == TypeKind.UNION)
    own = _mixed(types.kind, types.size, types.name * is_struct, types.is_reference.view(np.uint8), types.identity)
    hashes = _refined(types, members, own, types.kind != TypeKind.POINTER)

    # An incomplete struct is the complete one of its name, or of its name and scope, if there is only one.
    complete = where(is_struct & (types.size != 0))
    complete = complete[_first_of_each(hashes[complete])[0]]
    scoped = number_rows(np.stack([types.name, types.identity.astype(np.uint32)]))[0]
    for name in types.name, scoped:
        meaning = np.zeros(int(name.max(where=is_struct, initial=0)) + 1, np.uint32)
        meaning[name[complete]] = complete
        meaning[np.bincount(name[complete], minlength=len(meaning)) != 1] = VOID
        incomplete = where(is_struct & (types.size == 0))
        incomplete = incomplete[meaning[name[incomplete]] != VOID]
        hashes[incomplete] = hashes[meaning[name[incomplete]]]
    return _refined(types, members, np.where(is_struct, hashes, own), ~is_struct)


def _refined(types: SourceTypes, members: Members, own: Hashes, is_open: Mask) -> Hashes:
    """Mixes the hashes of its target and members into that of each open type, through all levels."""
    members = filtered(members, np.flatnonzero(is_open[members.owner]))
    places, hashes = _mixed(members.name, members.bit_offset, members.bit_width), own
    # A struct's name already says what its arguments are.
    has_target = is_open & (types.target != VOID) & ~np.isin(types.kind, (TypeKind.STRUCT, TypeKind.UNION))
    for _ in range(DEEPEST_TYPE):
        parts = np.zeros_like(own)
        np.add.at(parts, members.owner, _mixed(places, hashes[members.type]))
        before, hashes = hashes, np.where(has_target, _mixed(own, hashes[types.target]), own)
        hashes += parts
        if np.array_equal(before, hashes):
            break
    return hashes


def _mixed(*columns: Integers) -> Hashes:
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed = (mixed + column.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed


def _first_of_each(hashes: Hashes, ranks: Integers | None = None) -> tuple[Words, Words]:
    """For each distinct hash in the order of rows, its first row of the least rank. Also each row's place there."""
    order = np.argsort(hashes, kind="stable") if ranks is None else np.lexsort([ranks, hashes])
    is_first = np.diff(hashes[order], prepend=~hashes[order[:1]]) != 0
    first, chosen = order[is_first], np.empty(len(order), np.intp)
    chosen[order] = first[np.cumsum(is_first) - 1]
    first.sort()
    return first.astype(np.uint32), np.searchsorted(first, chosen).astype(np.uint32)


def _merged(typing: Typing, hashes: Hashes) -> Typing:
    types, members, evidence = typing.types, typing.members, typing.evidence
    kept, new = _first_of_each(hashes, (types.size == 0).astype(np.uint8))
    rows = np.flatnonzero(kept[new[members.owner]] == members.owner)
    return replace(
        typing,
        types=filtered(types, kept, target=new[types.target[kept]]),
        members=filtered(members, rows, owner=new[members.owner[rows]], type=new[members.type[rows]]),
        evidence=replace(evidence, declared=new[evidence.declared], held=new[evidence.held]),
        casts=type(typing.casts)(*distinct(np.stack([typing.casts.unit, new[typing.casts.struct]]))),
    )
