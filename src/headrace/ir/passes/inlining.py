"""Replaces calls in the entry by the bodies of their callees, as far as the limits allow.

A callee that returns early goes into a loop that runs once, where a return is a `break`. A return from inside the
callee's own loops also sets a flag, which is tested after each of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from headrace.ir import nodes, semantics, walk
from headrace.ir.nodes import Body, Expression, Function, Program, Statement
from headrace.ir.passes.rewriting import fresh_name, with_bodies
from headrace.ir.passes.unreachable import remove_unreachable_functions
from headrace.ir.types import Location, Scalar
from headrace.ir.validation.limits import MAX_EXPRESSION_DEPTH, Limits, Measurement
from headrace.ir.validation.program import validate

_RETURNED = "<returned>"


def inline(program: Program) -> Program:
    if not program.functions:
        return program
    # The flag and the loop that runs once can each make the validator doubt that a barrier is uniform. If it does,
    # try again without inlining the callees that need a flag, and then without those that return early.
    for is_allowed in (lambda shape: True, lambda shape: not shape.needs_flag):
        inliner = _Inliner(program, is_allowed)
        inlined = inliner.run()
        if not (inliner.has_barrier and validate(inlined)):
            return inlined
    return _Inliner(program, lambda shape: not shape.returns_early).run()


def inline_all(program: Program, *, most_nodes: int) -> Function | None:
    """The entry with no call left, though perhaps not provably valid. None if it would have more nodes than that."""
    sizes: dict[str, int] = {}
    for function in walk.callees_first(program):
        sizes[function.name] = sum(
            1 + (sizes[each.function] if isinstance(each, nodes.Call) else 0) for each in walk.all_nodes(function.body)
        )
    if sizes[program.entry.name] > most_nodes:
        return None
    inlined = _Inliner(program, lambda shape: True).run()
    return None if inlined.functions else inlined.entry


@dataclass(slots=True)
class _Shape:
    """What inlining a function takes."""

    nesting: int = 0
    height: int = 0
    """Of statements and expressions together, which is what counts inside a prelude."""
    returns: int = 0
    loops: int = 0
    returns_early: bool = False
    needs_flag: bool = False

    def measure(self, body: Body, nesting: int, height: int, *, is_last: bool, in_loop: bool) -> walk.Steps[None]:
        self.nesting = max(self.nesting, nesting)
        for position, statement in enumerate(body, 1):
            ends = is_last and position == len(body)
            self.height = max(self.height, height + 1 + max(map(_depth, walk.operands(statement)), default=0))
            is_loop = isinstance(statement, nodes.For | nodes.Loop)
            self.loops += is_loop
            if isinstance(statement, nodes.Return):
                self.returns += 1
                self.returns_early |= not ends
                self.needs_flag |= in_loop
            deeper = nesting + (not isinstance(statement, nodes.Prelude))
            for inner in walk.bodies(statement):
                yield self.measure(inner, deeper, height + 1, is_last=ends and not is_loop, in_loop=in_loop or is_loop)

    def added_statements(self, function: Function) -> int:
        """An upper bound."""
        results = len(function.results)
        count = len(function.parameters) + self.returns * (results + self.needs_flag) + 2 * self.returns_early
        return count + (1 + results + len(function.locals) + 2 * self.loops) * self.needs_flag


def _depth(node: Expression) -> int:
    return 1 + max(map(_depth, walk.operands(node)), default=0)


@dataclass(slots=True)
class _Frame:
    """One copy of a callee. The entry's frame renames nothing."""

    names: dict[str, str] = field(default_factory=dict)
    targets: tuple[str, ...] = ()
    shape: _Shape | None = None
    flags_set: int = 0

    def name(self, name: str) -> str:
        return self.names.get(name, name)

    def expression(self, node: Expression) -> Expression:
        if isinstance(node, nodes.Variable):
            return nodes.Variable(self.name(node.name), location=node.location)
        node = walk.map_operands(node, self.expression)
        if isinstance(node, nodes.Load | nodes.Length | nodes.Extent | nodes.Position):
            return replace(node, buffer=self.name(node.buffer))
        return node

    def statement(self, original: Statement) -> Statement:
        match statement := walk.map_operands(original, self.expression) if self.names else original:
            case nodes.Assign() | nodes.Subgroup():
                return replace(statement, target=self.name(statement.target))
            case nodes.Store():
                return replace(statement, buffer=self.name(statement.buffer))
            case nodes.Atomic():
                return replace(statement, target=self.name(statement.target), buffer=self.name(statement.buffer))
            case nodes.Call():
                return replace(statement, targets=tuple(map(self.name, statement.targets)))
            case nodes.For():
                return replace(statement, variable=self.name(statement.variable))
        return statement


@dataclass(frozen=True, slots=True)
class _Place:
    nesting: int = 0
    prelude_depth: int = 0
    in_loop: bool = False
    """Whether this is inside a loop of the callee that is being inlined."""

    def inside(self, statement: Statement) -> "_Place":
        is_prelude = isinstance(statement, nodes.Prelude)
        prelude_depth = self.prelude_depth + (is_prelude or self.prelude_depth > 0)
        in_loop = self.in_loop or isinstance(statement, nodes.For | nodes.Loop)
        return _Place(self.nesting + (not is_prelude), prelude_depth, in_loop)


class _Inliner:
    def __init__(self, program: Program, is_allowed: Callable[[_Shape], bool]) -> None:
        self._program = program
        self._is_allowed = is_allowed
        self._functions = {function.name: function for function in program.functions}
        self._shapes = {name: _Shape() for name in self._functions}
        for name, shape in self._shapes.items():
            walk.run(shape.measure(self._functions[name].body, 0, 0, is_last=True, in_loop=False))
        measured = Measurement(program.entry, self._functions, Limits())
        self.has_barrier = measured.has_barrier
        self._spare_statements = measured.spare_statements
        self._taken = set(program.entry.scope())
        self._locals = list(program.entry.locals)
        self._names: dict[str, dict[str, str]] = {}

    def run(self) -> Program:
        entry, body = self._program.entry, list[Statement]()
        walk.run(self._body(entry.body, _Frame(), _Place(), body))
        entry = replace(entry, body=tuple(body), locals=tuple(self._locals))
        return remove_unreachable_functions(replace(self._program, entry=entry))

    def _body(self, body: Body, frame: _Frame, place: _Place, into: list[Statement]) -> walk.Steps[None]:
        for statement in map(frame.statement, body):
            if isinstance(statement, nodes.Call) and self._reserve(statement.function, place):
                yield self._call(statement, place, into)
            elif isinstance(statement, nodes.Return) and frame.shape:
                at = statement.location
                into += map(partial(nodes.Assign, location=at), frame.targets, statement.values)
                if place.in_loop:
                    into.append(nodes.Assign(frame.name(_RETURNED), _constant(Scalar.BOOL, 1, at), location=at))
                    frame.flags_set += 1
                into += [nodes.Break(location=at)] * frame.shape.returns_early
            else:
                flags_before, bodies = frame.flags_set, []
                for inner in walk.bodies(statement):
                    bodies.append(list[Statement]())
                    yield self._body(inner, frame, place.inside(statement), bodies[-1])
                into.append(with_bodies(statement, bodies))
                if frame.flags_set > flags_before and isinstance(statement, nodes.For | nodes.Loop):
                    into.append(_break_if(frame.name(_RETURNED), statement.location))

    def _reserve(self, name: str, place: _Place) -> bool:
        """Whether there is room for the function here, which it then takes."""
        shape = self._shapes[name]
        added = shape.added_statements(self._functions[name])
        fits = (
            self._is_allowed(shape)
            and not self._functions[name].local_arrays
            and added <= self._spare_statements
            and place.nesting + shape.returns_early + shape.nesting <= Limits().nesting_depth
            and (not place.prelude_depth or place.prelude_depth + shape.height + 2 <= MAX_EXPRESSION_DEPTH)
        )
        self._spare_statements -= added * fits
        return fits

    def _call(self, call: nodes.Call, place: _Place, into: list[Statement]) -> walk.Steps[None]:
        callee, shape, at = self._functions[call.function], self._shapes[call.function], call.location
        frame = _Frame(dict(self._declare(callee)), call.targets, shape)
        for parameter, argument in zip(callee.parameters, call.arguments, strict=True):
            if isinstance(parameter.type, Scalar):
                into.append(nodes.Assign(frame.name(parameter.name), argument, location=at))
            elif isinstance(argument, nodes.Variable):
                frame.names[parameter.name] = argument.name
        if shape.needs_flag:
            # The validator cannot tell that the flag keeps the paths that return from those that read these.
            cleared = [(frame.name(each.name), each.type) for each in callee.locals]
            cleared += [(frame.name(_RETURNED), Scalar.BOOL), *zip(call.targets, callee.results, strict=True)]
            into += [nodes.Assign(name, _constant(Scalar(str(kind)), 0, at), location=at) for name, kind in cleared]
        if shape.returns_early:
            loop, body = nodes.Loop((), location=at), list[Statement]()
            yield self._body(callee.body, frame, replace(place.inside(loop), in_loop=False), body)
            into.append(replace(loop, body=(*body, nodes.Break(location=at))))
        else:
            yield self._body(callee.body, frame, replace(place, in_loop=False), into)

    def _declare(self, callee: Function) -> dict[str, str]:
        """Nothing recurses, so all copies of a function can share one set of locals."""
        if callee.name not in self._names:
            names = self._names[callee.name] = {}
            flag = nodes.Declaration(_RETURNED, Scalar.BOOL, location=callee.location)
            for each in (*callee.parameters, *callee.locals, *[flag] * self._shapes[callee.name].needs_flag):
                if isinstance(each.type, Scalar):
                    name = names[each.name] = fresh_name(f"{callee.name}${each.name.strip('<>')}", self._taken)
                    self._taken.add(name)
                    self._locals.append(replace(each, name=name))
        return self._names[callee.name]


def _constant(kind: Scalar, value: int, at: Location) -> nodes.Constant:
    return nodes.Constant(kind, semantics.wrapper(kind)(value), location=at)


def _break_if(flag: str, at: Location) -> Statement:
    branch = nodes.Branch(nodes.Variable(flag, location=at), (nodes.Break(location=at),), location=at)
    return nodes.If((branch,), location=at)
