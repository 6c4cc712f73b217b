"""Finds where a program converts a pointer to another type. With opaque pointers, that leaves no instruction.

A conversion shows as a pointer of one type that is stored, passed, returned or indexed as another.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from headrace.llvm.address_types import AddressTypes, Places, intrinsic_calls
from headrace.llvm.code import OPEN_ENDED, UNBOUNDED, Code, Kind, Op, signature_key
from headrace.llvm.opcodes import Cast
from headrace.llvm.source_types import VOID, TypeKind
from headrace.llvm.type_model import Place
from headrace.llvm.uses import Uses
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import distinct, number_rows, select

_PHI_DEPTH = 3
_LLVM_KINDS: dict[int, Kind] = {
    TypeKind.INTEGER: Kind.INTEGER,
    TypeKind.FLOAT: Kind.FLOAT,
    TypeKind.POINTER: Kind.POINTER,
}


class _Slot(NamedTuple):
    """The pointers that may be stored at an address."""

    targets: frozenset[int]
    """What they point to. Several are the members of a union."""
    is_in_union: bool

    @property
    def target(self) -> int:
        return next(iter(self.targets)) if len(self.targets) == 1 else NONE


def shows_conversions(code: Code) -> bool:
    """Whether every conversion of a pointer shows, which takes C, debug information, and no optimisation."""
    evidence, functions = code.typing.evidence, code.functions
    is_described = (evidence.declared[functions.value[functions.is_defined]] != VOID).all()
    return bool(code.is_plain_c and is_described and not evidence.held.any())


class Conversions:
    """A type is `VOID` for a `void *`, and `NONE` where it is not known. An array stands for its element."""

    def __init__(self, uses: Uses, types: AddressTypes) -> None:
        self._uses, self._types, self._model = uses, types, types.model
        values, table = uses.values, uses.code.typing.types
        self.is_struct: Mask = np.isin(table.kind, (TypeKind.STRUCT, TypeKind.UNION)) & (table.size != 0)
        """For each type, whether it is a complete struct or union."""
        self.is_scalar: Mask = np.isin(table.kind, (TypeKind.INTEGER, TypeKind.FLOAT, TypeKind.POINTER))
        self.is_pointer: Mask = table.kind == TypeKind.POINTER
        self.is_function: Mask = table.kind == TypeKind.FUNCTION
        self.is_typed = shows_conversions(uses.code)
        self._slot = cache(lambda number: self._slot_at(types.places[number]))
        self._signature = np.full(len(table.kind), NONE, np.uint32)
        numbers = {key: number for number, key in enumerate(uses.code.signatures)}
        for each in where(table.kind == TypeKind.FUNCTION).tolist():
            self._signature[each] = numbers.get(self._signature_key(each), len(numbers))

        self.pointee = self._by_places(self._pointee_of, np.arange(len(values), dtype=np.uint32))
        """For each value, the type that it is declared to point to."""
        loads = values.having(Op.LOAD)
        addresses = types.number[values.address(loads)]
        targets = _mapped(lambda number: self._slot(number).target, addresses)
        self.pointee[loads] = np.where(values.kind[loads] == Kind.POINTER, targets, np.uint32(NONE))
        self.is_chosen = mask_of(loads[_mapped(self._is_choice, addresses) != 0], len(values))
        """For each value, whether it is read from a place in a union where a pointer may be."""
        # Variadic arguments are read as a union is: from the saved registers or the stack, neither of which has a type.
        self.is_chosen[loads[(values.op[values.address(loads)] == Op.PHI) & (addresses == 0)]] = True
        self.is_chosen[values.having(Op.NEXT_ARGUMENT)] = True
        self.is_chosen[loads[uses.is_variable[values.address(loads)]]] = False
        calls = values.having(Op.CALL)
        self.pointee[calls] = self.results(self.pointee[values.called(calls)])

        wanted = self._wanted_by_users()
        is_stored = (uses.user_op == Op.STORE) & ~uses.is_variable[uses.used[values.operands.starts[uses.user]]]
        is_handed_on = is_stored | (uses.user_op == Op.CALL) | (uses.user_op == Op.RETURN)
        self.is_handed_on_typed: Mask = is_handed_on & lookup(self.is_scalar, wanted, False)
        """For each operand, whether it leaves its function as a pointer to scalars."""
        slots = where(wanted != NONE)
        used, wanted = uses.used[slots], wanted[slots]
        self.used_as = np.full(len(values), NONE, np.uint32)
        """For each value, the type that it is used to point to, if its uses agree."""
        self.used_as[used] = wanted
        self.used_as[used[self.used_as[used] != wanted]] = NONE
        is_changed = (self.pointee[used] != wanted) & (uses.user_op[slots] != Op.ADDRESS)
        given, initial = self._initial_targets()
        self.changes = distinct(np.hstack([select(np.stack([used, wanted]), is_changed), [given, initial]]))
        """Values, and the other types that they are stored, passed or returned as."""
        parameters = values.having(Op.PARAMETER)
        parameters = parameters.compress(self.pointee[parameters] == NONE)
        self.pointee[parameters] = self.used_as[parameters]

        self.struct_casts = self._struct_casts(used, wanted)
        """Structs, and the others that pointers to them are converted to."""
        self.is_cast_function = self._cast_functions(np.append(used, given), np.append(wanted, initial))
        """For each function, whether its address may leave its own signature."""

    def results(self, functions: Words) -> Words:
        """What the result of each function type points to."""
        table = self._uses.code.typing.types
        is_function = lookup(table.kind, functions, TypeKind.VOID) == TypeKind.FUNCTION
        return self._targets(np.where(is_function, lookup(table.target, functions, VOID), np.uint32(VOID)))

    def begins_with(self, outer: Words, inner: Words) -> Mask:
        """Whether each type has the struct `inner` at its start."""
        pair, pairs = number_rows(np.stack([outer, np.where(lookup(self.is_struct, inner, False), inner, NONE)]))
        found = [
            NONE not in (whole, part) and any(each.type == part for each in self._model.starting_at(Place(whole)))
            for whole, part in pairs.T.tolist()
        ]
        return np.array(found, np.bool_)[pair]

    def leading_bytes(self, outer: Words, inner: Words) -> Words:
        """The size of the scalar of the type `inner`, or the array of them, that each type starts with. Else 0."""
        model, (pair, pairs) = self._model, number_rows(np.stack([outer, inner]))
        found = [
            max(
                (model.size[each.type] for each in model.starting_at(Place(whole)) if model.element(each.type) == part),
                default=0,
            )
            for whole, part in pairs.T.tolist()
        ]
        return np.minimum(found, OPEN_ENDED).astype(np.uint32)[pair]

    def passes_struct(self, calls: Words) -> Mask:
        """Whether each call may take or give a struct by value."""
        values = self._uses.values
        return np.not_equal(lookup(self._signature, self.pointee[values.called(calls)], NONE), values.signature(calls))

    def takes_struct(self, functions: Words) -> Mask:
        """The same for functions."""
        table = self._uses.code.functions
        return np.not_equal(
            lookup(self._signature, self.pointee[table.value[functions]], NONE), table.signature[functions]
        )

    @cached_property
    def is_in_registers(self) -> Mask:
        """For each value, whether it is a piece of a struct or a union that a call takes or gives by value."""
        uses, values = self._uses, self._uses.values
        calls, parameters, extracts = (values.having(each) for each in (Op.CALL, Op.PARAMETER, Op.EXTRACT))
        calls, is_taker = (
            calls[self.passes_struct(calls)],
            self.takes_struct(np.arange(len(uses.code.functions), dtype=np.uint32)),
        )
        is_given = mask_of(
            np.concatenate([calls, extracts, parameters[is_taker[values.function[parameters]]]]), len(values)
        )
        is_passed = mask_of(calls, len(values))[uses.user] | (uses.user_op == Op.RETURN) & lookup(
            is_taker, values.function[uses.user], False
        )
        is_given[uses.used[is_passed]] = True
        # A number that is passed beside it is loaded from a number, or stored in one.
        slots = where(uses.is_access & ((uses.user_op == Op.LOAD) | (uses.user_op == Op.STORE)))
        moved, is_store = uses.user[slots], uses.user_op[slots] == Op.STORE
        moved[is_store] = values.stored(moved[is_store])
        types, held = uses.code.typing.types, self.pointee[uses.used[slots]]
        is_number = lookup(self.is_scalar, held, False) & (lookup(types.size, held, 0) == values.size[moved])
        return np.logical_and(is_given, mask_of(moved[~is_number & ~uses.is_variable[uses.used[slots]]], len(values)))

    def may_hold_pointer(self, addresses: Words) -> Mask:
        """Whether each is declared to lead to a pointer outside a union, or has no type that is known."""
        is_pointer = self._by_places(lambda places: not places or self._is_pointer_slot(places), addresses)
        return is_pointer.astype(np.bool_)

    def _is_pointer_slot(self, places: Places) -> bool:
        slot = self._slot_at(places)
        return bool(slot.targets) and not slot.is_in_union

    def is_cast_call(self, calls: Words) -> Mask:
        """Whether each call casts a function pointer of another signature, which is how such a pointer is cast back."""
        declared = lookup(self._signature, self.pointee[self._uses.values.called(calls)], NONE)
        is_cast: Mask = (declared != NONE) & (declared != self._uses.values.signature(calls))
        return is_cast

    def _by_places(self, answer: Callable[[Places], int], rows: Words) -> Words:
        return _mapped(lambda number: answer(self._types.places[number]), self._types.number[rows])

    def _targets(self, pointers: Words) -> Words:
        model = self._model
        return _mapped(
            lambda each: model.element(model.target[each]) if model.kind[each] == TypeKind.POINTER else NONE, pointers
        )

    def _pointee_of(self, places: Places) -> int:
        return _only({self._model.element(each.type) if each.offset == 0 else NONE for each in places})

    def _slot_at(self, places: Places) -> _Slot:
        model = self._model
        inside = [inner for each in places for inner in model.starting_at(each)]
        pointers = [each for each in inside if model.kind[each.type] == TypeKind.POINTER]
        is_in_union = any(model.kind[member.owner] == TypeKind.UNION for each in pointers for member in each.path)
        return _Slot(frozenset(model.element(model.target[each.type]) for each in pointers), is_in_union)

    def _is_choice(self, number: int) -> int:
        return self._slot(number).is_in_union

    def _signature_key(self, function: int) -> int:
        model = self._model
        parts = [model.target[function], *model.parameters(function)]
        return signature_key((_LLVM_KINDS.get(model.kind[each], Kind.VOID), model.size[each]) for each in parts)

    def _wanted_by_users(self) -> Words:
        """For each operand, the type that its user takes it to point to."""
        uses, values, functions = self._uses, self._uses.values, self._uses.code.functions
        wanted, starts = np.full(len(uses.used), NONE, np.uint32), values.operands.starts

        returns = values.having(Op.RETURN)
        returns = returns.compress(values.operands.counts[returns] != 0)
        wanted[starts[returns]] = results = self.results(self.pointee[functions.value[values.function[returns]]])
        # A function with several returns keeps its result in a variable that the source does not declare.
        returned, held = values.operand(returns, 0), np.full(len(values), NONE, np.uint32)
        is_loaded = (values.op[returned] == Op.LOAD) & (self.pointee[returned] == NONE)
        is_loaded[is_loaded] = uses.is_variable[values.address(returned[is_loaded])]
        self.pointee[returned[is_loaded]] = held[values.address(returned[is_loaded])] = results[is_loaded]

        stores = values.having(Op.STORE)
        stores = stores.compress(values.kind[values.stored(stores)] == Kind.POINTER)
        addresses = values.address(stores)
        declared = _mapped(lambda number: self._slot(number).target, self._types.number[addresses])
        wanted[starts[stores] + 1] = np.minimum(declared, held[addresses])

        rows = values.having(Op.ADDRESS)
        evidence, layouts = uses.code.typing.evidence, uses.code.typing.layouts
        rows = rows.compress(lookup(np.array([each.name is not None for each in layouts]), evidence.layout[rows], 0))
        # An address with no member, as that of an element or of a bit-field's word, is placed in the struct itself.
        around, own = self._by_places(self._struct_around, rows), self._by_places(self._type_of, rows)
        sizes = np.array([each.size for each in layouts], np.int64)[evidence.layout[rows]]
        is_member = (evidence.index_count[rows] > 1) & (lookup(uses.code.typing.types.size, around, -1) == sizes)
        is_unsure = (evidence.index_count[rows] > 1) & ~lookup(self.is_struct, own, False)
        wanted[starts[rows]] = np.select([is_member, is_unsure], [around, np.uint32(NONE)], own)

        slots = where((uses.user_op == Op.CALL) & ~uses.is_first & (values.kind[uses.used] == Kind.POINTER))
        called = self.pointee[values.called(uses.user[slots])]
        is_declared = lookup(self._signature, called, NONE) == values.signature(uses.user[slots])
        slots, called = slots[is_declared], called[is_declared]
        parameter, (called, position) = number_rows(np.stack([called, uses.position[slots] - 1]))
        wanted[slots] = np.array(list(map(self._parameter, called.tolist(), position.tolist())), np.uint32)[parameter]

        casts = values.having(Op.CAST)
        wanted[starts[casts[values.cast(casts) == Cast.PTRTOINT]]] = VOID
        slots = where((uses.user_op == Op.PHI) | (uses.user_op == Op.SELECT) & ~uses.is_first)
        for _ in range(_PHI_DEPTH if len(slots) else 0):
            held[uses.used] = wanted
            wanted[slots] = held[uses.user[slots]]
        return wanted

    def _struct_around(self, places: Places) -> int:
        return _only({each.path[-1].owner if each.path else NONE for each in places})

    def _type_of(self, places: Places) -> int:
        return _only({each.type for each in places})

    def _parameter(self, function: int, position: int) -> int:
        model, parameters = self._model, self._model.parameters(function)
        if position >= len(parameters):
            return VOID
        each = parameters[position]
        return model.element(model.target[each]) if model.kind[each] == TypeKind.POINTER else NONE

    def _struct_casts(self, used: Words, wanted: Words) -> Words:
        """A `void *` variable that is assigned once passes the type of its value on."""
        uses, values, declared = self._uses, self._uses.values, self.pointee.copy()
        # `(struct other *)&first[1]` is what follows the first struct.
        declared[(values.op == Op.ADDRESS) & (values.span == UNBOUNDED)] = NONE
        rows, variables = uses.variable_accesses
        is_store = values.op[rows] == Op.STORE
        assigned = np.full(len(values), NONE, np.uint32)
        assigned[variables[is_store]] = declared[values.stored(rows[is_store])]
        assigned[np.bincount(variables[is_store], minlength=len(values)) != 1] = NONE
        is_untyped = declared[rows] == VOID
        declared[rows[is_untyped]] = assigned[variables[is_untyped]]
        casts = np.stack([declared[used], wanted])
        is_cast = lookup(self.is_struct, casts[0], False) & self.is_struct[wanted] & np.not_equal(*casts)
        return distinct(select(casts, is_cast))

    def _initial_targets(self) -> Words:
        """The addresses in the initial values of variables, and the types that they are stored as."""
        values, given = self._uses.values, self._uses.code.initializers
        declared, copies = (
            self._uses.code.typing.evidence.declared.copy(),
            intrinsic_calls(self._uses, "llvm.memcpy", 2),
        )
        # The initial value of a local is an unnamed constant that is copied to it.
        sources, targets = values.argument(copies, 1), values.argument(copies, 0)
        is_initial = (declared[sources] == VOID) & (values.op[sources] == Op.GLOBAL)
        declared[sources[is_initial]] = declared[targets[is_initial]]
        rows = where(declared[given.owner] != VOID)
        place, places = number_rows(np.stack([declared[given.owner[rows]], given.offset[rows]]))
        targets = np.array([self._slot_at((Place(*each),)).target for each in places.T.tolist()], np.uint32)[place]
        return select(np.stack([given.value[rows], targets]), targets != NONE)

    def _cast_functions(self, used: Words, wanted: Words) -> Mask:
        values, functions = self._uses.values, self._uses.code.functions
        signature = lookup(self._signature, self.pointee, NONE)
        signature[functions.value] = functions.signature
        moved = used[(signature[used] != NONE) & (signature[used] != self._signature[wanted])]
        is_named = values.op[moved] == Op.FUNCTION
        return mask_of(moved, len(values))[functions.value] | np.isin(functions.signature, signature[moved[~is_named]])


def _only(found: set[int]) -> int:
    return found.pop() if len(found) == 1 else NONE


def _mapped(answer: Callable[[int], int], keys: Words) -> Words:
    """Asks once for each distinct key. Keys are small numbers."""
    table = np.zeros(int(keys.max(initial=0)) + 1, np.uint32)
    asked = where(mask_of(keys, len(table)))
    table[asked] = list(map(answer, asked.tolist()))
    return table[keys]
