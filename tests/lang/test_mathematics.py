import math

import numpy as np
import pytest

import headrace as hr
from headrace import ir
from headrace.ir import semantics
from tests.lang.support import assert_refused_as_marked, define, kernel_source, run

FUNCTIONS = {"hr.exp": np.exp, "hr.log": np.log, "hr.sin": np.sin, "hr.cos": np.cos, "hr.sqrt": np.sqrt}
EXACT = {"abs": np.abs, "hr.floor": np.floor, "hr.ceil": np.ceil}


def elementwise(expressions, kind):
    stores = "\n".join(f"out[{row}, hr.global_id()] = {each}" for row, each in enumerate(expressions))
    parameters = f"xs: hr.In[hr.{kind}], out: hr.Out[hr.{kind}]"
    kernel = define(kernel_source(f"x = xs[hr.global_id()]\n{stores}", parameters), math=math)

    def apply(values, device):
        out = np.zeros((len(expressions), len(values)), values.dtype)
        kernel.launch(values, out, threads=len(values), device=device)
        return out

    return apply


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_are_within_their_tolerance(device, dtype):
    values, kind = np.linspace(0.05, 3, 40, dtype=dtype), f"f{8 * np.dtype(dtype).itemsize}"
    apply = elementwise([*(f"{name}(x)" for name in FUNCTIONS), "x ** 1.5", "hr.power(-x, -3.0)"], kind)
    if device.name == "webgpu" and dtype is np.float64:
        with pytest.raises(hr.DeviceError, match="`exp` of an f64, which WebGPU has only for f32"):
            apply(values, device)
        return
    wide = values.astype(np.longdouble)
    expected = np.array([*(each(wide) for each in FUNCTIONS.values()), wide**1.5, -(wide**-3)]).astype(dtype)
    tolerance = 4 * np.spacing(abs(expected))
    if device.name == "webgpu":
        tolerance = np.maximum(2.0**-11, 2.0**-16 * abs(expected))
    assert (abs(apply(values, device) - expected) <= tolerance).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_abs_floor_and_ceil_are_exact(device, dtype):
    values = np.array([-2.5, -1, -0.25, 0, 0.25, 7, 2**40 + 0.5], dtype)
    apply = elementwise([f"{name}(x)" for name in EXACT], f"f{8 * values.itemsize}")
    assert apply(values, device).tolist() == [each(values).tolist() for each in EXACT.values()]


def test_i64_is_numpys(device):
    values = np.array([-(2**63), -(2**40) - 1, -7, 0, 7, 2**62 + 1], np.int64)
    expressions = ["abs(x)", "x // -3", "x % 5", "x >> 33", "x ** 3", "max(x, -8)", "hr.i64(hr.i32(x))"]
    expected = [
        abs(values),
        values // -3,
        values % 5,
        values >> 33,
        values**3,
        np.maximum(values, -8),
        values.astype("i4"),
    ]
    assert elementwise(expressions, "i64")(values, device).tolist() == [each.tolist() for each in expected]


def test_a_literal_is_f64_beside_an_f64(device):
    found = elementwise(["x + 0.1", "0.1 * 3 + x", "x + hr.sqrt(2.0)", "math.pi + x"], "f64")(np.zeros(1), device)
    assert found[:, 0] == pytest.approx([0.1, 0.1 * 3, math.sqrt(2), math.pi], rel=1e-15)


def test_the_functions_of_math_and_numpy_are_the_languages_own():
    def text(expression):
        return define(kernel_source(f"out[0] = {expression}", "x: hr.f32, out: hr.Out[hr.f32]"), math=math).source()

    assert text("math.sqrt(np.exp(pow(np.abs(x), x)))") == text("hr.sqrt(hr.exp(abs(x) ** x))")


def test_a_numpy_constant_of_a_default_type_takes_the_type_of_its_context():
    source = kernel_source("out[COUNT] = HALF", "out: hr.Out[hr.f32]")
    kernel = define(source, COUNT=np.int64(1), HALF=np.float64(0.5))
    assert run(kernel, "reference", size=2, dtype=np.float32) == [0, 0.5]


def test_fma_rounds_once(device):
    if device.name == "webgpu":
        pytest.skip("WebGPU may round twice")
    (found,) = elementwise(["hr.fma(x, x, -1)"], "f32")(np.array([1 + 2**-13], np.float32), device)
    assert found.tolist() == [2**-12 + 2**-26]


def test_the_definition_of_fma_does_not_round_through_a_double():
    # The double nearest to the exact value lies halfway between two floats, and the exact value does not.
    assert semantics.fused_multiply_add(ir.Scalar.F32)(1 + 2**-12, 1 + 2**-12, 2.0**-80) == 1 + 2**-11 + 2**-23


def test_powers_at_the_edges_are_those_of_c():
    pairs = [(0.0, -1.0), (-0.0, -3.0), (-8.0, 0.5), (-2.0, 1025.0), (-2.0, 1026.0), (math.nan, 0.0), (-2.0, 3.0)]
    with np.errstate(all="ignore"):
        expected = np.power(*np.array(pairs).T)
    power = semantics.binary(ir.BinaryOperator.POWER, ir.Scalar.F64)
    np.testing.assert_array_equal([power(*pair) for pair in pairs], expected)


def test_functions_of_floats_refuse_other_operands():
    body = """
        out[0] = hr.u32(hr.exp(out[0]))  # V003
        out[0] = out[0] ** out[1]  # V003
        out[0] = hr.u32(hr.fma(1.0, 2.0))  # V008
        out[0] = hr.bitcast(hr.u32, hr.f64(1))  # V003
    """
    assert_refused_as_marked(kernel_source(body))


def test_a_zero_keeps_its_sign_through_a_wider_minimum():
    apply = elementwise(["hr.f32(min(max(hr.f64(x), 0.0), hr.f64(x)))"], "f32")
    assert np.signbit(apply(np.array([-0.0], np.float32), "cpu")).all()


def test_literals_lose_no_digits_on_their_way_to_a_wide_type():
    integers = elementwise(["hr.i64(1e12)", "x + 10**18", "x - 2**32 + 1", "2**63 - 1"], "i64")
    assert integers(np.zeros(1, np.int64), "reference")[:, 0].tolist() == [10**12, 10**18, 1 - 2**32, 2**63 - 1]
    floats = elementwise(["hr.f64(0.1 if len(xs) % 2 == 1 else 0.2)"], "f64")
    assert floats(np.zeros(1), "reference").tolist() == [[0.1]]
