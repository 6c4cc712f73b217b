"""Random functions. Every loop is short, and the values that they compute are mixed into the output `trace`."""

from dataclasses import dataclass, replace

from headrace import ir
from headrace.ir import AtomicOperator, Scalar, SubgroupOperator
from headrace.ir.operators import INTEGERS
from tests.fuzz.expressions import BOOL, GLOBAL_ID, I32, U32, binary, bits, clamped, constant, expression, index
from tests.fuzz.scope import Buffer, Role, Scope

TRACE = "trace"
_MOST_ITERATIONS = 3
_DEEPEST = 4


@dataclass(frozen=True)
class Place:
    """Where in the control flow a statement stands."""

    scope: Scope
    depth: int = 0
    is_converged: bool = False
    """The whole workgroup gets here together, so there may be a barrier."""
    may_return: bool = True
    may_jump: bool = False
    is_in_loop: bool = False

    def inside(self, *, diverges):
        """An exit that only some invocations take would leave the others at a later barrier."""
        if (self.is_converged or (self.scope.stays_together and self.is_in_loop)) and diverges:
            return Place(self.scope, self.depth + 1, may_return=False, is_in_loop=self.is_in_loop)
        return replace(self, depth=self.depth + 1)

    def deciding(self, *, diverges):
        return replace(self.scope, is_uniform=not diverges)


@dataclass(frozen=True)
class Callee:
    function: ir.Function
    scope: Scope
    is_converged: bool


def observe(operand, kind):
    """An odd factor loses nothing, so one wrong value changes the final trace."""
    return ir.Store(TRACE, GLOBAL_ID, binary(binary(ir.Load(TRACE, GLOBAL_ID), "*", 33), "+", bits(operand, kind)))


class FunctionWriter:
    """`callees` is shared by all the functions of a program, and holds only finished ones, so none is recursive."""

    def __init__(self, random, callees, budget, results=(), *, has_loops=True, is_callee=False):
        self._random = random
        self._callees = callees
        self._budget = budget
        self._results = results
        self._has_loops, self._is_callee = has_loops, is_callee
        self.locals, self.local_arrays = [], []

    def write(self, place):
        """The whole body of the function."""
        scope, body = place.scope, []
        if scope.chance(0.3):
            element, shape = self._random.choice([Scalar.U8, *scope.types[1:]]), self._random.choice([(), (), (2, 3)])
            self.local_arrays.append(ir.LocalArray("own", element, 6, shape))
            scope = replace(scope, buffers=scope.buffers | {"own": Buffer(element, Role.LOCAL, rank=len(shape) or 1)})
        for kind in [*scope.types, *self._random.choices(scope.types, k=2)]:
            name = self._declare("value", kind)
            body.append(ir.Assign(name, expression(scope, kind, 2)))
            scope = replace(scope, variables=scope.variables | {name: kind})
        place = replace(place, scope=scope)
        while self._budget > 0:
            body += self._statement(place)
        # With no barrier left to reach, any invocation may leave.
        body += self._if(Place(scope, place.depth, may_return=not (scope.stays_together and self._is_callee)))
        body += [observe(ir.Variable(name), kind) for name, kind in scope.variables.items()]
        return (*body, self._return(scope)) if self._results else tuple(body)

    def _declare(self, stem, kind):
        self.locals.append(ir.Declaration(f"{stem}{len(self.locals)}", kind))
        return self.locals[-1].name

    def _variable(self, scope, kind):
        return self._random.choice([name for name, each in scope.variables.items() if each is kind])

    def _buffer(self, scope, accepts):
        names = [name for name, each in scope.buffers.items() if each.access is ir.Access.OUT and accepts(each)]
        return self._random.choice(names) if names else None

    def _body(self, place, *, may_exit=False):
        body = [each for _ in range(self._random.randint(0, 3)) for each in self._statement(place)]
        exits = [ir.Break(), ir.Continue()] * 2 * place.may_jump + [self._return(place.scope)] * place.may_return
        if may_exit and exits and place.scope.chance(0.5 if place.may_jump else 0.12):
            body.insert(self._random.choice([len(body)] * 5 + [0]), self._random.choice(exits))
        return tuple(body)

    def _return(self, scope):
        return ir.Return(tuple(expression(scope, kind, 2) for kind in self._results))

    def _statement(self, place):
        self._budget -= 1
        weights = {self._assign: 8, self._store: 5, self._atomics: 4, self._constants: 2, self._condition: 4}
        if place.is_converged:
            weights[self._share] = 5
            weights[self._subgroup] = 0 if place.scope.workgroup_size % 32 else 8
        weights[self._report] = 0.4
        if self._budget > 0 and place.depth < _DEEPEST:
            weights |= {self._if: 10 if place.may_jump else 4, self._chain: 0.5, self._block: 1, self._call: 3}
            weights |= {self._for: 3, self._loop: 2, self._stream: 2} if self._has_loops else {}
        return place.scope.choose(weights)(place)

    def _assign(self, place):
        name, kind = self._random.choice(list(place.scope.variables.items()))
        assign = ir.Assign(name, expression(place.scope, kind, self._random.randint(1, 4)))
        return [assign] if place.scope.streams else [assign, observe(ir.Variable(name), kind)]

    def _condition(self, place):
        """Comparisons on their own, since deep in an expression they are rare and often have no effect."""
        return [observe(expression(place.scope, BOOL, 1), BOOL) for _ in range(3)]

    def _report(self, place):
        scope, kind = place.scope, self._random.choice([each for each in place.scope.types if not each.is_float])
        message = ("<", ">"), (expression(scope, kind, 1),)
        return [ir.Print(*message) if scope.chance(0.5) else ir.Assert(expression(scope, BOOL, 1), *message)]

    def _subgroup(self, place):
        scope, operator = place.scope, self._random.choice(list(SubgroupOperator))
        kind = BOOL if operator is SubgroupOperator.BALLOT else self._random.choice(scope.types[1:])
        operands = [expression(scope, kind, 2), *[expression(scope, U32, 1)] * (operator is SubgroupOperator.SHUFFLE)]
        kind = U32 if kind is BOOL else kind
        target = ir.Variable(self._variable(scope, kind))
        exact = [ir.Assign(target.name, clamped(target, kind))] if kind.is_float else []
        return [ir.Subgroup(target.name, operator, operands), observe(target, kind), *exact]

    def _constants(self, place):
        kind = self._random.choice(place.scope.types)
        return [observe(expression(replace(place.scope, buffers={}, variables={}, uniforms={}, floats=()), kind), kind)]

    def _store(self, place):
        scope = place.scope
        if not (name := self._buffer(scope, lambda buffer: buffer.role in (Role.OWNED, Role.LOCAL))):
            return self._assign(place)
        return [ir.Store(name, index(scope, name), expression(scope, scope.buffers[name].type.value_type))]

    def _atomics(self, place):
        return [each for _ in range(self._random.randint(1, 5)) for each in self._atomic(place)]

    def _atomic(self, place):
        scope = place.scope
        if not (
            name := self._buffer(scope, lambda buffer: buffer.element in (U32, I32) and buffer.role is not Role.LOCAL)
        ):
            return self._assign(place)
        buffer, at = scope.buffers[name], index(scope, name)
        operator = buffer.operator or self._random.choice(list(AtomicOperator))
        operands = [expression(scope, buffer.element, 2) for _ in range(operator.operand_count)]
        if buffer.role is Role.TOTAL:
            return [ir.Atomic(self._declare("dropped", buffer.element), operator, name, at, tuple(operands))]
        if operator is AtomicOperator.COMPARE_EXCHANGE and scope.chance(0.5):
            operands[0] = ir.Load(name, at)
        target = self._variable(scope, buffer.element)
        atomic = ir.Atomic(target, operator, name, at, tuple(operands))
        return [atomic] if scope.streams else [atomic, observe(ir.Variable(target), buffer.element)]

    def _share(self, place):
        """Reads what the rest of the workgroup wrote."""
        scope, reads = replace(place.scope, is_sharing=True), []
        for name, buffer in scope.buffers.items():
            if (buffer.is_workgroup or buffer.role is Role.OWNED) and scope.chance(0.7):
                reads.append(observe(ir.Load(name, index(scope, name, 1)), buffer.type.value_type))
        return [ir.Barrier(), *reads, *self._assign(replace(place, scope=scope)), ir.Barrier()]

    def _if(self, place):
        diverges = place.scope.chance(0.5 if place.is_converged else 0.85)
        inner, count = place.inside(diverges=diverges), self._random.choice((1, 1, 1, 2, 3))
        conditions = [expression(place.deciding(diverges=diverges), BOOL) for _ in range(count)]
        branches = tuple(ir.Branch(condition, self._body(inner, may_exit=True)) for condition in conditions)
        return [ir.If(branches, self._body(inner, may_exit=True) if place.scope.chance(0.5) else ())]

    def _chain(self, place):
        """A long `elif`, in which several conditions hold and a branch may change what the later ones read."""
        scope, count = place.scope, self._random.randint(7, 24)
        name = self._variable(scope, U32)
        key = binary(binary(ir.Variable(name), "+", GLOBAL_ID), "%", count + 1)
        bodies = [(ir.Assign(name, expression(scope, U32, 1)),) for _ in range(count + 1)]
        bodies[self._random.randrange(count)] += self._body(place.inside(diverges=True), may_exit=True)
        branches = tuple(ir.Branch(binary(key, "<=", number), body) for number, body in enumerate(bodies[:-1]))
        return [ir.If(branches, bodies[-1]), observe(ir.Variable(name), U32)]

    def _block(self, place):
        return [self._random.choice((ir.Block, ir.Prelude))(self._body(place.inside(diverges=False)))]

    def _loop_body(self, place, counters, *, diverges):
        if diverges:
            scope = replace(place.scope, variables=place.scope.variables | counters)
        else:
            scope = replace(place.scope, uniforms=place.scope.uniforms | counters)
        inner = replace(place.inside(diverges=diverges), scope=scope, may_jump=True, is_in_loop=True)
        inner = replace(inner, may_return=inner.may_return and not scope.stays_together)
        return (*self._statement(inner), *self._body(inner))

    def _for(self, place):
        diverges = not place.scope.stays_together and place.scope.chance(0.3 if place.is_converged else 0.8)
        scope = place.deciding(diverges=diverges)
        kind = self._random.choice([each for each in INTEGERS if each in scope.types])
        name, start = self._declare("counter", kind), expression(scope, kind, 1)
        # A sum that wraps gives a range that ends before it starts.
        stop = binary(start, "+", ir.Cast(kind, binary(expression(scope, U32, 1), "%", _MOST_ITERATIONS + 1)))
        body = self._loop_body(place, {name: kind}, diverges=diverges)
        return [ir.For(name, start, stop, (observe(ir.Variable(name), kind), *body), reverse=scope.chance(0.4))]

    def _loop(self, place):
        if place.scope.stays_together and not place.is_converged:
            return self._for(place)
        diverges = not place.scope.stays_together and place.scope.chance(0.3 if place.is_converged else 0.8)
        name = self._declare("fuel", U32)
        fuel, amount = ir.Variable(name), expression(place.deciding(diverges=diverges), U32, 1)
        burn = ir.If((ir.Branch(binary(fuel, "==", 0), (ir.Break(),)),)), ir.Assign(name, binary(fuel, "-", 1))
        loop = ir.Loop((*burn, *self._loop_body(place, {}, diverges=diverges)))
        return [ir.Assign(name, binary(binary(amount, "%", _MOST_ITERATIONS), "+", 1)), loop]

    def _stream(self, place):
        """A loop whose every index is its counter plus an invariant, from which a device may hoist the guards."""
        scope = place.scope
        if not (out := self._buffer(scope, lambda buffer: buffer.role is Role.OWNED and not buffer.is_workgroup)):
            return self._assign(place)
        inputs = [name for name, buffer in scope.buffers.items() if buffer.role is Role.INPUT and buffer.rank == 1]
        width, counter, base = scope.buffers[out].width, self._declare("counter", U32), self._declare("base", U32)
        offsets = [ir.Variable(base), ir.Variable(base), ir.Constant(U32, 0), constant(scope, U32)]
        streams = {name: binary(ir.Variable(counter), "+", self._random.choice(offsets)) for name in inputs}
        streams[out] = binary(ir.Variable(base), "+", ir.Variable(counter))
        buffers = {name: scope.buffers[name] for name in streams}
        inner = Place(replace(scope, buffers=buffers, streams=streams))
        writers = self._random.choices(
            (self._assign, self._store, self._atomic), (2, 2, 1), k=self._random.randint(0, 2)
        )
        body = tuple(each for write in (*writers, self._store) for each in write(inner))
        start, stop = ir.Constant(U32, self._random.choice((0, 0, 1))), ir.Constant(U32, width)
        if not scope.stays_together and scope.chance(0.5):
            stop = binary(expression(scope, U32, 1), "min", stop)
        loop = ir.For(counter, start, stop, body, reverse=scope.chance(0.2))
        return [ir.Assign(base, binary(GLOBAL_ID, "*", width)), loop]

    def _call(self, place):
        scope = place.scope
        usable = [
            callee
            for callee in self._callees
            if callee.is_converged <= place.is_converged
            and all(_fitting(scope, buffer) for buffer in callee.scope.buffers.values())
        ]
        # Calls from deep inside loops would multiply the running time.
        callee = (
            self._random.choice(usable) if usable and place.depth < 2 and scope.chance(0.6) else self._define(place)
        )
        arguments = [self._argument(scope, callee, parameter) for parameter in callee.function.parameters]
        targets = tuple(self._variable(scope, kind) for kind in callee.function.results)
        call = ir.Call(targets, callee.function.name, tuple(arguments))
        return [call, *(observe(ir.Variable(target), scope.variables[target]) for target in targets)]

    def _argument(self, scope, callee, parameter):
        if isinstance(parameter.type, Scalar):
            return expression(replace(scope, is_uniform=parameter.name in callee.scope.uniforms), parameter.type, 2)
        if parameter.name == TRACE:
            return ir.Variable(TRACE)
        return ir.Variable(self._random.choice(_fitting(scope, callee.scope.buffers[parameter.name])))

    def _define(self, place):
        random, outer = self._random, place.scope
        given = random.choices(list(outer.buffers.values()), k=random.randint(0, 4)) if outer.buffers else []
        given = [replace(each, access=ir.Access.IN) if outer.chance(0.15) else each for each in given]
        scope = replace(
            outer,
            buffers={f"buffer{number}": each for number, each in enumerate(given)},
            variables={f"given{number}": random.choice(outer.types) for number in range(random.randint(0, 3))},
            uniforms={f"uniform{number}": random.choice(outer.types) for number in range(random.randint(0, 2))},
            floats=(),
        )
        types = {name: buffer.type for name, buffer in scope.buffers.items()} | scope.variables | scope.uniforms
        parameters = [ir.Declaration(*each) for each in [(TRACE, ir.Buffer(U32, ir.Access.OUT)), *types.items()]]
        random.shuffle(parameters)
        results = tuple(random.choices(outer.types, k=random.randint(0, 3)))
        is_converged = place.is_converged and outer.chance(0.7)
        writer = FunctionWriter(
            random, self._callees, random.randint(1, 6), results, has_loops=self._has_loops, is_callee=True
        )
        self._budget -= 4
        body = writer.write(Place(scope, place.depth + 1, is_converged, may_return=not scope.stays_together))
        name, own = f"function{len(self._callees)}", writer.local_arrays
        function = ir.Function(name, parameters, body, writer.locals, results, local_arrays=own)
        self._callees.append(Callee(function, scope, is_converged))
        return self._callees[-1]


def _fitting(scope, wanted):
    """The buffers that can be passed for a parameter. An `Out` can be passed for an `In`."""
    return [name for name, buffer in scope.buffers.items() if wanted in (buffer, replace(buffer, access=ir.Access.IN))]
