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


def test_a_resident_scalar_stands_for_any_shape(device):
    three = device.array(np.uint32(3))
    assert ops.add(three, device.array(np.array([1, 2], np.uint32))).numpy().tolist() == [4, 5]
    assert ops.add(three, 1).numpy() == 4


def test_large_integers_in_a_list_are_not_rounded():
    assert ops.sort([2**63 + 1, 2**63, 2**24 + 1]).tolist() == [2**24 + 1, 2**63, 2**63 + 1]
    with pytest.raises(hr.InputError, match="fit one type"):
        ops.sort([2**63, -1])


def test_a_signed_array_stays_signed_whatever_its_values():
    assert ops.subtract(np.array([1], np.int64), np.array([2], np.int64)).tolist() == [-1]


def test_masks_combine_and_count_on_their_device(device):
    values = device.array(np.array([1, 9, 6], np.uint32))
    mask = ops.bitwise_and(ops.greater(values, 5), ops.bitwise_not(ops.equal(values, 6)))
    assert ops.compact(values, mask).numpy().tolist() == [9]
    assert ops.prefix_sum(mask).numpy().tolist() == [0, 1, 1]
    assert ops.histogram(device.array(np.array([1, 1], np.uint8)), 2).numpy().tolist() == [0, 2]


@pytest.mark.parametrize("misuse", [bool, np.sum, np.asarray])
def test_a_resident_array_is_not_taken_for_its_values(misuse):
    with pytest.raises(hr.InputError, match=r"\.numpy\(\)"):
        misuse(hr.device("cpu").zeros(1))


def test_a_loop_of_different_ops_stops_allocating(device, monkeypatch):
    values = device.array(np.arange(300, dtype=np.uint32)[::-1])
    mask, (first, second) = ops.greater(values, 9), (device.empty(300) for _ in range(2))

    def one_round():
        return ops.prefix_sum(ops.compact(ops.sort(values, out=first), mask, out=second), out=first).numpy()[-1]

    expected = one_round()
    for allocator in ("empty", "zeros", "array"):
        monkeypatch.setattr(device, allocator, None)
    assert one_round() == expected == sum(range(290))
