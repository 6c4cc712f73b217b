"""What the effects of external functions mean for points-to sets.

A model is applied at each direct call, and once more to the function's own parameters for the calls through pointers.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from headrace.analysis.pointers.constraints import Access, Callees
from headrace.llvm.code import UNBOUNDED, Numbers, Op
from headrace.llvm.opcodes import Binary
from headrace.llvm.uses import Places, at
from headrace.memory.effects import NEW, RESULT, AccessPath, Assign, Callback, Copy, Model, Move, Root, Store
from headrace.memory.models import Models
from headrace.memory.pointers.builder import Arguments, Builder, Origin
from headrace.memory.pointers.calls import add_callback, arguments_of, by_position
from headrace.memory.pointers.outside import Outside, reachable_from
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group, join
from headrace.ops.tables import rows_at

_ALLOCATES = Assign(RESULT, NEW)


def add_externals(builder: Builder, callees: Callees, outside: Outside, models: Models, is_taken: Mask) -> Mask:
    """Gives, for each function, whether it is used and has neither a body nor a model."""
    values, functions = builder.values, builder.uses.code.functions
    calls, named = values.direct_calls()
    calls_of = group(len(functions), named, calls)
    by_model = models.group(functions.symbols, ~functions.is_defined & (is_taken | (calls_of.counts > 0)))

    hidden: dict[str, Words] = defaultdict(lambda: builder.nodes.add(NONE))
    for model, members in by_model.items():
        if model == ():
            continue
        rows, callee = join(calls_of, members, members)
        passed, results, no_rest = arguments_of(builder, rows), builder.results_of(rows), np.full_like(rows, NONE)
        _Calls(builder, outside, hidden, values.function[rows], rows, callee, passed, no_rest, results).apply(model)

        if len(taken := members[is_taken[members]]):
            # An allocator's object is made at each site that calls it, so the function itself makes none.
            callees.allocates[taken] = _ALLOCATES in (model or ())
            others = model and tuple(effect for effect in model if effect != _ALLOCATES)
            passed, rest, results = by_position(callees.parameters, taken), callees.rest[taken], callees.result[taken]
            no_rows = np.full_like(taken, NONE)
            _Calls(builder, outside, hidden, taken, no_rows, taken, passed, rest, results).apply(others)
    return mask_of(by_model.get(None, calls[:0]), len(functions))


@dataclass
class _Calls:
    """Calls that share a model. The arrays have an element for each call, and so have those that the methods give."""

    builder: Builder
    outside: Outside
    hidden: dict[str, Words]
    caller: Words
    rows: Words
    callee: Words
    arguments: Arguments
    rest: Words
    """The node of any further arguments."""
    result: Words
    callback_results: list[Words] = field(default_factory=list)

    def apply(self, model: Model | None) -> None:
        builder = self.builder
        if model is None:
            given = self.arguments_from(np.zeros_like(self.rows))
            builder.copies.add(given, self.outside.unknown)
            builder.copies.add(self.outside.unknown, self.result)
            # This only shows where the functions were handed over: `add_outside_code` calls them.
            self.call(reachable_from(builder, self.caller, given), [])
        for effect in model or ():
            match effect:
                case Assign(target, value):
                    builder.copies.add(self.nodes(value), self.nodes(target))
                case Store(pointer, value):
                    builder.access(Access.STORE, self.places(pointer), self.nodes(value))
                case Copy(target, source, size):
                    ends = self.places(target), self.places(source)
                    builder.copy_memory(self.caller, *ends, self.constant(size), self.factor(size))
                case Callback(function, arguments):
                    self.call(self.nodes(function), [self.nodes(each) for each in arguments])

    def call(self, pointers: Words, arguments: list[Words]) -> None:
        results = add_callback(self.builder, self.caller, self.rows, self.callee, pointers, arguments)
        self.callback_results.append(results)

    def nodes(self, path: AccessPath) -> Words:
        return self.shifted(self.places(path))

    def places(self, path: AccessPath) -> Places:
        builder, places = self.builder, at(self.root(path))
        for step in path.steps:
            if step.move is Move.INSIDE:
                places = at(self.shifted(places)).moved(0, np.maximum(self.constant(step.size), 1), UNBOUNDED)
                continue
            loaded = builder.nodes.add(self.caller)
            if step.move is Move.LOAD:
                builder.access(Access.LOAD, places, loaded)
            else:
                builder.contents(self.shifted(places), loaded)
            places = at(loaded)
        return places

    def shifted(self, places: Places) -> Words:
        """Nodes that point to the places."""
        if not places.is_moved.any():
            return places.base
        nodes = self.builder.nodes.add(self.caller)
        self.builder.access(Access.SHIFT, places, nodes)
        return nodes

    def root(self, path: AccessPath) -> Words:
        match path.root:
            case Root.ARGUMENT:
                nodes, given = self.rest.copy(), rows_at(self.arguments, self.arguments.position == path.position)
                nodes[given.site] = given.node
                return nodes
            case Root.REST:
                return self.arguments_from(self.builder.uses.code.functions.parameter_count[self.callee])
            case Root.RESULT:
                return self.result
            case Root.NEW:
                return self.allocated
            case Root.CALLBACK:
                return self.callback_results[path.position]
            case Root.LIBRARY:
                return self.outside.library.repeat(len(self.rows))
            case Root.UNKNOWN:
                return self.outside.unknown.repeat(len(self.rows))
            case Root.HIDDEN:
                return self.hidden[path.name].repeat(len(self.rows))
            case Root.NOTHING:
                return np.full_like(self.rows, NONE)

    @cached_property
    def allocated(self) -> Words:
        nodes = self.builder.nodes.add(self.caller)
        self.builder.new_objects(nodes, self.caller, 0, Origin.HEAP, self.rows)
        return nodes

    def arguments_from(self, first: Words) -> Words:
        """A node with all the arguments from that position on."""
        united = self.builder.nodes.add(self.caller)
        given = rows_at(self.arguments, self.arguments.position >= first[self.arguments.site])
        self.builder.copies.add(given.node, united[given.site])
        self.builder.copies.add(self.rest, united)
        return united

    def operands(self, position: int | None) -> Words:
        """The argument as a value of the program, or `NONE`."""
        if position is None or (self.rows == NONE).any():
            return np.full_like(self.rows, NONE)
        return self.builder.values.argument(self.rows, position)

    def constant(self, position: int | None) -> Numbers:
        """The argument where it is a positive constant, else 0."""
        return np.maximum(self.builder.values.integer(self.operands(position)), 0)

    def factor(self, position: int | None) -> Numbers:
        """A constant that the argument is visibly a multiple of, else 0."""
        values, rows = self.builder.values, self.operands(position)
        computed = where(lookup(values.op, rows, Op.OTHER_CONSTANT) == Op.BINARY)
        operator = values.operator(rows[computed])
        left, right = (values.integer(values.operand(rows[computed], side)) for side in range(2))
        factor = np.zeros(len(rows), np.int64)
        factor[computed] = np.select(
            [operator == Binary.MUL, operator == Binary.SHL], [left | right, 1 << (right & 15)]
        )
        return np.maximum(factor, 0)
