"""What the effects of external functions mean for points-to sets.

A model is applied at each direct call, and once more to the function's own parameters for the calls through pointers.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from headrace.analysis.pointers.constraints import Access, Callees
from headrace.llvm.code import OPEN_ENDED, UNBOUNDED, GlobalFlag, Kind, Numbers, Op, Promise, Values
from headrace.llvm.mangling import Language
from headrace.llvm.opcodes import Binary
from headrace.llvm.uses import Places, Uses, at
from headrace.memory.effects import (
    NEW,
    RESULT,
    UNKNOWN,
    AccessPath,
    Assign,
    Callback,
    Copy,
    Effect,
    Model,
    Move,
    Read,
    Root,
    Size,
    Store,
    Transfer,
    Write,
    argument,
    is_allocator,
    paths_accessed,
    paths_used,
)
from headrace.memory.models import Models
from headrace.memory.pointers.builder import Arguments, Builder, Origin
from headrace.memory.pointers.calls import add_callback, arguments_of, by_position
from headrace.memory.pointers.outside import (
    LIBRARY_MEMORY,
    Outside,
    add_unknown_code,
    add_variables,
    call_with,
    declared_variables,
)
from headrace.memory.pointers.transfers import Buffers, add_transfers
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group, join
from headrace.ops.tables import Table, rows_at

PLUG_IN = AccessPath(Root.SYMBOL)
"""The foreign pointers of plug-ins."""
_GIVEN = (Root.ARGUMENT, Root.REST, Root.ONWARD)


class PathNodes(NamedTuple):
    row: Words
    """A direct call, or `NONE` for all calls of the function through pointers."""
    callee: Words
    node: Words


class Externals(NamedTuple):
    is_unknown: Mask
    """For each function, whether it is used and has neither a body nor a model."""
    calls_back_at_once: Mask
    """For each function, whether all its callbacks are immediate."""
    returns_first: Mask
    """For each function, whether its result is only ever a pointer into the object of its first argument."""
    returns_new: Mask
    returns_held: Mask
    """And whether it is only ever a new object, or only ever leads where a pointer does that an argument points to."""
    shared: dict[AccessPath, int]
    """The nodes of `UNKNOWN`, of `PLUG_IN` and of the library's named objects."""
    pointers: dict[AccessPath, Table[PathNodes]]
    """The nodes of the pointers that models access memory through, other than arguments and those."""


def add_externals(builder: Builder, callees: Callees, outside: Outside, models: Models, is_taken: Mask) -> Externals:
    """Also marks in `is_taken` the functions that the program looks up by name."""
    values, functions = builder.values, builder.uses.code.functions
    calls, callee = values.direct_calls()
    calls_of = group(len(functions), callee, calls)
    by_model = models.group(functions.symbols, ~functions.is_defined & (is_taken | (calls_of.counts > 0)))
    is_immediate, returns_first, returns_new, returns_held = np.zeros((4, len(functions)), np.bool_)
    shared = _Shared(builder, callees, outside, is_taken, models, [*by_model])
    none = np.full(1, NONE, np.uint32)
    _Calls(shared, none, none, none, arguments_of(builder, calls[:0]), none, none).apply(models.initial)

    moving = {model: members for model, members in by_model.items() if model is None or any(map(_needs_nodes, model))}
    for model, members in moving.items():
        rows, callee = join(calls_of, members, members)
        passed, results, no_rest = arguments_of(builder, rows), builder.results_of(rows), np.full_like(rows, NONE)
        _Calls(shared, values.function[rows], rows, callee, passed, no_rest, results).apply(model)
        is_immediate[members] = {each.is_immediate for each in model or () if isinstance(each, Callback)} == {True}
        given = {each.value.split()[0] for each in model or () if isinstance(each, Assign) and each.target == RESULT}
        returns_first[members], returns_new[members] = (
            given == {argument(0)},
            given == {NEW} and not any(isinstance(each, Store) for each in model or ()),
        )
        returns_held[members] = bool(given) and all(
            each.root is Root.ARGUMENT and len(each.steps) == 1 for each in given
        )

    for model, members in moving.items():
        if len(taken := members[is_taken[members]]):
            # An allocator's object is made at each site that calls it, so the function itself makes none.
            callees.allocates[taken] = allocates = is_allocator(model)
            own = [Assign(RESULT, argument(0))] if callees.resized[taken[0]] == 0 else []
            others = model and tuple(
                each for each in model if not (allocates and (NEW in paths_used(each) or each in own))
            )
            passed, rest, results = by_position(callees.parameters, taken), callees.rest[taken], callees.result[taken]
            _Calls(shared, taken, np.full_like(taken, NONE), taken, passed, rest, results).apply(others)
    add_transfers(builder, shared.flow, shared.sent, shared.received)
    is_unknown = mask_of(by_model.get(None, calls[:0]), len(functions))
    named = {AccessPath(Root.STATE, name=name): node for name, node in shared.state.items()}
    return Externals(
        is_unknown,
        is_immediate,
        returns_first,
        returns_new,
        returns_held,
        named | {UNKNOWN: int(outside.unknown[0]), PLUG_IN: int(shared.plug_in[0])},
        dict(shared.pointers),
    )


def _needs_nodes(effect: Effect) -> bool:
    """Most models only read and write plain data through their arguments."""
    if isinstance(effect, Read | Write):
        return _has_own_nodes(effect.pointer.split()[0])
    return not (
        isinstance(effect, Assign) and effect.target == RESULT and effect.value.root in (Root.DERIVED, Root.TEXT)
    )


def _has_own_nodes(path: AccessPath) -> bool:
    return bool(path.steps) or path.root in (Root.NEW, Root.HIDDEN, Root.CALLBACK)


def is_given(path: AccessPath) -> bool:
    """Whether the path stays within the objects that arguments point to."""
    return path.root in _GIVEN and not path.split()[0].steps


def size_at(uses: Uses, calls: Words, size: Size | None) -> tuple[Numbers, Numbers]:
    """At each call: the bytes where they are a constant, and a constant that they are a multiple of. Else 0."""
    if size is None:
        return np.zeros(len(calls), np.int64), np.zeros(len(calls), np.int64)
    unit = np.full(len(calls), size.factor * (uses.code.pointer_size if size.is_in_words else 1))
    is_constant, is_direct = np.ones(len(calls), np.bool_), calls != NONE
    for position in size.positions:
        operands = np.full_like(calls, NONE)
        operands[is_direct] = uses.values.argument(calls[is_direct], position)
        constant = uses.values.integer(operands)
        is_constant &= constant > 0
        unit *= np.maximum(constant, _factor(uses.values, operands)).clip(1, OPEN_ENDED)
        unit = np.minimum(unit, OPEN_ENDED)
    return unit * is_constant, unit * (is_constant | (unit > 1))


def _factor(values: Values, rows: Words) -> Numbers:
    """A constant that each value is visibly a multiple of, else 0."""
    computed = where(lookup(values.op, rows, Op.OTHER_CONSTANT) == Op.BINARY)
    operator = values.operator(rows[computed])
    left, right = (values.integer(values.operand(rows[computed], side)) for side in range(2))
    factor = np.zeros(len(rows), np.int64)
    factor[computed] = np.select([operator == Binary.MUL, operator == Binary.SHL], [left | right, 1 << (right & 15)])
    return factor


class _Shared:
    """What the calls of all external functions have in common."""

    def __init__(
        self,
        builder: Builder,
        callees: Callees,
        outside: Outside,
        is_taken: Mask,
        models: Models,
        used: list[Model | None],
    ) -> None:
        self.builder, self.outside, self.is_taken = builder, outside, is_taken
        self.foreign, self.plug_in = add_unknown_code(builder, callees, outside)
        self.flow, self.variables = builder.flow, declared_variables(builder.uses.code)
        self.hidden: dict[str, Words] = defaultdict(lambda: builder.nodes.add(NONE))
        self.kept = builder.nodes.add(NONE)
        """The arguments of all unknown functions."""
        self.pointers: dict[AccessPath, Table[PathNodes]] = defaultdict(lambda: Table(PathNodes))
        self.sent: list[Buffers] = []
        self.received: list[Buffers] = []

        # An object that is only ever written needs no place in memory.
        effects = (
            effect for model in (models.initial, *used) for effect in model or () if not isinstance(effect, Write)
        )
        named = {path.name for effect in effects for path in paths_used(effect) if path.root is Root.STATE}
        names = sorted(named - self.variables.keys())
        nodes = builder.nodes.add(np.full(len(names), NONE))
        builder.new_objects(nodes, NONE, LIBRARY_MEMORY, Origin.OUTSIDE, NONE)
        self.state = dict(zip(names, nodes.tolist(), strict=True)) | self.variables

        # Where no initial effect says otherwise, the pointers in the library's memory lead back into it.
        preset = {effect.pointer.name for effect in models.initial if isinstance(effect, Store)}
        plain = nodes[[name not in preset for name in names]]
        builder.access(Access.STORE, at(plain), plain)
        declared = {name: row for name, row in self.variables.items() if name not in preset}
        add_variables(builder, outside, declared, models.has_variable)

    @cached_property
    def exported(self) -> dict[str, int]:
        """The functions and variables that the dynamic linker knows."""
        code, values, variables = self.builder.uses.code, self.builder.values, self.builder.values.having(Op.GLOBAL)
        variables = variables[values.has_flag(variables, GlobalFlag.EXPORTED) & (values.name[variables] != NONE)]
        found = {code.names[values.name[row]]: row for row in variables.tolist()}
        functions = code.functions
        return found | {functions.symbols[each]: int(functions.value[each]) for each in where(functions.is_exported)}

    def look_up(self, names: Words, nodes: Words) -> None:
        """Each node gets the symbol of that name. A name that is no constant may be any of the program's strings."""
        builder, code = self.builder, self.builder.uses.code
        builder.copies.add(self.plug_in, nodes)
        for name, node in zip(names.tolist(), nodes.tolist(), strict=True):
            places = builder.uses.places(np.array([name] if name != NONE else [], np.uint32))
            constants = [row for row in places.base[~places.is_moved].tolist() if row in code.texts]
            texts = {code.string(row) or "" for row in constants or code.texts}
            rows = np.array([self.exported[text] for text in sorted(texts & self.exported.keys())], np.uint32)
            if not constants:
                # The plug-in already stands for each symbol that is outside the program.
                outside = [*code.functions.value[~code.functions.is_defined], *declared_variables(code).values()]
                rows = rows[~np.isin(rows, outside)]
            builder.copies.add(rows, np.full_like(rows, node))
            self.is_taken |= mask_of(rows, len(code.values))[code.functions.value]


@dataclass
class _Calls:
    """Calls that share a model. The arrays have an element for each call, and so have those that the methods give."""

    shared: _Shared
    caller: Words
    rows: Words
    callee: Words
    arguments: Arguments
    rest: Words
    """The node of any further arguments."""
    result: Words
    callback_results: list[Words] = field(default_factory=list)
    known: dict[AccessPath, Words] = field(default_factory=dict)
    accessed: set[AccessPath] = field(default_factory=set)

    @property
    def builder(self) -> Builder:
        return self.shared.builder

    def apply(self, model: Model | None) -> None:
        builder = self.builder
        if not len(self.rows):
            return
        if model is None:
            self.add_unknown()
        for effect in model or ():
            match effect:
                case Assign(target, value):
                    builder.copies.add(self.nodes(value), self.nodes(target))
                case Store(pointer, value):
                    builder.access(Access.STORE, self.places(pointer), self.nodes(value))
                case Copy(target, source, size):
                    sizes, units = size_at(builder.uses, self.rows, size)
                    # Rust multiplies a count by the size of its elements, so these can only be bytes.
                    is_rust = lookup(builder.uses.code.functions.language == Language.RUST, self.caller, False)
                    kept = where(~is_rust | (size is None) | (units >= builder.width))
                    ends = self.places(target)[kept], self.places(source)[kept]
                    builder.copy_memory(self.caller[kept], *ends, sizes[kept], units[kept])
                case Callback(function, arguments):
                    nodes = self.nodes(function), [self.nodes(each) for each in arguments]
                    self.callback_results.append(add_callback(builder, self.caller, self.rows, self.callee, *nodes))
                case Transfer(pointer, size, is_sent) if (
                    pointer == argument(pointer.position) and (self.rows != NONE).all()
                ):
                    buffers = builder.values.argument(self.rows, pointer.position)
                    found = Buffers(self.rows, buffers, *size_at(builder.uses, self.rows, size))
                    (self.shared.sent if is_sent else self.shared.received).append(found)
            for path in paths_accessed(effect):
                base, _ = path.split()
                if _has_own_nodes(base) and base not in self.accessed:
                    self.accessed.add(base)
                    self.shared.pointers[base].add(self.rows, self.callee, self.nodes(base))

    def add_unknown(self) -> None:
        """The arguments escape, which is all that soundness needs. The rest names the likeliest of what has escaped."""
        builder, shared, values = self.builder, self.shared, self.builder.values
        promise, (site, _, node) = builder.uses.code.functions.promise, self.arguments
        is_pure, allocates = promise(Promise.WRITES_NOTHING)[self.callee], promise(Promise.ALLOCATES)[self.callee]
        value = np.where(node < len(values), node, np.uint32(NONE))
        room, op = lookup(values.room, value, 0).astype(np.int64), lookup(values.op, value, Op.PARAMETER)
        is_text = (lookup(values.element_size, value, 0) == 1) & (room > 0)

        # A function that writes nothing cannot keep what it reaches, though it may return it.
        reached, own = shared.outside.unknown.repeat(len(self.rows)), builder.nodes.add(self.caller[is_pure])
        reached[is_pure] = own
        builder.contents(own, own)
        builder.copies.add(node[~is_text], reached[site[~is_text]])
        builder.copies.add(self.rest, reached)
        members = at(node).moved(0, builder.width, np.where(room > 0, np.maximum(room - builder.width, 0), UNBOUNDED))
        builder.access(Access.LOAD, members[is_text], reached[site[is_text]])

        # It may call the functions that it is handed, or finds in a variable that it is handed, with the others.
        handed, is_variable = builder.nodes.add(self.caller), (op == Op.LOCAL) | (op == Op.GLOBAL)
        builder.copies.add(node[room == 0], handed[site[room == 0]])
        builder.copies.add(self.rest, handed)
        builder.contents(node[is_variable], handed[site[is_variable]])
        call_with(builder, self.caller, self.rows, self.callee, handed, handed)
        call_with(builder, self.caller[is_pure], self.rows[is_pure], self.callee[is_pure], own, handed[is_pure])

        builder.new_objects(self.result[allocates], self.caller[allocates], 0, Origin.HEAP, self.rows[allocates])
        result = np.where(allocates, np.uint32(NONE), self.result)
        is_pointer = lookup(values.kind, self.rows, Kind.POINTER) == Kind.POINTER
        builder.copies.add(shared.foreign, result)
        builder.copies.add(node[is_text & is_pointer[site]], result[site[is_text & is_pointer[site]]])
        builder.copies.add(own[is_pointer[is_pure]], result[is_pure & is_pointer])

        # With no handle to go by, a pointer that the program follows may be any that it has handed over.
        builder.copies.add(node[~is_pure[site]], shared.kept)
        loads = values.having(Op.LOAD)
        holds_followed = mask_of(values.address(loads[shared.flow.is_followed[loads]]), builder.nodes.count)
        is_output = holds_followed[node] & (op == Op.LOCAL) & ~is_pure[site]
        is_getter = ~mask_of(site[~is_output], len(self.rows))
        builder.copies.add(shared.kept, result[is_getter & lookup(shared.flow.is_followed, self.rows, False)])
        builder.access(Access.STORE, at(node[is_getter[site]]), shared.kept)

    def nodes(self, path: AccessPath) -> Words:
        """Nodes that hold the path's value."""
        if path not in self.known:
            self.known[path] = self.compute(path)
        return self.known[path]

    def compute(self, path: AccessPath) -> Words:
        if not path.steps:
            return self.root(path)
        builder, before, nodes = self.builder, path._replace(steps=path.steps[:-1]), self.builder.nodes.add(self.caller)
        match path.steps[-1].move:
            case Move.LOAD:
                builder.access(Access.LOAD, self.places(before), nodes)
            case Move.CONTENTS:
                builder.contents(self.nodes(before.split()[0]), nodes)
            case _:
                builder.access(Access.SHIFT, self.places(path), nodes)
        return nodes

    def places(self, path: AccessPath) -> Places:
        base, steps = path.split()
        places = at(self.nodes(base))
        for step in steps:
            size, _ = size_at(self.builder.uses, self.rows, step.size)
            places = places.moved(size) if step.move is Move.OFFSET else places.moved(0, np.maximum(size, 1), UNBOUNDED)
        return places

    def root(self, path: AccessPath) -> Words:
        builder, shared, count = self.builder, self.shared, len(self.rows)
        match path.root:
            case Root.ARGUMENT:
                nodes, given = self.rest.copy(), rows_at(self.arguments, self.arguments.position == path.position)
                nodes[given.site] = given.node
                return nodes
            case Root.REST:
                return self.arguments_from(builder.uses.code.functions.parameter_count[self.callee])
            case Root.ONWARD:
                return self.arguments_from(np.full_like(self.rows, path.position))
            case Root.RESULT:
                return self.result
            case Root.NEW:
                builder.new_objects(nodes := builder.nodes.add(self.caller), self.caller, 0, Origin.HEAP, self.rows)
                return nodes
            case Root.SYMBOL:
                is_direct, nodes = (self.rows != NONE).all(), builder.nodes.add(self.caller)
                shared.look_up(builder.values.argument(self.rows, path.position) if is_direct else self.rows, nodes)
                return nodes
            case Root.CALLBACK:
                return self.callback_results[path.position]
            case Root.LIBRARY:
                return shared.outside.library.repeat(count)
            case Root.UNKNOWN:
                return shared.outside.unknown.repeat(count)
            case Root.HIDDEN:
                return shared.hidden[path.name].repeat(count)
            case Root.STATE:
                return np.full_like(self.rows, shared.state.get(path.name, NONE))
            case Root.VIRTUAL:
                return shared.outside.virtual.repeat(count)
            case Root.NOTHING | Root.DERIVED | Root.TEXT:
                return np.full_like(self.rows, NONE)

    def arguments_from(self, first: Words) -> Words:
        """A node with all the arguments from that position on."""
        united = self.builder.nodes.add(self.caller)
        given = rows_at(self.arguments, self.arguments.position >= first[self.arguments.site])
        self.builder.copies.add(given.node, united[given.site])
        self.builder.copies.add(self.rest, united)
        return united
