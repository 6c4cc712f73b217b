"""The classes that each object holds. Those of one type, or from one generic function, are of one kind."""

import re

import numpy as np

from headrace.analysis.pointers.constraints import ANY_INSIDE, Bounds
from headrace.llvm.code import OPEN_ENDED, Code, Op, Promise
from headrace.llvm.listing import Listing
from headrace.llvm.mangling import Language, is_generic, source_name, structor, trait_of_table
from headrace.llvm.source_types import VOID, TypeKind
from headrace.memory.holdings.classes import BYTES, Classes, having_path
from headrace.ops.arrays import NONE, Words, lookup, mask_of, owners, where
from headrace.ops.relations import closure, distinct, group, join, number_rows, select

_CONTAINERS = ("alloc::", "hashbrown::", "std::collections::")
_MAKES_TEXT = re.compile(r"std::(basic_\w*string|operator\+|to_w?string)|core::fmt::Arguments::")
_AUTOMATIC_TRAITS = ("core::marker::Send", "core::marker::Sync")


class _Graph:
    """From what is known of an object to the types that it holds. The first nodes are those types."""

    def __init__(self, classes: Classes, function_count: int) -> None:
        self.mentioned = np.uint32(classes.count)
        """From here on are the types that a function names, and so may allocate."""
        self.maker, self.vector = 2 * self.mentioned, 2 * self.mentioned + np.uint32(function_count)
        """The functions as they allocate anything, and as they allocate a vector's elements."""
        self.text = self.vector + np.uint32(function_count)
        self.edges: list[Words] = [classes.parts]

    def add(self, sources: Words, targets: Words) -> None:
        self.edges.append(np.stack([sources, targets]))

    def reached(self, nodes: Words) -> Words:
        """Each node that is reached, after the index of where from."""
        found = closure(group(int(self.text) + 1, *np.hstack(self.edges)), nodes)
        return np.stack([owners(found.starts), found.values])


def object_bounds(listing: Listing, classes: Classes) -> Bounds:
    code, values, types = listing.code, listing.code.values, classes.types
    graph, nodes = _Graph(classes, len(code.functions)), _object_types(code)
    if Language.RUST in code.typing.languages:
        _add_rust_blocks(listing, classes, graph, nodes)
    calls, callees = values.direct_calls()
    nodes[calls[(having_path(code, _MAKES_TEXT) & ~code.functions.is_defined)[callees]]] = graph.text

    kind, (roots,) = number_rows(np.append(np.uint32(VOID), nodes)[None])
    holder, part = select(found := graph.reached(roots), found[1] < classes.count)
    is_whole = (roots[holder] == part) | (roots[holder] >= graph.maker) & (roots[holder] < graph.vector)
    is_whole |= np.isin(holder * np.uint64(classes.count) + part, _elements(graph, roots, classes.count))
    is_plain = classes.is_bytes[part] | ~classes.has_pointer[part] & (classes.is_struct[part] | is_whole)
    held = np.stack([holder, np.where(is_plain, np.uint32(BYTES), classes.of_type[part])])
    buffered = np.unique(holder[classes.has_buffer[part]])
    held = np.hstack([held, [buffered, np.full_like(buffered, ANY_INSIDE)]])
    # The block of a `vector<char>` may be an arena.
    is_open = mask_of(holder[classes.starts_with_buffer[part] & is_whole], len(roots))
    is_open |= lookup(
        (types.kind == TypeKind.INTEGER) & (types.size == 1), np.where(roots < classes.count, roots, NONE), False
    )
    kind = np.where(is_open[kind[1:]], np.uint32(0), kind[1:])

    tables, table, trait = _rust_tables(code, classes)
    kind[tables] = len(roots) + np.arange(len(tables))
    texts = where(roots == graph.text)
    held = np.hstack(
        [select(held, held[1] != NONE), [texts, np.full_like(texts, BYTES)], [table + np.uint32(len(roots)), trait]]
    )
    extents = values.variable_size().clip(0, OPEN_ENDED).astype(np.uint32)
    return Bounds(extents, kind, group(len(roots) + len(tables), *distinct(held)), classes.sizes(), classes.table)


def _elements(graph: _Graph, roots: Words, count: int) -> Words:
    """The kinds of vectors with their elements, each pair as one number."""
    source, target = select(edges := np.hstack(graph.edges), edges[0] >= graph.vector)
    is_used = np.isin(source, roots)
    keys: Words = roots.searchsorted(source[is_used]).astype(np.uint64) * np.uint64(count) + target[is_used]
    return keys


def _object_types(code: Code) -> Words:
    """For each value, the type of the variable that it declares, or of what is made in it. Else `VOID`."""
    values, functions, evidence, types = code.values, code.functions, code.typing.evidence, code.typing.types
    is_variable = (types.size[evidence.declared] == values.variable_size()) & (values.op != Op.FUNCTION)
    found: Words = evidence.declared * is_variable
    results = types.target[evidence.declared[functions.value]]
    calls, callees = values.direct_calls()
    # An allocator of C++ gives a pointer to its elements.
    is_typed = functions.is_library & (functions.language == Language.CXX) & (types.kind[results] == TypeKind.POINTER)
    found[calls[is_typed[callees]]] = types.target[results[callees[is_typed[callees]]]]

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


def _add_rust_blocks(listing: Listing, classes: Classes, graph: _Graph, nodes: Words) -> None:
    """Rust allocates bytes. But a generic container can only make of them what its own types are made of."""
    code, values, evidence, original = (
        listing.code,
        listing.code.values,
        listing.code.typing.evidence,
        listing.provenance.original,
    )
    calls, callees = values.direct_calls()
    is_allocating = (code.functions.is_library & (code.functions.language == Language.RUST))[callees]
    calls, callees = calls[is_allocating], callees[is_allocating]
    is_vector = having_path(code, re.compile("alloc::raw_vec::RawVecInner::"))[callees]
    is_vector &= having_path(code, re.compile(r"alloc::|u8::|\["))[values.function[calls]]
    makers = np.where(is_vector, original[values.function[calls]], _generic_makers(listing)[values.function[calls]])

    owner = values.owner()
    is_seed = lookup(mask_of(makers[makers != NONE], len(original)), owner, False)
    function, named = distinct(
        np.hstack([select(np.stack([owner, each]), is_seed) for each in (evidence.declared, evidence.held)])
    )
    every = np.arange(classes.count, dtype=np.uint32)
    graph.add(function + graph.maker, named + graph.mentioned)
    graph.add(*(classes.mentions() + graph.mentioned))

    users = np.unique(makers[is_vector])
    user, named = graph.reached(users + graph.maker)
    is_mentioned = (named >= graph.mentioned) & (named < graph.maker)
    user, named = users[user[is_mentioned]], named[is_mentioned] - graph.mentioned
    is_buffer = classes.starting("RawVec<")[named]
    graph.add(user[is_buffer] + graph.vector, classes.types.target[named[is_buffer]])
    graph.add(every + graph.mentioned, every)
    graph.add(*_reused(code, classes))

    is_known = (makers != NONE) & (~is_vector | np.isin(makers, user[is_buffer]))
    nodes[calls[is_known]] = (makers + np.where(is_vector, graph.vector, graph.maker))[is_known]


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
