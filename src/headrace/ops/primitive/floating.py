"""`primitive.f32`. The arithmetic and comparisons that integers share are in `primitive.math` and `.compare`."""

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from headrace import lang as hr
from headrace.ir.types import Scalar
from headrace.ops.declaration import scalar_op
from headrace.ops.laws import Law

if TYPE_CHECKING:
    from headrace.ops.samples import Draw

_F32 = (Scalar.F32,)
_ROUNDING = (Law.idempotent(unary=True), Law.monotone(unary=True))
_SPECIAL_VALUES = "WebGPU promises nothing about infinities, NaN or subnormal values."


def _nonzero_divisors(draw: "Draw") -> list[Any]:
    divisors = draw.values()
    return [draw.values(), np.where(divisors == 0, np.float32(7), divisors)]


@scalar_op(
    "primitive.f32.divide",
    types=_F32,
    reference=operator.truediv,
    tolerance=2.0**-21,
    sample=_nonzero_divisors,
    limits=_SPECIAL_VALUES,
    laws=[Law.identity(1)],
)
def divide(a: hr.f32, b: hr.f32) -> hr.f32:
    """The quotient."""
    return a / b


@scalar_op(
    "primitive.f32.sqrt",
    types=_F32,
    reference=math.sqrt,
    tolerance=2.0**-20,
    sample=lambda draw: [np.abs(draw.values())],
    limits=_SPECIAL_VALUES,
)
def sqrt(value: hr.f32) -> hr.f32:
    """The square root; NaN below zero."""
    return hr.sqrt(value)


@scalar_op("primitive.f32.floor", types=_F32, reference=math.floor, laws=_ROUNDING)
def floor(value: hr.f32) -> hr.f32:
    """Rounds down."""
    return hr.floor(value)


@scalar_op("primitive.f32.ceil", types=_F32, reference=math.ceil, laws=_ROUNDING)
def ceil(value: hr.f32) -> hr.f32:
    """Rounds up."""
    return -hr.floor(-value)


@scalar_op("primitive.f32.trunc", types=_F32, reference=math.trunc, laws=_ROUNDING)
def trunc(value: hr.f32) -> hr.f32:
    """Rounds towards zero."""
    return hr.f32(ceil(value)) if value < 0 else hr.floor(value)


@scalar_op("primitive.f32.is_nan", types=_F32, reference=math.isnan)
def is_nan(value: hr.f32) -> bool:
    """Goes by the bits, so that no driver can assume the answer."""
    return hr.bitcast(hr.u32, value) & 0x7FFFFFFF > 0x7F800000
