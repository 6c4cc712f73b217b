"""Every operator and cast on edge values, against NumPy and plain Python."""

import itertools
import math

import numpy as np
import pytest

import headrace as hr
from tests.lang.support import define, kernel_source, run

DTYPES = {"u32": np.uint32, "i32": np.int32, "u64": np.uint64, "f32": np.float32}
EDGES = {
    "u32": [0, 1, 2, 7, 31, 32, 33, 2**24 + 1, 2**31 - 1, 2**31, 2**32 - 2, 2**32 - 1],
    "i32": [-(2**31), -(2**31) + 1, -33, -7, -2, -1, 0, 1, 2, 7, 32, 2**31 - 1],
    "u64": [0, 1, 7, 63, 64, 65, 2**32 - 1, 2**32, 2**60 + 2**36 + 1, 2**63 - 1, 2**63, 2**64 - 1],
    "f32": [-math.inf, -3e38, -3e9, -2.5, -0.75, -0.0, 0.0, 0.75, 1, 2**31, 2**32, 2**64, 3e38, math.inf, math.nan],
}
INTEGERS = ["u32", "i32", "u64"]


def evaluate(device, expressions, result, **columns):
    """Each expression over the columns, which are given as (type, values)."""
    loads = [f"{name} = {name}_all[row]" for name in columns]
    count = len(next(iter(columns.values()))[1])
    stores = [f"out[{at * count} + row] = {expression}" for at, expression in enumerate(expressions)]
    parameters = "".join(f"{name}_all: hr.In[hr.{kind}], " for name, (kind, _) in columns.items())
    body = "\n".join(["row = hr.global_id()", *loads, *stores])
    out = np.zeros((len(expressions), count), DTYPES[result])
    inputs = [np.array(values, DTYPES[kind]) for kind, values in columns.values()]
    define(kernel_source(body, f"{parameters}out: hr.Out[hr.{result}]")).launch(
        *inputs, out, threads=count, device=device
    )
    return dict(zip(expressions, out.tolist(), strict=True))


def pairs(left, right):
    lefts, rights = zip(*itertools.product(EDGES[left], EDGES[right]), strict=True)
    return np.array(lefts, DTYPES[left]), np.array(rights, DTYPES[right])


def with_numpy(expressions, a, b):
    names = {"a": a, "b": b, "min": np.minimum, "max": np.maximum}
    with np.errstate(all="ignore"):
        return {expression: eval(expression, names).tolist() for expression in expressions}


@pytest.mark.parametrize("kind", INTEGERS)
def test_integer_arithmetic_is_numpys(device, kind):
    a, b = pairs(kind, kind)
    expressions = [f"a {symbol} b" for symbol in ["+", "-", "*", "//", "%", "&", "|", "^"]]
    expressions += ["-a", "+a", "~a", "min(a, b)", "max(a, b)", "a // 0", "a % 0", "a // 7", "a % 8", "7 - a"]
    expressions += ["a // -1", "a % -1", "a // -7", "a % -8"] * (kind == "i32")
    assert evaluate(device, expressions, kind, a=(kind, a), b=(kind, b)) == with_numpy(expressions, a, b)


@pytest.mark.parametrize("kind", DTYPES)
def test_comparisons_are_numpys(device, kind):
    a, b = pairs(kind, kind)
    expressions = [f"a {symbol} b" for symbol in ["==", "!=", "<", "<=", ">", ">="]]
    found = evaluate(device, [f"hr.u32({each})" for each in expressions], "u32", a=(kind, a), b=(kind, b))
    assert list(found.values()) == list(with_numpy(expressions, a, b).values())


@pytest.mark.parametrize(("kind", "count_kind"), list(itertools.product(INTEGERS, INTEGERS)))
def test_shift_count_is_taken_modulo_the_width(device, kind, count_kind):
    a, b = pairs(kind, count_kind)
    found = evaluate(device, ["a << b", "a >> b"], kind, a=(kind, a), b=(count_kind, b))
    assert found == with_numpy(found, a, (b % (8 * a.itemsize)).astype(a.dtype))


@pytest.mark.parametrize("kind", INTEGERS)
def test_bit_counts_include_zero_and_the_sign(device, kind):
    width = 64 if kind == "u64" else 32
    spelled = [format(value % 2**width, f"0{width}b") for value in EDGES[kind]]
    expected = {
        "hr.popcount(a)": [bits.count("1") for bits in spelled],
        "hr.leading_zeros(a)": [width - len(bits.lstrip("0")) for bits in spelled],
        "hr.trailing_zeros(a)": [width - len(bits.rstrip("0")) for bits in spelled],
    }
    assert evaluate(device, expected, "u32", a=(kind, EDGES[kind])) == expected


def test_float_arithmetic_is_within_tolerance(device):
    a, b = pairs("f32", "f32")
    expected = with_numpy(["a + b", "a - b", "a * b", "a / b", "-a", "a * 2", "1 / a"], a, b)
    with np.errstate(all="ignore"):
        expected |= {"hr.floor(a)": np.floor(a), "hr.sqrt(a)": np.sqrt(a)}
    expected |= {"min(a, b)": list(map(min, a, b)), "max(a, b)": list(map(max, a, b))}
    for expression, values in evaluate(device, expected, "f32", a=("f32", a), b=("f32", b)).items():
        np.testing.assert_allclose(values, expected[expression], rtol=1e-6, atol=1e-37, err_msg=expression)


def test_boolean_operators_follow_their_truth_tables(device):
    rows = list(itertools.product([0, 2], repeat=2))
    forms = [f"(a != 0) {symbol} (b != 0)" for symbol in ["and", "or", "&", "|", "^", "==", "!="]]
    forms += ["not bool(a)", "bool(a) if bool(b) else True"]
    a, b = zip(*rows, strict=True)
    found = evaluate(device, [f"hr.u32({form})" for form in forms], "u32", a=("u32", a), b=("u32", b))
    assert list(found.values()) == [[eval(form, {"a": a, "b": b}) for a, b in rows] for form in forms]


@pytest.mark.parametrize("target", DTYPES)
@pytest.mark.parametrize("source", DTYPES)
def test_casts_wrap_extend_or_saturate(device, source, target):
    values = np.array(EDGES[source], DTYPES[source])
    if source == "f32" and target != "f32":
        low, high = np.iinfo(DTYPES[target]).min, np.iinfo(DTYPES[target]).max
        expected = [0 if math.isnan(each) else int(max(low, min(each, high))) for each in values.tolist()]
    else:
        expected = values.astype(DTYPES[target]).tolist()
    cast, truth = evaluate(device, [f"hr.{target}(a)", f"hr.{target}(bool(a))"], target, a=(source, values)).values()
    assert cast == (pytest.approx(expected, rel=2e-7, nan_ok=True) if target == "f32" else expected)
    assert truth == (values != 0).tolist()


def test_bitcast_keeps_the_bits(device):
    values = np.array(EDGES["f32"][:-1], np.float32)
    expressions = ["hr.bitcast(hr.u32, a)", "hr.bitcast(hr.u32, hr.bitcast(hr.f32, hr.bitcast(hr.i32, a)))"]
    assert list(evaluate(device, expressions, "u32", a=("f32", values)).values()) == [values.view("u4").tolist()] * 2


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("u32", {"~0": 2**32 - 1, "1 << 33": 2, "0 - 1": 2**32 - 1, "max(1, 5, a)": 5, "0xFFFFFFFF + a": 2}),
        ("i32", {"-2147483648": -(2**31), "1 - 2 - a": -4, "-7 // 2": -4, "-1 if a > 0 else 1": -1, "-8 >> 1": -4}),
        ("u64", {"1 << 40": 2**40, "(1 << 40) + 1 + a": 2**40 + 4, "~0": 2**64 - 1, "hr.u64(1 << a + 32)": 2**35}),
        ("f32", {"1 / 4": 0.25, "2 * a": 6, "hr.f32(7 // 2 + 1)": 4, "hr.f32(1 << 4)": 16, "hr.f32(1 / 2)": 0.5}),
    ],
)
def test_literal_takes_the_type_of_its_context(device, kind, expected):
    assert evaluate(device, expected, kind, a=(kind, [3])) == {text: [value] for text, value in expected.items()}


def test_constants_may_be_typed_or_numpy_or_attributes(device):
    body = """
        low = LOW
        out[0] = low
        out[1] = -WIDE
        out[2] = hr.i32(HALF * 4)
        out[3] = hr.i32(math.pi)
        out[4] = hr.i32(WRAPPED >> 28)
    """
    constants = {"LOW": np.int32(-5), "WIDE": np.int64(2**31), "HALF": hr.f32(np.float32(0.5)), "WRAPPED": hr.u32(-1)}
    kernel = define(kernel_source(body, "out: hr.Out[hr.i32]"), math=math, **constants)
    assert run(kernel, device, size=5, dtype=np.int32) == [-5, -(2**31), 2, 3, 15]
