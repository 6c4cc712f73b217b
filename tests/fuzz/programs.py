"""From a seed to a program and its arguments."""

import math
from dataclasses import replace
from random import Random

import numpy as np

from headrace import ir
from headrace.backends.device import DTYPES
from headrace.ir import AtomicOperator, Scalar
from headrace.ir.lowering.building import in_each_function, replace_expressions
from tests.fuzz import values
from tests.fuzz.cases import APPROXIMATE, IEEE, ROUNDED, Case
from tests.fuzz.expressions import (
    BOOL,
    F32,
    GLOBAL_ID,
    GROUP_ID,
    I32,
    LOCAL_ID,
    U32,
    approximate_expression,
    binary,
    ieee_expression,
    rounded_expression,
)
from tests.fuzz.scope import Buffer, Role, Scope
from tests.fuzz.statements import TRACE, FunctionWriter, Place

_COMMUTATIVE = tuple(map(AtomicOperator, ("add", "min", "max", "and", "or", "xor")))
_FLOAT_RESULTS = 4


def generate(seed):
    random = Random(seed)
    # Not every device has the 64-bit types.
    types = (BOOL, U32, I32, F32, *random.choice([(), (Scalar.U64,), *[(Scalar.U64, Scalar.I64, Scalar.F64)] * 2]))
    size = random.choices((1, 2, 3, 8, 20, 32, 64, 256), (2, 2, 3, 5, 3, 6, 2, 0.3))[0]
    has_barriers, shape = random.random() < 0.4, random.choice([(size,)] * 2 + [_factors(random, size)])
    if has_barriers:
        extents = [each * random.randint(1, max(1, min(5 // len(shape), 128 // size))) for each in shape]
    else:
        extents = [random.randint(1, (80, 4, 3)[len(shape) - 1]) for _ in shape]
        extents[-1] *= random.randint(1, 10) if len(shape) > 1 else 1
    threads = math.prod(extents)

    buffers = {f"buffer{number}": _buffer(random, types) for number in range(random.choice((1, 3, 3, 6, 14)))}
    buffers["words"] = _buffer(random, (U32, I32), roles=(Role.OWNED,))
    tile_count = random.randint(0, 3) if has_barriers or random.random() < 0.2 else 0
    tiles = {f"tile{number}": _tile(random, types) for number in range(tile_count)}
    uniforms = {f"uniform{number}": random.choice(types) for number in range(random.randint(0, 5))}
    floats = (ir.Variable("any_float"), *(ir.Load("floats", binary(GLOBAL_ID, "+", each)) for each in range(3)))
    scope = Scope(
        random, types, size, buffers | tiles, {}, uniforms, floats, len(shape), stays_together=random.random() < 0.5
    )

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
    entry = ir.Function("main", parameters, body, writer.locals, (), arrays, writer.local_arrays)
    program = ir.Program(entry, [callee.function for callee in callees], size, shape if len(shape) > 1 else ())
    arguments = {name: argument for name, (_, argument) in given.items()}
    if len(shape) > 1:
        return Case(seed, _with_axes(program, extents), arguments, tuple(extents))
    return Case(seed, program, arguments, threads)


def _factors(random, size):
    last = random.choice([size, *(each for each in range(1, size + 1) if size % each == 0)])
    return *[1] * random.randint(0, 1), size // last, last


def _with_axes(program, extents):
    """Numbers the invocations workgroup by workgroup, or row by row where the last workgroups are not whole."""
    if any(extent % size for extent, size in zip(extents, program.workgroup_shape, strict=True)):
        number = ir.Id("global_id", 0)
        for axis, extent in list(enumerate(extents))[1:]:
            number = binary(binary(number, "*", extent), "+", ir.Id("global_id", axis))
    else:
        number = binary(binary(GROUP_ID, "*", program.workgroup_size), "+", LOCAL_ID)
    return in_each_function(
        program, lambda each: replace_expressions(each, lambda node: number if node == GLOBAL_ID else node)
    )


def _buffer(random, types, widths=(1, 1, 3, 8, 40), roles=(Role.INPUT, Role.OWNED) * 2 + (Role.TOTAL,)):
    role, element = random.choice(roles), random.choice([Scalar.U8 if kind is BOOL else kind for kind in types])
    if role is Role.TOTAL:
        return Buffer(random.choice((U32, I32)), role, operator=random.choice(_COMMUTATIVE))
    if role is Role.INPUT:
        return Buffer(element, role, ir.Access.IN, random.choice(widths), rank=random.choice((1, 1, 2, 3)))
    return Buffer(element, role, ir.Access.OUT, random.choice(widths))


def _tile(random, types):
    return replace(_buffer(random, types, (1, 2), (Role.OWNED, Role.OWNED, Role.TOTAL)), is_workgroup=True)


def _contents(random, buffer, threads):
    full = 4 if buffer.role is Role.TOTAL else threads * buffer.width
    length = random.choices((full, full + 5, full - 1, random.randint(0, full), 0), (5, 3, 2, 2, 0.5))[0]
    shape = [*(random.randint(1, 3) for _ in range(buffer.rank - 1)), length if buffer.rank == 1 else min(length, 40)]
    elements = [values.value(random, buffer.element) for _ in range(math.prod(shape))]
    return np.array(elements, DTYPES[buffer.element]).reshape(shape)


def _float_stores(scope, threads):
    ordinary = [ir.Load("ordinary", binary(GLOBAL_ID, "+", each)) for each in range(2)]
    for row in range(_FLOAT_RESULTS):
        at = binary(GLOBAL_ID, "+", row * threads)
        yield ir.Store(IEEE, at, ieee_expression(scope))
        yield ir.Store(ROUNDED, at, rounded_expression(scope, *ordinary))
    yield ir.Store(APPROXIMATE, GLOBAL_ID, approximate_expression(scope, *ordinary))


def _fixed_parameters(random, threads):
    """The type and argument of each parameter that all programs have."""

    def floats(access, count, draw):
        return ir.Buffer(F32, access), np.array([draw(random) for _ in range(count)], np.float32)

    return {
        # The spare elements show an invocation that should not have run.
        TRACE: (ir.Buffer(U32, ir.Access.OUT), np.arange(threads + 2, dtype=np.uint32)),
        IEEE: floats(ir.Access.OUT, _FLOAT_RESULTS * threads, values.ordinary_float),
        ROUNDED: floats(ir.Access.OUT, _FLOAT_RESULTS * threads, values.ordinary_float),
        APPROXIMATE: floats(ir.Access.OUT, threads, values.ordinary_float),
        "floats": floats(ir.Access.IN, threads + 2, values.any_float),
        "ordinary": floats(ir.Access.IN, threads + 1, values.ordinary_float),
        "any_float": (F32, values.any_float(random)),
    }
