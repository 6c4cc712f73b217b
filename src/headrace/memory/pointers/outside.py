"""The constraints of the code outside the program: unknown functions, the linker, and the user of a library.

What unknown code is handed, and all that lies behind it, has *escaped*. To hand all of that back would join every part
of a program that uses a library. So unknown code gives *foreign* pointers, to one object that stands for whatever has
escaped. A call through one may be external, and each function that has escaped is an entry.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from headrace.analysis.pointers.constraints import COLLAPSED, Access, Callees
from headrace.llvm.code import Code, GlobalFlag, Op
from headrace.llvm.uses import anywhere_in, at
from headrace.memory.pointers.builder import Builder, Origin
from headrace.memory.pointers.calls import add_callback
from headrace.ops.arrays import NONE, Words

_SECTION_BOUND = re.compile(r"__(?:start|stop)_(.+)|section\$(?:start|end)\$(.+)")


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


def add_unknown_code(builder: Builder, callees: Callees, outside: Outside) -> Words:
    """Unknown code reads, writes and calls all that has escaped. Gives a node that holds only the foreign pointer."""
    foreign, own = builder.nodes.add(NONE), foreign_object(builder.uses.code)
    builder.addresses.add(foreign, own)
    callees.result[own] = foreign[0]
    builder.contents(outside.unknown, outside.unknown)
    builder.access(Access.STORE, anywhere_in(outside.unknown), foreign)
    builder.copies.add(call_with(builder, NONE, NONE, NONE, outside.unknown, foreign), outside.unknown)
    return foreign


def foreign_object(code: Code) -> int:
    return len(code.functions) + Outside._fields.index("unknown")


def declared_variables(code: Code) -> dict[str, int]:
    """The rows of the global variables that the program does not define."""
    values, variables = code.values, code.values.having(Op.GLOBAL)
    declared = variables[~values.has_flag(variables, GlobalFlag.DEFINED) & (values.name[variables] != NONE)]
    return {code.names[values.name[row]]: row for row in declared.tolist()}


def add_variables(
    builder: Builder, outside: Outside, declared: dict[str, int], is_known: Callable[[str], bool]
) -> None:
    """A variable that the program does not define is a library's, unknown code's, or the bound of a linker section."""
    sections = builder.uses.code.sections
    bounds = {row: (found[1] or found[2]) for name, row in declared.items() if (found := _SECTION_BOUND.match(name))}
    known = [row for name, row in declared.items() if row not in bounds and is_known(name)]
    unknown = sorted(set(declared.values()) - {*bounds, *known})
    builder.access(Access.STORE, anywhere_in(np.array(known, np.uint32)), outside.library)
    builder.copies.add(np.array(unknown, np.uint32), outside.unknown)

    # The linker makes an array of a section's variables. A linker script may give its bounds any names.
    for variable, section in sections.items():
        name = "$".join(section.split(",")[:2])
        rows = [row for row, bounded in bounds.items() if bounded == name] or unknown
        builder.copies.add(np.full(len(rows), variable, np.uint32), np.array(rows, np.uint32))


def add_user(builder: Builder, outside: Outside, exported: Words, is_library: bool) -> None:
    """The user calls the exported functions and those that it is handed, and keeps what it gets in its own memory."""
    values, functions = builder.values, builder.uses.code.functions
    own = builder.nodes.add(NONE)
    builder.addresses.add(own, len(functions) + Outside._fields.index("user"))
    builder.access(Access.STORE, at(own), outside.user)
    builder.contents(own, outside.user)
    called = builder.nodes.add(NONE)
    builder.copies.add(outside.user, called)
    builder.contents(called, called)
    builder.copies.add(functions.value[exported], called)
    builder.copies.add(call_with(builder, NONE, NONE, NONE, called, outside.user), outside.user)
    if is_library:
        variables = values.having(Op.GLOBAL)
        variables = variables[values.has_flag(variables, GlobalFlag.EXPORTED)]
        builder.copies.add(variables, outside.user)
        builder.contents(variables, outside.user)
        builder.access(Access.STORE, anywhere_in(variables[~values.has_flag(variables, GlobalFlag.CONSTANT)]), own)


def call_with(
    builder: Builder, caller: ArrayLike, rows: ArrayLike, via: ArrayLike, pointers: Words, held: Words
) -> Words:
    """Callbacks that get `held` as each argument, a variadic one included. Gives the nodes of their results."""
    count = int(builder.uses.code.functions.parameter_count.max(initial=0)) + 1
    return add_callback(builder, caller, rows, via, pointers, [held] * count)
