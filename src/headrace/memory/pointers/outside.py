"""The constraints of the code outside the program: unknown functions, plug-ins, the linker, and the user of a library.

What unknown code is handed, and all that lies behind it, has *escaped*. To hand all of that back would join every part
of a program that uses a library. So unknown code gives *foreign* pointers, to one object that stands for whatever has
escaped. A call through one may be external, and each function that has escaped is an entry.

A plug-in is code that `dlsym` finds. It has foreign pointers of its own, and writes them only into what it is handed.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from headrace.analysis.pointers.constraints import (
    COLLAPSED,
    ESCAPES,
    FOREIGN,
    LENT,
    READ_ONLY,
    WRITE_ONLY,
    Access,
    Callees,
)
from headrace.llvm.code import Code, GlobalFlag, Op
from headrace.llvm.mangling import source_name
from headrace.llvm.uses import anywhere_in, at
from headrace.memory.pointers.builder import Builder, Origin
from headrace.memory.pointers.calls import add_callback
from headrace.ops.arrays import NONE, Words

LIBRARY_MEMORY = COLLAPSED | LENT
_SECTION_BOUND = re.compile(r"__(?:start|stop)_(.+)|section\$(?:start|end)\$(.+)")
_STANDARD_TABLE = re.compile(r"(vtable|VTT) for (std|__cxxabiv1)::")


class Outside(NamedTuple):
    """Five nodes, each of which points to an object of its own. The objects follow the functions, in this order."""

    unknown: Words
    """All that unknown code can hold."""
    user: Words
    """All that a library hands to its user."""
    plug_in: Words
    """All that calls of plug-ins are handed."""
    virtual: Words
    """Every table of virtual functions that a standard library defines, and each function in one."""
    library: Words
    """The C library's own memory."""


def add_outside_memory(builder: Builder) -> Outside:
    nodes = builder.nodes.add([NONE] * len(Outside._fields))
    flags = [COLLAPSED | FOREIGN | READ_ONLY * (name in ("unknown", "plug_in")) for name in Outside._fields]
    flags[Outside._fields.index("library")] = LIBRARY_MEMORY
    flags[Outside._fields.index("virtual")] = COLLAPSED | READ_ONLY
    builder.new_objects(nodes, NONE, flags, Origin.OUTSIDE, NONE)
    outside = Outside(*nodes[:, None])
    builder.access(Access.STORE, at(outside.library), outside.library)
    builder.access(Access.INITIALIZE, at(outside.virtual), outside.virtual)
    return outside


def add_unknown_code(builder: Builder, callees: Callees, outside: Outside) -> tuple[Words, Words]:
    """Gives two nodes, with the foreign pointers of unknown code and of plug-ins."""
    reached, pointers = builder.nodes.add(NONE), []
    builder.copies.add(outside.plug_in, reached)
    for name, handed, escaped in ("unknown", outside.unknown, outside.unknown), ("plug_in", outside.plug_in, reached):
        # A load through a foreign pointer gives another. What is stored through it escapes, by way of a second object.
        foreign, own = builder.nodes.add(NONE), outside_object(builder.uses.code, name)
        builder.addresses.add(foreign, own)
        builder.new_objects(foreign, NONE, COLLAPSED | FOREIGN | WRITE_ONLY, Origin.OUTSIDE, NONE)
        builder.access(Access.INITIALIZE, at(foreign), foreign)
        callees.result[own] = foreign[0]

        builder.access(Access.CONTENTS, at(escaped), escaped, ESCAPES)
        builder.access(Access.STORE, anywhere_in(handed), foreign)
        builder.copies.add(call_with(builder, NONE, NONE, NONE, escaped, foreign), escaped)
        pointers.append(foreign)
    callees.result[outside_object(builder.uses.code, "virtual")] = outside.virtual[0]
    return pointers[0], pointers[1]


def outside_object(code: Code, name: str) -> int:
    return len(code.functions) + Outside._fields.index(name)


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
    standard = [row for name, row in declared.items() if _is_standard_variable(name)]
    unknown = sorted(set(declared.values()) - {*bounds, *known, *standard})
    builder.access(Access.STORE, anywhere_in(np.array(standard, np.uint32)), outside.virtual)
    builder.access(Access.STORE, anywhere_in(np.array(known, np.uint32)), outside.library)
    builder.copies.add(np.array(unknown, np.uint32), outside.unknown)

    # The linker makes an array of a section's variables. A linker script may give its bounds any names.
    for variable, section in sections.items():
        name = "$".join(section.split(",")[:2])
        rows = [row for row, bounded in bounds.items() if bounded == name] or unknown
        builder.copies.add(np.full(len(rows), variable, np.uint32), np.array(rows, np.uint32))


def _is_standard_variable(symbol: str) -> bool:
    """Of C++ or Rust, such as `std::cout` or a table of virtual functions. No type's description leads anywhere."""
    name = source_name(symbol)
    return symbol.startswith("_ZTI") or bool(name and (name.is_standard or _STANDARD_TABLE.match(name.text)))


def add_user(builder: Builder, outside: Outside, exported: Words, is_library: bool) -> None:
    """The user calls the exported functions and those that it is handed, and keeps what it gets in its own memory."""
    values, functions = builder.values, builder.uses.code.functions
    own = builder.nodes.add(NONE)
    builder.addresses.add(own, outside_object(builder.uses.code, "user"))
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
