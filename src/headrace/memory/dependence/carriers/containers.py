"""Tells containers from records, and so what a pointer to each type can carry.

A *container* is a struct with one way to text: a string with its length, a builder, a list. A pointer to it can stand
for all of that text and mix nothing up. Any other struct is a *record*, whose members are places of their own.
"""

from collections import defaultdict
from enum import IntFlag
from functools import cache

import numpy as np

from headrace.graphs.components import components_of
from headrace.llvm.code import EVERY, OPEN_ENDED, GlobalFlag, Kind, Op
from headrace.llvm.opcodes import Cast
from headrace.llvm.source_types import VOID, TypeKind
from headrace.llvm.type_model import Member
from headrace.llvm.uses import Uses
from headrace.memory.pointers.lowering import Lowered
from headrace.memory.pointers.value_flow import distances
from headrace.ops.arrays import NONE, Words, lookup, where
from headrace.ops.relations import distinct, group, number_rows


class Cargo(IntFlag):
    """What a pointer leads to. A `void *` may lead to both, and a pointer to a record has neither."""

    TEXT = 1
    """Or numbers."""
    POINTERS = 2
    """And text behind those."""


NOTHING, BOTH = Cargo(0), Cargo.TEXT | Cargo.POINTERS
_UNTYPED = 1 << 16
"""The length of a way through a `void *`. Beside a string, such a member is for something else."""
_MOST_OFFSETS = 4096
"""Nested structs can double them at each level."""


def members_at(uses: Uses, lowered: Lowered, addresses: Words) -> Words:
    """The struct and the offset of the member that each address selects. The struct is `NONE` if it selects none."""
    values, members = uses.values, np.full((2, len(addresses)), NONE, np.uint32)
    is_member = (values.op[addresses] == Op.ADDRESS) & (uses.code.typing.evidence.index_count[addresses] > 1)
    is_array = np.array([each.is_array for each in uses.code.typing.layouts], np.bool_)
    is_member &= ~lookup(is_array, uses.code.typing.evidence.layout[addresses], False)
    rows = addresses[is_member]
    members[0, is_member], members[1, is_member] = lowered.addressing.struct[values.address(rows)], values.offset(rows)
    return members


class Containers:
    def __init__(self, uses: Uses, lowered: Lowered, root: Words) -> None:
        """`root` has for each value the one that its function computes it from."""
        self._model, values, conversions = lowered.layouts.model, uses.values, lowered.addressing.conversions
        model, types, members = self._model, uses.code.typing.types, uses.code.typing.members
        is_variable = (values.op == Op.LOCAL) | values.has_flag(EVERY, GlobalFlag.DEFINED)
        held = np.append(conversions.pointee[is_variable], list(map(model.element, members.type.tolist())))
        self._instances = np.bincount(held[held != NONE].astype(np.intp), minlength=len(types.kind))
        """For each type, how many variables and members have it."""
        self.is_handle = (types.kind == TypeKind.STRUCT) & (self._instances == 0)
        """Whether it is a struct that the program never looks into, and so as good as a `void *`."""
        selected = members_at(uses, lowered, values.having(Op.ADDRESS))[0]
        self.is_handle[selected[selected != NONE]] = False

        casts = conversions.struct_casts[:, ~self.is_handle[conversions.struct_casts].any(axis=0)]
        in_unions = types.target[members.type[types.kind[members.owner] == TypeKind.UNION]]
        self._punned = {*casts.ravel().tolist(), *in_unions.tolist()}
        parameters, allocates = values.having(Op.PARAMETER), lowered.constraints.callees.allocates
        self._pools = set(conversions.pointee[parameters[allocates[values.function[parameters]]]].tolist())
        self._buffer_of = _members_of_one_buffer(uses, lowered, root)

        self._cargo, self._lengths, self.apart = dict[int, Cargo](), dict[int, int](), cache(self._find_apart)
        self.ways: dict[int, set[int]] = {}
        """For each container, the offsets of the members that it carries."""
        self.cargo = np.array(list(map(self._cargo_of, range(len(types.kind)))), np.uint32)
        """For each type, that of a pointer to it."""

    def leading(self, record: int) -> int:
        """The size of the container or the pointer that it starts with, or 0."""
        model = self._model
        if model.kind[record] != TypeKind.STRUCT or self._cargo_of(record) or not model.members(record):
            return 0
        first = model.element(whole := model.members(record)[0].type)
        return min(model.size[whole], OPEN_ENDED) if self._cargo_of(first) == Cargo.POINTERS else self.leading(first)

    def _find_apart(self, struct: int) -> list[int]:
        """The offsets in a struct that no pointer to a container carries."""
        model, found = self._model, list[int]()
        for member in model.members(struct):
            part, offset = model.element(member.type), member.start // 8
            is_plain = model.kind[part] == TypeKind.POINTER and not self._cargo_of(part)
            if offset not in self.ways.get(struct, [offset]) or (is_plain and model.kind[struct] == TypeKind.STRUCT):
                found.append(offset)
            elif model.kind[part] in (TypeKind.STRUCT, TypeKind.UNION):
                found += [offset + each for each in self.apart(part)[:_MOST_OFFSETS]]
        return [each for each in found if each < OPEN_ENDED]

    def _cargo_of(self, pointee: int) -> Cargo:
        if pointee not in self._cargo:
            # A struct that leads back to itself by way of another is taken as a record meanwhile.
            self._cargo[pointee] = NOTHING
            self._cargo[pointee] = self._find_cargo(pointee)
        return self._cargo[pointee]

    def _find_cargo(self, pointee: int) -> Cargo:
        model = self._model
        match model.kind[pointee]:
            case TypeKind.VOID:
                return BOTH
            case TypeKind.INTEGER | TypeKind.FLOAT:
                return Cargo.TEXT
            case TypeKind.POINTER:
                target = model.element(model.target[pointee])
                return Cargo.POINTERS if model.size[target] == 1 else self._cargo_of(target) & Cargo.POINTERS
            case TypeKind.STRUCT if self.is_handle[pointee]:
                return Cargo.POINTERS
            case TypeKind.STRUCT:
                return self._as_array(pointee) or (NOTHING if pointee in self._pools else self._as_container(pointee))
            case TypeKind.UNION:
                return self._as_variant(pointee)
        return NOTHING

    def _as_variant(self, union: int) -> Cargo:
        """A string or a number."""
        model = self._model
        parts = [each.type for each in model.members(union)]
        lengths = {
            self._length(each) if self._cargo_of(each) == Cargo.POINTERS else 0
            for each in parts
            if model.kind[each] == TypeKind.POINTER
        }
        has_array = any(model.element(each) != each for each in parts)
        if lengths - {_UNTYPED} != {1} or has_array or any(map(self._is_link, model.members(union))):
            return NOTHING
        self._lengths[union], self.ways[union] = 1, {0}
        return Cargo.POINTERS

    def _as_array(self, struct: int) -> Cargo:
        """An array of bytes with at most a number beside it, as a hash or a counted string is."""
        model, members = self._model, self._model.members(struct)
        others = [each for each in members if model.kind[each.type] != TypeKind.INTEGER]
        if len(members) > 2 or len(others) != 1 or model.size[model.element(others[0].type)] != 1:
            return NOTHING
        self.ways[struct] = {others[0].start // 8}
        return Cargo.TEXT

    def _as_container(self, struct: int) -> Cargo:
        """Only the shortest ways count, and those must lead into one buffer, as a start and an end do."""
        model, by_length, links = self._model, defaultdict[int, set[int]](set), set[int]()
        for member in model.members(struct):
            part, offset = model.element(member.type), member.start // 8
            if model.kind[part] == TypeKind.POINTER and model.target[part] == struct:
                links.add(offset)
            elif self._cargo_of(part) == Cargo.POINTERS and (length := self._length(part)):
                by_length[length].add(offset)
            elif self._is_link(member):
                return NOTHING
        ways = by_length[shortest := min(by_length, default=0)]
        buffers = {self._buffer_of.get((struct, offset), -1 - offset) for offset in ways}
        if len(buffers) != 1 or not self._is_generic(struct, ways | links, shortest >= _UNTYPED, bool(links)):
            return NOTHING
        self._lengths[struct], self.ways[struct] = shortest, ways | links
        return Cargo.POINTERS

    def _is_generic(self, struct: int, carried: set[int], is_untyped: bool, is_list: bool) -> bool:
        """A pointer's flow knows no types, so what meets other structs in a `void *` or a union stays a record.

        That is the context of one caller, a closure, and a block that is reached as other structs too.
        """
        model, instances = self._model, self._instances[struct]
        pointers = (each for each in model.members(struct) if model.kind[each.type] == TypeKind.POINTER)
        others = {model.kind[model.target[each.type]] for each in pointers if each.start // 8 not in carried}
        is_context = instances < 2 and bool(others - {TypeKind.VOID})
        is_punned = not instances and (is_untyped or (struct in self._punned and not is_list))
        return not (is_context or is_punned or (is_untyped and TypeKind.FUNCTION in others))

    def _length(self, holder: int) -> int:
        """How many pointers lie between it and its text, or 0 for a handle."""
        model = self._model
        if model.kind[holder] != TypeKind.POINTER:
            return self._lengths.get(holder, 0)
        target = model.element(model.target[holder])
        if self._cargo_of(target) != Cargo.POINTERS:
            return _UNTYPED if target == VOID else 1
        return (inner := self._length(target)) and inner + 1

    def _is_link(self, member: Member) -> bool:
        """Whether it is a record with pointers. A table or a list may hold its address in place of the whole's."""
        model, part = self._model, self._model.element(member.type)
        kinds = (model.kind[model.element(each.type)] for each in model.members(part))
        return model.kind[part] == TypeKind.STRUCT and TypeKind.POINTER in kinds


def _members_of_one_buffer(uses: Uses, lowered: Lowered, root: Words) -> dict[tuple[int, int], int]:
    """Numbers the members of each struct, alike if one is set from another or both from one value.

    That tells nothing of two strings, so it counts only in a struct where the distance between two members is taken.
    """
    values, slots = uses.values, where(uses.is_access & ~uses.is_variable[uses.used])
    moved, is_store = uses.user[slots], uses.user_op[slots] == Op.STORE
    moved[is_store] = values.stored(moved[is_store])
    struct, offset = members_at(uses, lowered, uses.used[slots])
    loaded_from = np.full((2, len(root)), NONE, np.uint32)
    loaded_from[:, moved[~is_store]] = struct[~is_store], offset[~is_store]
    rows = distances(values)
    rows = rows[values.cast(values.operand(rows, 0)) == Cast.PTRTOINT]
    end, start = (loaded_from[:, root[values.operand(values.operand(rows, each), 0)]] for each in (0, 1))
    measured = end[0, (end[0] == start[0]) & (end[0] != NONE) & (end[1] != start[1])]

    is_constant = np.isin(root[moved], where((values.block == NONE) & (values.op != Op.PARAMETER)))
    is_wanted = np.isin(struct, measured) & (values.kind[moved] == Kind.POINTER) & ~is_constant
    member, members = number_rows(np.stack([struct, offset])[:, is_wanted])
    value, found = number_rows(np.stack([struct, root[moved]])[:, is_wanted])
    pairs = distinct(np.stack([member, value + np.uint32(members.shape[1])]))
    component, _ = components_of(group(members.shape[1] + found.shape[1], *np.hstack([pairs, pairs[::-1]])))
    return {(struct, offset): each for (struct, offset), each in zip(members.T.tolist(), component, strict=False)}
