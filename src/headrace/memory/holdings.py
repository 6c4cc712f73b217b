"""What each object of a C++ or Rust program can hold, by its size and the source's types.

Their bitcode does not show where a pointer is converted, so the struct types of C are of no use. But a reference
always leads to what it is declared to. So each one is narrowed to the objects that hold its *class*, which sorts out
the pointers that have met in a variant of an enum, in a receiver, or in a shared helper.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headrace.analysis.pointers.constraints import Bounds
from headrace.llvm.code import OPEN_ENDED, Code, Kind, Op, Promise
from headrace.llvm.listing import Listing
from headrace.llvm.mangling import Language, is_generic, source_name, structor
from headrace.llvm.opcodes import Opcode
from headrace.llvm.source_types import DEEPEST_TYPE, VOID, TypeKind
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, owners, where
from headrace.ops.relations import closure, distinct, group, join, number_rows, reachable

_BYTES = 0
"""The class of a slice of numbers."""
_EXACT = ("Vec<", "RawVec<", "VecDeque<", "Option<", "Result<", "RawTable<", "HashMap<", "BTreeMap<", "IntoIter<", "(")
"""Other generic types are one class whatever their arguments, since unsafe code casts between their instances."""
_ALLOCATING = ("alloc::", "hashbrown::", "std::collections::")


class Holdings(NamedTuple):
    narrowed: Words
    """For each value, the class that it points to, or `NONE`."""
    bounds: Bounds
    """With an element for each value, which holds for the object that it declares or allocates."""


def with_references(code: Code) -> Code:
    """Notes as `held` the reference, or the `this`, that each value is put in as soon as it is there."""
    values, typing, stores = code.values, code.typing, code.values.having(Op.STORE)
    local, value = values.address(stores), values.stored(stores)
    declared = typing.evidence.declared[local]
    is_this = lookup(np.array([each == "this" for each in code.names], np.bool_), values.name[local], False)
    is_chosen = (typing.types.is_reference[declared] | is_this) & (values.op[local] == Op.LOCAL)
    # Past a branch, it may be what one variant of an enum takes the value for.
    entry = code.functions.block_starts[values.function[stores]]
    is_at_once = np.where(values.op[value] == Op.PARAMETER, entry, values.block[value]) == values.block[stores]
    is_chosen &= (is_at_once | (values.opcode[value] == Opcode.INVOKE)) & (values.op[value] != Op.LOCAL)
    is_chosen &= (values.kind[value] == Kind.POINTER) & (values.function[value] != NONE)
    held = typing.evidence.held.copy()
    held[value[is_chosen]] = declared[is_chosen]
    return replace(code, typing=replace(typing, evidence=replace(typing.evidence, held=held)))


class _Types:
    """The arrays have an element for each type."""

    def __init__(self, code: Code) -> None:
        self.types, self.members = types, members = code.typing.types, code.typing.members
        self.count, self._width = len(types.kind), code.pointer_size
        self.is_struct = np.isin(types.kind, (TypeKind.STRUCT, TypeKind.UNION))
        self._names = [
            code.typing.names[each] if is_so else ""
            for each, is_so in zip(types.name.tolist(), self.is_struct.tolist(), strict=True)
        ]
        arrays, fields = where(types.kind == TypeKind.ARRAY), where(self.is_struct[members.owner])
        self.parts = np.hstack([[members.owner[fields], members.type[fields]], [arrays, types.target[arrays]]])
        """Types, and those that they directly hold."""
        wholes = group(self.count, *self.parts[::-1])
        self.has_pointer = reachable(wholes, where(types.kind == TypeKind.POINTER))
        self.is_bytes = (types.kind == TypeKind.ARRAY) & ~self.has_pointer
        # Anything may be built in a buffer, and a class that no unit defines may hold anything.
        is_buffer = self.is_bytes & (types.size >= self._width)
        is_incomplete = self.is_struct & (types.size == 0) & (Language.RUST not in code.typing.languages)
        self.is_open = reachable(wholes, where(is_buffer | is_incomplete))

        stems = [each if each.startswith(_EXACT) else each.partition("<")[0] for each in self._names]
        numbers = {stem: number for number, stem in enumerate(dict.fromkeys(stems), start=_BYTES + 1)}
        self.class_of = np.where(self.is_struct & self.has_pointer, [numbers[each] for each in stems], NONE).astype(
            np.uint32
        )
        self.class_sizes, classed = np.full(len(numbers) + 1, OPEN_ENDED, np.uint32), where(self.class_of != NONE)
        np.minimum.at(
            self.class_sizes, self.class_of[classed], types.size[classed].clip(0, OPEN_ENDED).astype(np.uint32)
        )
        self.class_sizes[_BYTES] = 0

    def starting(self, *prefixes: str) -> Mask:
        return np.array([each.startswith(prefixes) for each in self._names], np.bool_)

    def referent_classes(self, references: Words, is_rust: Mask) -> Words:
        types, members = self.types, self.members
        is_slice = self.is_struct[references]
        first = members.owner.searchsorted(references).clip(0, len(members.owner) - 1)
        target = types.target[np.where(is_slice, members.type[first], references)]
        # Rust turns a reference into one to a transparent wrapper.
        whole, part = self.parts[:, types.size[self.parts[1]] != 0]
        is_wrapper = (np.bincount(whole, minlength=self.count)[whole] == 1) & (types.size[whole] == types.size[part])
        core, is_peeled = np.arange(self.count, dtype=np.uint32), is_wrapper | (types.kind[whole] == TypeKind.ARRAY)
        core[whole[is_peeled]] = part[is_peeled]
        for _ in range(DEEPEST_TYPE.bit_length()):
            core = core[core]
        target = np.where(is_rust, core[target], target)
        found = np.where(is_rust & (types.size[target] <= self._width), np.uint32(NONE), self.class_of[target])
        return np.where(is_slice & (types.kind[target] == TypeKind.INTEGER), np.uint32(_BYTES), found)

    def generic_parts(self) -> Words:
        """What a pointer or a generic type is made of, by its members, its target or its first argument."""
        types = self.types
        is_built = (types.target != VOID) | self.starting("(", "&", "*")
        targets, parts = where(types.target != VOID), np.stack([self.members.owner, self.members.type])
        return np.hstack(
            [
                [targets, types.target[targets]],
                parts[:, is_built[parts[0]] | (types.kind[parts[0]] == TypeKind.FUNCTION)],
            ]
        )


def find_holdings(listing: Listing) -> Holdings:
    code, values, evidence = listing.code, listing.code.values, listing.code.typing.evidence
    types, is_rust = _Types(code), code.written_in(Language.RUST)
    # The C++ library keeps values in storage of other types, and casts between its own.
    is_trusted = is_rust | code.written_in(Language.CXX) & ~lookup(code.functions.is_library, values.function, True)
    is_reference = types.types.is_reference[evidence.held] | (values.op == Op.PARAMETER) & ~is_rust
    rows, narrowed = where((evidence.held != VOID) & is_trusted & is_reference), np.full(len(values), NONE, np.uint32)
    if len(types.members.owner):
        narrowed[rows] = types.referent_classes(evidence.held[rows], is_rust[rows])

    # The nodes of this graph are the types as they are held, as they are mentioned, and the functions.
    mentioned, first_function = np.uint32(types.count), np.uint32(2 * types.count)
    every, typed, makers = np.arange(types.count, dtype=np.uint32), _object_types(code), _generic_makers(listing)
    is_maker = lookup(mask_of(makers[makers != NONE], len(code.functions)), values.owner(), False)
    seeds = distinct(
        np.hstack([np.stack([values.owner(), each])[:, is_maker] for each in (evidence.declared, evidence.held)])
    )
    edges = (
        types.parts,
        _reused(code, types),
        [every + mentioned, every],
        types.generic_parts() + mentioned,
        [seeds[0] + first_function, seeds[1] + mentioned],
    )
    graph = group(2 * types.count + len(code.functions), *np.hstack(edges))

    calls = values.having(Op.CALL)
    is_external = ~lookup(code.functions.is_defined & ~code.functions.is_library, values.callee(calls), True)
    calls = calls[is_external & (makers[values.function[calls]] != NONE)]
    typed[types.is_open[typed]] = VOID
    typed[calls] = listing.provenance.original[makers[values.function[calls]]] + first_function
    kind, (roots,) = number_rows(np.append(np.uint32(VOID), typed)[None])
    reached = closure(graph, roots)
    holder, part = np.stack([owners(reached.starts), reached.values])[:, reached.values < types.count]
    is_plain = types.is_bytes[part] | ~types.has_pointer[part] & (types.is_struct[part] | (roots[holder] == part))
    is_plain |= (
        (roots[holder] >= first_function) & (types.types.kind[part] == TypeKind.INTEGER) & (types.types.size[part] == 1)
    )
    classes = distinct(np.stack([holder, np.where(is_plain, np.uint32(_BYTES), types.class_of[part])]))
    is_open = mask_of(holder[types.is_open[part] & (roots[holder] >= first_function)], len(roots))
    kind = np.where(is_open[kind[1:]], np.uint32(0), kind[1:])
    held = group(len(roots), *classes[:, classes[1] != NONE])
    return Holdings(
        narrowed, Bounds(values.variable_size().clip(0, OPEN_ENDED).astype(np.uint32), kind, held, types.class_sizes)
    )


def _object_types(code: Code) -> Words:
    """For each value, the type of the variable that it declares, or of what is constructed in it. Else `VOID`."""
    values, functions, typing = code.values, code.functions, code.typing
    types, declared = typing.types, typing.evidence.declared
    found = np.where(
        (types.size[declared] == values.variable_size()) & (values.op != Op.FUNCTION), declared, np.uint32(VOID)
    )
    calls, callees = values.direct_calls()
    is_constructor = (
        np.array([structor(each) == "constructor" for each in functions.symbols], np.bool_) & functions.is_defined
    )
    is_chosen = (is_constructor | functions.promise(Promise.RETURNS_IN_MEMORY))[callees] & (
        values.argument(calls, 0) != NONE
    )
    made, callees = values.argument(calls[is_chosen], 0), callees[is_chosen]
    this = lookup(
        typing.evidence.held, np.where(is_constructor[callees], functions.body_starts[callees], np.uint32(NONE)), VOID
    )
    own = types.target[np.where(is_constructor[callees], this, declared[functions.value[callees]])]
    sizes, is_call = values.variable_size(made), values.op[made] == Op.CALL
    sizes[is_call] = values.integer(values.argument(made[is_call], 0))
    is_whole = (sizes == types.size[own]) & (found[made] == VOID)
    found[made[is_whole]] = own[is_whole]
    found[types.size[found] == 0] = VOID
    return found


def _generic_makers(listing: Listing) -> Words:
    """For each function, the generic one of Rust's containers that it allocates for: itself, or what called for it."""
    code, made_for = listing.code, listing.provenance.made_for
    is_maker = np.zeros(len(made_for), np.bool_)
    for function in listing.listed[code.functions.is_library[listing.listed]].tolist():
        name = source_name(code.functions.symbols[function])
        is_maker[function] = bool(
            name and name.paths[0].startswith(_ALLOCATING) and is_generic(name) and not name.text.endswith("}")
        )
    is_maker, copies, makers = (
        is_maker[listing.provenance.original],
        where(made_for != NONE),
        np.full_like(made_for, NONE),
    )
    for candidates in code.values.function[made_for[copies]], code.values.callee(made_for[copies]):
        makers[copies[is_maker[candidates]]] = candidates[is_maker[candidates]]
    makers[is_maker] = where(is_maker)
    return lookup(listing.provenance.original, makers, NONE)


def _reused(code: Code, types: _Types) -> Words:
    """`collect` may build a vector in the block of the one that it consumes. Gives the old and the new elements."""
    functions, table = code.functions, types.types
    collecting = where(functions.named("alloc::vec::in_place_collect::from_iter_in_place") & functions.is_defined)
    signatures = np.unique(code.typing.evidence.declared[functions.value[collecting]])
    given, which = join(group(types.count, types.members.owner, types.members.type), signatures)
    inside = closure(group(types.count, *types.parts), given)
    is_source = types.starting("IntoIter<")[inside.values]
    results = table.target[signatures[which[owners(inside.starts)[is_source]]]]
    return table.target[np.stack([inside.values[is_source], results])]
