"""From a seed to a program and its arguments."""

from dataclasses import replace
from random import Random

import numpy as np

from headrace import ir
from headrace.backends.device import DTYPES
from headrace.ir import AtomicOperator, Scalar
from tests.fuzz import values
from tests.fuzz.cases import IEEE, ROUNDED, Case
from tests.fuzz.expressions import BOOL, F32, GLOBAL_ID, I32, U32, binary, ieee_expression, rounded_expression
from tests.fuzz.scope import Buffer, Role, Scope
from tests.fuzz.statements import TRACE, FunctionWriter, Place

_COMMUTATIVE = tuple(map(AtomicOperator, ("add", "min", "max", "and", "or", "xor")))
_FLOAT_RESULTS = 4


def generate(seed):
    random = Random(seed)
    # Not every device has u64.
    types = (BOOL, U32, I32, F32, *[Scalar.U64] * (random.random() < 0.5))
    size = random.choices((1, 2, 3, 8, 20, 32, 64, 256), (2, 2, 3, 6, 3, 3, 2, 0.3))[0]
    has_barriers = random.random() < 0.4
    threads = size * random.randint(1, max(1, min(5, 128 // size))) if has_barriers else random.randint(1, 80)

    buffers = {f"buffer{number}": _buffer(random, types) for number in range(random.choice((1, 3, 3, 6, 14)))}
    buffers["words"] = _buffer(random, (U32, I32), roles=(Role.OWNED,))
    tile_count = random.randint(0, 3) if has_barriers or random.random() < 0.2 else 0
    tiles = {f"tile{number}": _tile(random, types) for number in range(tile_count)}
    uniforms = {f"uniform{number}": random.choice(types) for number in range(random.randint(0, 5))}
    floats = (ir.Variable("any_float"), *(ir.Load("floats", binary(GLOBAL_ID, "+", each)) for each in range(3)))
    scope = Scope(random, types, size, buffers | tiles, {}, uniforms, floats)

    callees = []
    writer = FunctionWriter(random, callees, random.randint(3, 25), has_loops=scope.chance(0.75))
    body = (*_float_stores(scope, threads), *writer.write(Place(scope, is_converged=has_barriers)))

    given = {name: (buffer.type, _contents(random, buffer, threads)) for name, buffer in buffers.items()}
    given |= {name: (kind, values.value(random, kind)) for name, kind in uniforms.items()}
    given |= _fixed_parameters(random, threads)
    parameters = [ir.Declaration(name, kind) for name, (kind, _) in given.items()]
    random.shuffle(parameters)
    arrays = [
        ir.WorkgroupArray(name, tile.element, max(1, size * tile.width + random.randint(-2, 2)))
        for name, tile in tiles.items()
    ]
    entry = ir.Function("main", tuple(parameters), body, tuple(writer.locals), workgroup_arrays=tuple(arrays))
    program = ir.Program(entry, tuple(callee.function for callee in callees), size)
    return Case(seed, program, {name: argument for name, (_, argument) in given.items()}, threads)


def _buffer(random, types, widths=(1, 1, 3, 8, 40), roles=(Role.INPUT, Role.OWNED) * 2 + (Role.TOTAL,)):
    role, element = random.choice(roles), random.choice([Scalar.U8 if kind is BOOL else kind for kind in types])
    if role is Role.TOTAL:
        return Buffer(random.choice((U32, I32)), role, operator=random.choice(_COMMUTATIVE))
    return Buffer(element, role, ir.Access.IN if role is Role.INPUT else ir.Access.OUT, random.choice(widths))


def _tile(random, types):
    return replace(_buffer(random, types, (1, 2), (Role.OWNED, Role.OWNED, Role.TOTAL)), is_workgroup=True)


def _contents(random, buffer, threads):
    full = 4 if buffer.role is Role.TOTAL else threads * buffer.width
    length = random.choices((full, full + 5, full - 1, random.randint(0, full), 0), (5, 3, 2, 2, 0.5))[0]
    return np.array([values.value(random, buffer.element) for _ in range(length)], DTYPES[buffer.element])


def _float_stores(scope, threads):
    ordinary = [ir.Load("ordinary", binary(GLOBAL_ID, "+", each)) for each in range(2)]
    for row in range(_FLOAT_RESULTS):
        at = binary(GLOBAL_ID, "+", row * threads)
        yield ir.Store(IEEE, at, ieee_expression(scope))
        yield ir.Store(ROUNDED, at, rounded_expression(scope, *ordinary))


def _fixed_parameters(random, threads):
    """The type and argument of each parameter that all programs have."""

    def floats(access, count, draw):
        return ir.Buffer(F32, access), np.array([draw(random) for _ in range(count)], np.float32)

    return {
        # The spare elements show an invocation that should not have run.
        TRACE: (ir.Buffer(U32, ir.Access.OUT), np.arange(threads + 2, dtype=np.uint32)),
        IEEE: floats(ir.Access.OUT, _FLOAT_RESULTS * threads, values.ordinary_float),
        ROUNDED: floats(ir.Access.OUT, _FLOAT_RESULTS * threads, values.ordinary_float),
        "floats": floats(ir.Access.IN, threads + 2, values.any_float),
        "ordinary": floats(ir.Access.IN, threads + 1, values.ordinary_float),
        "any_float": (F32, values.any_float(random)),
    }
