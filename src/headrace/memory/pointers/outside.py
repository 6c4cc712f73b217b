"""The constraints of the code outside the program: unknown functions, the linker, and the user of a library."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from headrace.analysis.pointers.constraints import COLLAPSED, Access
from headrace.llvm.code import GlobalFlag, Op
from headrace.llvm.uses import anywhere_in, at
from headrace.memory.pointers.builder import Builder, Origin
from headrace.memory.pointers.calls import add_callback
from headrace.ops.arrays import NONE, Words, mask_of

_SECTION_BOUNDS = ("__start_", "__stop_", "section$")


class Outside(NamedTuple):
    """Three nodes, each of which points to an object of its own. The objects follow the functions, in this order."""

    unknown: Words
    """All that unknown code can hold."""
    user: Words
    """All that a library hands to its user."""
    library: Words
    """The C library's own memory."""


def add_outside_memory(builder: Builder) -> Outside:
    nodes = builder.nodes.add([NONE] * len(Outside._fields))
    builder.new_objects(nodes, NONE, COLLAPSED, Origin.OUTSIDE, NONE)
    outside = Outside(*nodes[:, None])
    builder.access(Access.STORE, at(outside.library), outside.library)
    return outside


def add_outside_code(builder: Builder, outside: Outside, library_variables: frozenset[str]) -> None:
    values, code = builder.values, builder.uses.code

    # Unknown code reads, writes and calls all that it can reach.
    builder.contents(outside.unknown, outside.unknown)
    builder.access(Access.STORE, anywhere_in(outside.unknown), outside.unknown)
    _call_with_everything(builder, outside.unknown, outside.unknown)

    variables = values.having(Op.GLOBAL)
    declared = variables[~values.has_flag(variables, GlobalFlag.DEFINED)]
    names = ["" if name == NONE else code.names[name] for name in values.name[declared]]
    is_known = np.array([name in library_variables for name in names], np.bool_)
    is_bound = np.array([name.startswith(_SECTION_BOUNDS) for name in names], np.bool_)
    builder.access(Access.STORE, anywhere_in(declared[is_known]), outside.library)
    builder.copies.add(declared[~is_known & ~is_bound], outside.unknown)

    # The linker makes an array of a section's variables. We take them to be the variables that nothing refers to.
    if is_bound.any():
        is_used = mask_of(np.concatenate([builder.uses.used, code.initializers.value, declared]), len(values))
        unused = variables[~is_used[variables]]
        builder.copies.add(np.tile(unused, is_bound.sum()), declared[is_bound].repeat(len(unused)))


def add_user(builder: Builder, outside: Outside, exported: Words, is_library: bool) -> None:
    """The user calls the exported functions and those that it is handed, and keeps what it gets in its own memory."""
    values, functions = builder.values, builder.uses.code.functions
    own = builder.nodes.add(NONE)
    builder.addresses.add(own, len(functions) + Outside._fields.index("user"))
    builder.access(Access.STORE, at(own), outside.user)
    builder.contents(own, outside.user)
    called = reachable_from(builder, NONE, outside.user)
    builder.copies.add(functions.value[exported], called)
    _call_with_everything(builder, called, outside.user)
    if is_library:
        variables = values.having(Op.GLOBAL)
        variables = variables[values.has_flag(variables, GlobalFlag.EXPORTED)]
        builder.copies.add(variables, outside.user)
        builder.contents(variables, outside.user)
        builder.access(Access.STORE, anywhere_in(variables[~values.has_flag(variables, GlobalFlag.CONSTANT)]), own)


def reachable_from(builder: Builder, function: ArrayLike, roots: Words) -> Words:
    """Nodes that hold the roots and all that lies behind them."""
    closure = builder.nodes.add(np.broadcast_to(function, roots.shape))
    builder.copies.add(roots, closure)
    builder.contents(closure, closure)
    return closure


def _call_with_everything(builder: Builder, pointer: Words, held: Words) -> None:
    """Passes `held` as each argument, a variadic one included, and adds the result to it."""
    count = int(builder.uses.code.functions.parameter_count.max(initial=0)) + 1
    builder.copies.add(add_callback(builder, NONE, NONE, NONE, pointer, [held] * count), held)
