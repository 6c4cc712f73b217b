import numpy as np
import pytest

import headrace as hr
from headrace import ops


@pytest.mark.parametrize(
    ("left", "right", "dtype", "expected"),
    [
        ([1, 2], 3, np.uint32, [4, 5]),
        ([1, 2], -3, np.int32, [-2, -1]),
        ([2**40], [1], np.uint64, [2**40 + 1]),
        (np.array([1, 2], np.int16), np.array([1, 1], np.int32), np.int32, [2, 3]),
        (np.array([0.5], np.float32), 1, np.float32, [1.5]),
        (np.array([[1], [2]], np.uint32), np.array([[3], [4]], np.int64), np.uint32, [[4], [6]]),
        (np.arange(6, dtype=np.uint32)[::2], 1, np.uint32, [1, 3, 5]),
        (1, 2, np.uint32, 3),
    ],
)
def test_arguments_take_one_type_without_changing_a_value(device, left, right, dtype, expected):
    result = ops.add(left, right, device=device)
    assert (result.dtype, result.tolist()) == (dtype, expected)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((np.ones(1, np.uint32), -1), {}, "fit that unchanged"),
        ((np.ones(1, np.uint32), 0.5), {}, "fit that unchanged"),
        ((np.array([0.1]), 1), {}, "float64"),
        ((["a"], 1), {}, "Convert them"),
        (([1, 2], [1, 2, 3]), {}, "shapes differ"),
        (([1],), {}, "Give each input once"),
        (([1, 2], 1), {"out": np.zeros(1, np.uint32)}, "Give room"),
        (([1, 2], 1), {"out": np.zeros(2, np.int64)}, "array of uint32"),
    ],
)
def test_bad_arguments_are_refused(arguments, options, message):
    with pytest.raises(hr.InputError, match=message):
        ops.add(*arguments, **options)


def test_out_may_be_the_input_or_longer_or_strided(device):
    values = np.array([1, 2, 3, 4], np.uint32)
    assert ops.add(values, values, out=values, device=device) is values
    assert ops.add([7], 1, out=values, device=device).tolist() == [8]
    ops.add([0, 1], 0, out=values[1::2], device=device)
    assert values.tolist() == [8, 0, 6, 1]
    with pytest.raises(hr.InputError, match="shares memory"):
        ops.add(values[1:], 1, out=values[:-1], device=device)


def test_resident_in_gives_resident_out(device):
    values = device.array(np.array([1, 5], np.uint32))
    assert ops.less(values, 3).numpy().tolist() == [True, False]
    assert ops.multiply(values, 2, out=values) is values
    assert values.numpy().tolist() == [2, 10]
