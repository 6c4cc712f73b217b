"""Gives each pointer its places in the source's types, from the declarations that its expression starts at.

A pointer's places follow from those of one other value, its base, by a step. So the pointers form a forest, which is
walked a level at a time, and each distinct pair of places and a step is worked out once.
"""

from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from headrace.llvm.code import UNBOUNDED, Kind, Op
from headrace.llvm.columns import filtered
from headrace.llvm.source_types import VOID, Layout, TypeKind
from headrace.llvm.type_model import MOST_PLACES, Place, TypeModel
from headrace.llvm.uses import Uses
from headrace.ops.arrays import NONE, Mask, Words, where
from headrace.ops.relations import group, join, number_rows

Places = tuple[Place, ...]
_STRUCTS = (TypeKind.STRUCT, TypeKind.UNION)


class _Move(IntEnum):
    SAME = 0
    CHOICE = 1
    """One of several pointers, of which the base is the first."""
    LOAD = 2
    CALL = 3
    ADDRESS = 4
    TEMPORARY = 5
    """Memory that no variable declares. Its base is where it is copied to, or else its function."""


class _Step(NamedTuple):
    """What leads from a base to one pointer. The columns of `Evidence` have -1 here for `NONE`."""

    move: int
    declared: int
    held: int
    layout: int
    offset: int
    """Signed, in 32 bits."""
    selects: int
    """Whether an `ADDRESS` has an index into its type, after the one that moves over whole objects."""
    is_moved: int
    """Whether that first index moves it by an amount that `offset` leaves out."""
    unit: int


class AddressTypes:
    def __init__(self, uses: Uses, is_wanted: Mask | bool = True) -> None:
        """Only the wanted pointers get places."""
        self.model, self._typing = TypeModel(uses.code.typing), uses.code.typing
        self._structs_for = cache(self._guess_structs)
        pointers = where((uses.values.kind == Kind.POINTER) & is_wanted)
        base, steps = _steps(uses, pointers)
        step_of, steps = number_rows(steps)
        known_steps = list(map(_Step._make, steps.view(np.int32).T.tolist()))

        count = len(uses.values)
        numbers: dict[Places, int] = {(): 0}
        self.places: list[Places] = [()]
        self.number = np.zeros(count + 1, np.uint32)
        """For each value, into `places`."""
        children, level = group(count + 1, base), np.array([count], np.uint32)
        follow = cache(lambda before, step: self._follow(self.places[before], known_steps[step]))
        while len(found := join(children, level)[0]):
            pair, pairs = number_rows(np.stack([self.number[base[found]], step_of[found]]))
            results = list(map(follow, *pairs.tolist()))
            for each in results:
                if numbers.setdefault(each, len(numbers)) == len(self.places):
                    self.places.append(each)
            level = pointers[found]
            self.number[level] = np.array([numbers[each] for each in results], np.uint32)[pair]

    def _follow(self, places: Places, step: _Step) -> Places:
        model = self.model
        found: Iterable[Place]
        if step.declared != VOID:
            found = [Place(step.declared)]
        elif step.move == _Move.ADDRESS:
            found = self._address(places, step)
        elif step.move == _Move.LOAD:
            found = self._pointees(inner.type for each in places for inner in model.starting_at(each))
        elif step.move == _Move.CALL:
            found = self._pointees(self._results(places))
        elif step.move == _Move.TEMPORARY:
            found = self._temporary(places, step)
        else:
            found = places if step.move == _Move.SAME else [Place(each.type, each.offset) for each in places]
        return tuple(islice(dict.fromkeys(found or self._pointees([step.held])), MOST_PLACES))

    def _pointees(self, types: Iterable[int]) -> list[Place]:
        kind, target = self.model.kind, self.model.target
        return [Place(target[each]) for each in types if kind[each] == TypeKind.POINTER and target[each] != VOID]

    def _results(self, places: Places) -> list[int]:
        model = self.model
        return [model.target[each.type] for each in places if model.kind[each.type] == TypeKind.FUNCTION]

    def _temporary(self, places: Places, step: _Step) -> list[Place]:
        """A parameter has no layout. It is where its function puts a struct that it returns."""
        model, results = self.model, self._results(places)
        if step.layout < 0:
            return [Place(each) for each in results if model.kind[each] in _STRUCTS]
        layout = self._typing.layouts[step.layout]
        types = results + [inner.type for each in places for inner in model.starting_at(each)]
        fitting = [each for each in types if self._may_be(each, layout)][:1]
        return list(map(Place, fitting or self._structs_for(layout, -1)))

    def _address(self, places: Places, step: _Step) -> list[Place]:
        model, layout = self.model, self._typing.layouts[step.layout]
        if layout.name is not None:
            inside = [inner for each in places for inner in model.starting_at(each)]
            structs = [each for each in inside if self._may_be(each.type, layout, may_be_union=not step.selects)]
            if not structs:
                # This is a cast. One that views a buffer in a struct still touches that buffer.
                paths = [each.path for each in places if model.is_in_array(each)] or [()]
                structs = [Place(each, 0, path) for each in self._structs_for(layout, step.unit) for path in paths]
            moved = [each._replace(offset=step.offset) for each in structs if step.offset >= 0]
            return [inner for each in moved for inner in model.enter(each) or [each]] if step.selects else moved[:1]
        if layout.is_array or step.is_moved:
            return [inner for each in places for inner in self._elements(each, layout, step.offset)]
        # This adds bytes, or takes a struct apart for the registers that pass it.
        moved = [
            each if self._is_in_buffer(each) else each._replace(offset=each.offset + step.offset) for each in places
        ]
        return [each for each in moved if each.offset >= 0]

    def _elements(self, place: Place, layout: Layout, offset: int) -> list[Place]:
        """Where indexing leads. Elements are not told apart, so that is a place in the first."""
        model, size = self.model, layout.element_size
        if not size:
            return []
        if model.kind[place.type] != TypeKind.ARRAY and (place.offset, model.size[place.type]) == (0, size):
            return [place._replace(offset=offset % size)]
        arrays = [each for each in model.arrays_around(place) if model.size[model.target[each.type]] == size]
        arrays = [each for each in arrays if model.size[each.type] == layout.size] or arrays
        if elements := [Place(model.target[each.type], (each.offset + offset) % size, each.path) for each in arrays]:
            return elements
        return [place] if self._is_in_buffer(place) else []

    def _is_in_buffer(self, place: Place) -> bool:
        """Whether it is in a member that is an array of numbers, where arithmetic is taken to stay."""
        model = self.model
        return model.kind[place.type] == TypeKind.INTEGER and model.is_in_array(place)

    def _may_be(self, struct: int, layout: Layout, *, may_be_union: bool = True) -> bool:
        model = self.model
        is_union = may_be_union and (model.kind[struct], model.size[struct]) == (TypeKind.UNION, layout.size)
        if not (is_union or model.has_layout(struct, layout)):
            return False
        # A struct with several typedefs may have one as its name in LLVM, and another in the debug information.
        if model.name(struct) == layout.name:
            return True
        # A struct whose own name the linker kept was not merged into another.
        is_apart = any(model.has_layout(struct, each) for each in self._layouts_named.get(model.name(struct), ()))
        return (layout.is_merged and not is_apart) or layout.name not in self._named

    @cached_property
    def _layouts_named(self) -> dict[str | None, set[Layout]]:
        named = defaultdict(set)
        for each in self._typing.layouts:
            named[each.name].add(each)
        return dict(named)

    def _guess_structs(self, layout: Layout, unit: int) -> list[int]:
        """The structs that an LLVM type stands for where no declaration says: after a cast, or in a temporary."""
        model = self.model
        if layout.is_merged:
            cast_to = (each for target in self._cast_to(unit) for each in self._with_union_members(target))
            if found := [each for each in dict.fromkeys(cast_to) if model.has_layout(each, layout)]:
                return found
            return self._only_struct_with(layout)
        named = [each for each in self._named.get(layout.name, ()) if self._may_be(each, layout)]
        return ([each for each in named if each in self._cast_to(unit)] or named)[:1]

    def _cast_to(self, unit: int) -> list[int]:
        first, end = np.searchsorted(self._typing.casts.unit, [unit, unit + 1])
        targets: list[int] = self._typing.casts.struct[first:end].tolist()
        return targets

    def _with_union_members(self, struct: int) -> list[int]:
        is_union = self.model.kind[struct] == TypeKind.UNION
        return [each.type for each in self.model.members(struct)] if is_union else [struct]

    def _only_struct_with(self, layout: Layout) -> list[int]:
        """Nothing if several structs have the layout, since the name that the linker left may be any one's."""
        model = self.model
        sized = where(self._typing.types.size == layout.size).tolist()
        by_name = {model.name(each): each for each in sized if model.has_layout(each, layout)}
        return list(by_name.values()) if len(by_name) == 1 else []

    @cached_property
    def _named(self) -> dict[str | None, list[int]]:
        """The complete structs and unions of each name."""
        types, named = self._typing.types, defaultdict(list)
        structs = where(np.isin(types.kind, _STRUCTS) & (types.size != 0))
        for struct, name in zip(structs.tolist(), types.name[structs].tolist(), strict=True):
            named[self._typing.names[name]].append(struct)
        return dict(named)


def _steps(uses: Uses, pointers: Words) -> tuple[Words, Words]:
    """Each pointer's base, which is one past the last value if it has none, and the columns of its `_Step`."""
    values, evidence, count = uses.values, uses.code.typing.evidence, len(uses.values)
    base, move = np.full(count, count, np.uint32), np.zeros(count, np.uint32)

    def derive(rows: Words, how: _Move, bases: Words) -> None:
        base[rows], move[rows] = np.where(values.kind[bases] == Kind.POINTER, bases, count), how

    for op, how in ((Op.CAST, _Move.SAME), (Op.LOAD, _Move.LOAD), (Op.CALL, _Move.CALL), (Op.ADDRESS, _Move.ADDRESS)):
        derive(rows := values.having(op), how, values.operand(rows, 0))
    derive(rows := intrinsic_calls(uses, "llvm.threadlocal", 1), _Move.SAME, values.argument(rows, 0))

    # A phi or a select goes by its first operand that is neither null nor from a later iteration of a loop.
    slots = where((uses.user_op == Op.PHI) | (uses.user_op == Op.SELECT))[::-1]
    rows, choices = uses.user[slots], uses.used[slots]
    is_usable = (choices < rows) & (values.kind[choices] == Kind.POINTER) & (values.op[choices] != Op.INTEGER)
    derive(rows[is_usable], _Move.CHOICE, choices[is_usable])

    is_undeclared = (evidence.declared == VOID) & (evidence.held == VOID)
    is_temporary = is_undeclared & (values.op == Op.LOCAL)
    functions = uses.code.functions
    first_parameters = functions.body_starts[functions.is_defined & (functions.parameter_count != 0)]
    rows = np.concatenate([where(is_temporary), first_parameters[is_undeclared[first_parameters]]])
    derive(rows, _Move.TEMPORARY, functions.value[values.function[rows]])
    copies = intrinsic_calls(uses, "llvm.memcpy", 2)
    targets, sources = values.argument(copies, 0), values.argument(copies, 1)
    is_usable = is_temporary[sources] & ~is_temporary[uses.places(targets).base]
    derive(sources[is_usable], _Move.TEMPORARY, targets[is_usable])

    is_address, evidence = values.op[pointers] == Op.ADDRESS, filtered(evidence, pointers)
    columns = {
        "move": move[pointers],
        "declared": evidence.declared,
        "held": evidence.held,
        "layout": np.where(evidence.declared == VOID, evidence.layout, np.uint32(NONE)),
        "offset": np.where(is_address, values.offset(pointers).clip(-(1 << 31), (1 << 31) - 1), 0),
        "selects": is_address & (evidence.index_count > 1),
        "is_moved": is_address & (values.span[pointers] == UNBOUNDED),
        "unit": np.where(is_address, evidence.unit, np.uint32(NONE)),
    }
    return base[pointers], np.stack([columns[name].astype(np.uint32) for name in _Step._fields])


def intrinsic_calls(uses: Uses, intrinsic: str, least_arguments: int) -> Words:
    calls, callees = uses.values.direct_calls()
    calls = calls[np.array([each.startswith(intrinsic) for each in uses.code.functions.symbols], np.bool_)[callees]]
    return calls.compress(uses.values.argument(calls, least_arguments - 1) != NONE)
