import numpy as np
import pytest

import headrace as hr
from headrace import ops
from tests.ops.routes import native, no_allocation, strict_reference

CAP = 16_777_216
both_routes = pytest.mark.parametrize("is_gpu", [False, True])


def test_broadcast_leaves_the_rest_of_out_untouched(device):
    host = np.full(5, 9, np.uint32)
    resident = device.array(host)
    assert ops.broadcast(0x01020304, 2, out=host, device=device).tobytes() == b"\4\3\2\1" * 2
    assert ops.broadcast(0x01020304, 2, out=resident).shape == (2,)
    assert host.tolist() == resident.numpy().tolist() == [0x01020304] * 2 + [9] * 3


def test_broadcast_accepts_its_cap():
    np.testing.assert_array_equal(ops.broadcast(7, CAP, device="cpu"), np.full(CAP, 7, np.uint32), strict=True)


@pytest.mark.parametrize("count", [CAP + 1, np.uint32(1 << 30), 1 << 70])
def test_broadcast_refuses_more_before_it_allocates(device, count):
    with no_allocation(device), pytest.raises(hr.OutputTooLargeError) as caught:
        ops.broadcast(7, count, device=device)
    assert isinstance(caught.value, hr.LimitError)
    assert (caught.value.requested, caught.value.limit) == (4 * int(count), 64 << 20)


@pytest.mark.parametrize(("value", "count"), [(-1, 1), (1 << 32, 1), (1.5, 1), (1, -1), (1, 3)])
def test_broadcast_refuses_a_bad_value_a_bad_count_and_a_short_out(value, count):
    with pytest.raises(hr.InputError):
        ops.broadcast(value, count, out=np.zeros(2, np.uint32))


@pytest.mark.parametrize("index", [-1, 3])
def test_a_bad_resident_index_is_refused_before_anything_is_written(device, index):
    values, indices = (device.array(np.array(each, np.int32)) for each in ([1, 2, 3], [0, index, 0]))
    with pytest.raises(hr.InputError, match="row 1"):
        ops.gather(values, indices)
    with pytest.raises(hr.InputError, match="row 1"):
        ops.scatter(values, indices, indices, out=values)
    assert values.numpy().tolist() == [1, 2, 3]


def test_scatter_works_in_place_on_its_target_only(device):
    target, values = np.array([[1, 2, 3], [7, 8, 9]], np.uint32)
    assert ops.scatter(target, [2, 0, 2], values, out=target, device=device) is target
    assert target.tolist() == [8, 2, 9]
    for base in (target, values):
        with pytest.raises(hr.InputError, match="shares memory"):
            ops.scatter(base, [2, 0, 1], values, out=values, device=device)


def test_floats_move_bit_for_bit(device):
    bits = np.array([0x7FA00001, 0x80000000, 1], np.uint32)
    assert ops.gather(bits.view(np.float32), [0, 1, 2], device=device).tobytes() == bits.tobytes()


def test_compact_leaves_the_rest_of_out_untouched(device):
    out = device.array(np.full(6, 9, np.uint8))
    values, mask = (device.array(np.array(each, np.uint8)) for each in ([1, 2, 3, 4], [0, 200, 1, 0]))
    assert ops.compact(values, mask, out=out).numpy().tolist() == [2, 3]
    assert out.numpy().tolist() == [2, 3, 9, 9, 9, 9]


def check_selection(device, size, density):
    values, mask = np.arange(size, dtype=np.uint32), np.random.default_rng(0).random(size) < density
    np.testing.assert_array_equal(ops.compact(values, mask, device=device), values[mask])
    parted, count = ops.partition(values, mask, device=device)
    np.testing.assert_array_equal(parted, np.argsort(~mask, kind="stable"))
    assert count == mask.sum()


@both_routes
@pytest.mark.parametrize("density", [0, 0.001, 0.5, 0.999, 1])
def test_selection_is_stable_across_tiles(is_gpu, density):
    check_selection(native(is_gpu=is_gpu), 140_000, density)


@both_routes
def test_selection_does_not_race(is_gpu):
    check_selection(strict_reference(is_gpu=is_gpu), 1800, 0.995)


@both_routes
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 70), (70, 1), (33, 34)])
def test_transpose_handles_partial_squares(is_gpu, shape):
    table = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    np.testing.assert_array_equal(ops.transpose(table, device=strict_reference(is_gpu=is_gpu)), table.T, strict=True)


def test_a_repeated_call_allocates_nothing(device):
    values, mask = device.array(np.arange(6, dtype=np.uint32)), device.array(np.arange(6) % 2 == 0)
    out = device.empty(6)
    for call in (
        lambda: ops.broadcast(1, 6, out=out),
        lambda: ops.gather(values, values, out=out),
        lambda: ops.scatter(values, values, values, out=out),
        lambda: ops.compact(values, mask, out=out),
        lambda: ops.partition(values, mask, out=out),
        lambda: ops.transpose(values.view((2, 3)), out=out.view((3, 2))),
    ):
        call()
        with no_allocation(device):
            call()
