"""The classes that each object holds. Those of one type, or from one generic function, are of one kind."""

import re

import numpy as np

from headrace.analysis.pointers.constraints import ANY_INSIDE, PLAIN_DATA, Bounds
from headrace.llvm.code import OPEN_ENDED, Code, Op, Promise
from headrace.llvm.listing import Listing
from headrace.llvm.mangling import Language, is_generic, source_name, structor, trait_of_table
from headrace.llvm.source_types import VOID, TypeKind
from headrace.memory.holdings.classes import FUNCTION, Classes, having_path
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, owners, where
from headrace.ops.relations import closure, distinct, group, join, number_rows, select

_CONTAINERS = ("alloc::", "hashbrown::", "std::collections::")
_MAKES_TEXT = re.compile(r"std::(basic_\w*string|operator\+|to_w?string)")
_MAKES_FORMATTER = re.compile("core::fmt::Arguments::")
_MAKES_VECTOR, _OF_VECTORS = (
    re.compile("alloc::raw_vec::RawVec(Inner::|::grow_one)"),
    re.compile(r"alloc::|u8::|\[|.*::(to_vec|from_elem)$"),
)
_MAKES_BOX = re.compile(r"alloc::boxed::Box::(try_)?new(_uninit|_zeroed)?(_in)?$")
_AUTOMATIC_TRAITS = ("core::marker::Send", "core::marker::Sync")


class _Graph:
    """From what is known of an object to the types that it holds. The first nodes are those types."""

    def __init__(self, classes: Classes) -> None:
        self.mentioned = np.uint32(classes.count)
        """From here on are the types that a function names, and so may allocate."""
        self.text, self.formatter, self.code, self.maker = 2 * self.mentioned + np.arange(4, dtype=np.uint32)
        """The characters of a string and of `format_args!`, a function, and then the functions as they allocate."""
        self._edges = [classes.parts]

    def add(self, sources: Words, targets: Words) -> None:
        self._edges.append(np.stack([sources, targets]))

    def reached(self, nodes: Words) -> Words:
        """Each node that is reached, after the index of where from."""
        edges = np.hstack(self._edges)
        found = closure(group(int(max(edges.max(initial=self.maker), nodes.max(initial=0))) + 1, *edges), nodes)
        return np.stack([owners(found.starts), found.values])


def object_bounds(listing: Listing, classes: Classes, made: Words) -> Bounds:
    code, values, types = listing.code, listing.code.values, classes.types
    graph, nodes, (calls, callees) = _Graph(classes), made.copy(), values.direct_calls()
    # An allocator of C++ gives a pointer to its elements.
    results = types.target[code.typing.evidence.declared[code.functions.value]]
    is_cxx = code.functions.is_library & (code.functions.language == Language.CXX)
    is_typed = (is_cxx & (types.kind[results] == TypeKind.POINTER))[callees]
    nodes[calls[is_typed]], is_array = types.target[results[callees[is_typed]]], mask_of(calls[is_typed], len(values))
    # The block of a `vector<char>` may be an arena.
    nodes[is_array & (types.size[nodes] <= 1)] = VOID
    if Language.RUST in code.typing.languages:
        _add_rust_blocks(listing, classes, graph, nodes, is_array)
    sizes = (types.size.take(nodes, mode="clip") * (nodes < classes.count)).clip(0, OPEN_ENDED).astype(np.uint32)
    texts = calls[(having_path(code, _MAKES_TEXT) & ~code.functions.is_defined)[callees]]
    nodes[texts], sizes[texts], is_array[texts], nodes[code.functions.value] = graph.text, 1, True, graph.code

    nodes[calls[(having_path(code, _MAKES_FORMATTER) & ~code.functions.is_defined)[callees]]] = graph.formatter
    formatters = where(classes.starting("Formatter"))
    graph.add(np.full_like(formatters, graph.formatter), formatters)

    # Rust builds nothing else in a box or a vector of bytes, as its arenas ask the allocator themselves.
    is_rust_block = (values.op == Op.CALL) & code.written_in(Language.RUST) & (nodes != VOID)
    kind, (roots,) = number_rows(np.append(np.uint32(VOID), nodes)[None])
    held, is_open = _held_classes(graph, classes, roots)
    kind = np.where(is_open[kind[1:]] & ~is_rust_block, np.uint32(0), kind[1:])
    held, kind_count = _add_constants(code, classes, kind, held, len(roots))
    extents = np.maximum(values.variable_size().clip(0, OPEN_ENDED).astype(np.uint32), sizes * ~is_array)
    # Rust has variables of no size, such as closures that capture nothing.
    extents[(values.op == Op.LOCAL) & code.written_in(Language.RUST) & (extents == 0)] = 1
    return Bounds(
        extents, sizes * is_array, kind, group(kind_count, *_with_unions(classes, held)), classes.sizes(), classes.table
    )


def _add_constants(code: Code, classes: Classes, kind: Words, held: Words, first: int) -> tuple[Words, int]:
    """Gives Rust's tables, and the constants that are surely none, kinds from `first` on. Also counts all kinds."""
    tables, table, trait = _rust_tables(code, classes)
    kind[tables] = first + np.arange(len(tables))
    # A table in a constant has no name. But its second and third words are numbers, unlike those of most constants.
    given, any_data = code.initializers, first + len(tables)
    others = given.owner[np.isin(given.offset, np.array([1, 2]) * code.pointer_size) & (given.stride == 0)]
    others = others[(kind[others] == 0) & (code.values.name[others] == NONE) & (Language.RUST in code.typing.languages)]
    kind[others], data = any_data, np.arange(PLAIN_DATA + 1, classes.table, dtype=np.uint32)
    return np.hstack([held, [table + np.uint32(first), trait], [np.full_like(data, any_data), data]]), any_data + 1


def _with_unions(classes: Classes, held: Words) -> Words:
    """A kind that holds a class also holds each union of it with others."""
    members = [(member, union) for each, union in classes.unions.items() for member in each]
    unions = group(len(classes.sizes()), *np.array(members, np.uint32).reshape(-1, 2).T)
    return distinct(np.hstack([held, join(unions, held[1], held[0])[::-1]]))


def _held_classes(graph: _Graph, classes: Classes, roots: Words) -> tuple[Words, Mask]:
    """The index of each root with its classes, and whether it may hold any."""
    holder, part = select(found := graph.reached(roots), found[1] < classes.count)
    is_whole = (roots[holder] == part) | (roots[holder] >= graph.maker)
    is_plain = classes.is_bytes[part] | ~classes.has_pointer[part] & is_whole
    others = {
        PLAIN_DATA: where(np.isin(roots, (graph.text, graph.formatter))),
        FUNCTION: where(roots == graph.code),
        ANY_INSIDE: holder[classes.has_buffer[part]],
    }
    held = np.hstack(
        [
            [holder, classes.erased[part]],
            [holder, np.where(is_plain, np.uint32(PLAIN_DATA), classes.of_type[part])],
            *([holders, np.full_like(holders, each)] for each, holders in others.items()),
        ]
    )
    return select(held, held[1] != NONE), mask_of(holder[classes.starts_with_buffer[part] & is_whole], len(roots))


def object_types(code: Code) -> Words:
    """For each value, the type of the variable that it declares, or of what is made in it. Else `VOID`."""
    values, functions, evidence, types = code.values, code.functions, code.typing.evidence, code.typing.types
    is_variable = (types.size[evidence.declared] == values.variable_size()) & (values.op != Op.FUNCTION)
    found: Words = evidence.declared * is_variable
    results = types.target[evidence.declared[functions.value]]
    calls, callees = values.direct_calls()
    is_constructor = np.array([structor(each) == "constructor" for each in functions.symbols], np.bool_)
    is_constructor &= functions.is_defined
    results[is_constructor] = types.target[evidence.held[functions.body_starts[is_constructor]]]
    is_making = (is_constructor | functions.promise(Promise.RETURNS_IN_MEMORY))[callees] & (
        values.argument(calls, 0) != NONE
    )
    made, own = values.argument(calls[is_making], 0), results[callees[is_making]]
    sizes, is_call = values.variable_size(made), values.op[made] == Op.CALL
    sizes[is_call] = values.integer(values.argument(made[is_call], 0))
    is_whole = (sizes == types.size[own]) & (found[made] == VOID)
    found[made[is_whole]] = own[is_whole]
    found[types.size[found] == 0] = VOID
    return found


def _add_rust_blocks(listing: Listing, classes: Classes, graph: _Graph, nodes: Words, is_array: Mask) -> None:
    """Rust allocates bytes. But a generic container can only make of them what its own types are made of."""
    code, types, original = listing.code, classes.types, listing.provenance.original
    values, evidence, (calls, callees) = code.values, code.typing.evidence, code.values.direct_calls()
    is_allocating = (code.functions.is_library & (code.functions.language == Language.RUST))[callees]
    calls, callees = calls[is_allocating], callees[is_allocating]
    is_vector = having_path(code, _MAKES_VECTOR)[callees] & having_path(code, _OF_VECTORS)[values.function[calls]]
    generic = _generic_makers(listing)
    makers = np.where(is_vector, original[values.function[calls]], generic[values.function[calls]])
    # A function that only returns what it allocates has its block at each of its calls.
    makers = np.where((makers == NONE) | having_path(code, _MAKES_BOX)[callees], generic[callees], makers)
    calls, makers, is_vector = (each[makers != NONE] for each in (calls, makers, is_vector))
    nodes[calls] = makers + graph.maker

    owner = values.owner()
    is_seed = lookup(mask_of(makers, len(original)), owner, False)
    seeds = np.hstack([select(np.stack([owner, each]), is_seed) for each in (evidence.declared, evidence.held)])
    graph.add(*(distinct(seeds) + np.array([[graph.maker], [graph.mentioned]])))
    graph.add(*(classes.mentions() + graph.mentioned))

    # A function that names one kind of vector allocates its elements.
    users = np.unique(makers[is_vector])
    user, named = select(found := graph.reached(users + graph.maker), found[1] < graph.text)
    is_buffer = classes.starting("RawVec<")[named - graph.mentioned]
    user, element = distinct(np.stack([users[user], types.target[named - graph.mentioned]])[:, is_buffer])
    elements = np.zeros_like(original)
    elements[user] = element * (np.bincount(user)[user] == 1)
    is_vector &= types.size[elements[makers]] != 0
    nodes[calls[is_vector]], is_array[calls[is_vector]] = elements[makers[is_vector]], True

    results = types.target[evidence.declared[code.functions.value[makers]]]
    is_box = having_path(code, _MAKES_BOX)[makers] & (types.kind[results] == TypeKind.POINTER)
    nodes[calls[is_box]] = types.target[results[is_box]]
    every = np.arange(classes.count, dtype=np.uint32)
    graph.add(every + graph.mentioned, every)
    graph.add(*_reused(code, classes))


def _generic_makers(listing: Listing) -> Words:
    """For each function, the generic one of Rust's containers that it allocates for: itself, or what called for it."""
    code, (original, made_for, *_) = listing.code, listing.provenance
    is_maker = np.zeros(len(made_for), np.bool_)
    for function in listing.listed[code.functions.is_library[listing.listed]].tolist():
        name = source_name(code.functions.symbols[function])
        is_container = name and name.paths[0].startswith(_CONTAINERS) and not name.text.endswith("}")
        is_maker[function] = bool(name and is_container and is_generic(name))
    is_maker, copies, makers = is_maker[original], where(made_for != NONE), np.full_like(made_for, NONE)
    for candidates in code.values.function[made_for[copies]], code.values.callee(made_for[copies]):
        makers[copies[is_maker[candidates]]] = candidates[is_maker[candidates]]
    makers[is_maker] = where(is_maker)
    return lookup(original, makers, NONE)


def _reused(code: Code, classes: Classes) -> Words:
    """`collect` may build a vector in the block of the one that it consumes. Gives the old and the new elements."""
    functions, types = code.functions, classes.types
    collecting = where(functions.named("alloc::vec::in_place_collect::from_iter_in_place") & functions.is_defined)
    signatures = np.unique(code.typing.evidence.declared[functions.value[collecting]])
    given, which = join(group(classes.count, classes.members.owner, classes.members.type), signatures)
    inside = closure(group(classes.count, *classes.parts), given)
    is_source = classes.starting("IntoIter<")[inside.values]
    results = types.target[signatures[which[owners(inside.starts)[is_source]]]]
    return types.target[np.stack([inside.values[is_source], results])]


def _rust_tables(code: Code, classes: Classes) -> tuple[Words, Words, Words]:
    """The tables, and the index of each with its classes. One also serves for the supertraits whose methods it has."""
    values, given = code.values, code.initializers
    variables = where((values.op == Op.GLOBAL) & (values.name != NONE))
    traits = {row: each for row in variables.tolist() if (each := trait_of_table(code.names[values.name[row]]))}
    slots, pairs = group(len(values), given.owner, given.value), []
    for index, (table, trait) in enumerate(traits.items()):
        methods = slots.of(table)[values.op[slots.of(table)] == Op.FUNCTION]
        names = filter(None, (source_name(code.functions.symbols[each]) for each in values.detail[methods].tolist()))
        own = {trait, *_AUTOMATIC_TRAITS, *(each.paths[-1].rpartition("::")[0] for each in names)}
        pairs += [(index, classes.table), *((index, classes.of_trait(each)) for each in own)]
    table, held = np.array(pairs, np.uint32).reshape(-1, 2).T
    return np.array(list(traits), np.uint32), table, held
