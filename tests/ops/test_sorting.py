from collections import Counter, defaultdict
from statistics import fmean

import numpy as np
import pytest

import headrace as hr
from headrace import ops
from headrace.backends.reference.memory import Memory
from headrace.ops import radix
from headrace.ops.call import Call
from headrace.ops.radix import by_workgroup
from tests.ops.routes import native, strict_reference

# NaNs of either sign and with payloads, both zeros, denormals, infinities and ordinary numbers.
ODD_FLOATS = np.array(
    [0xFFC00001, 0, 0x7F800001, 0x80000000, 1, 0x80000001, 0xFF800000, 0x7F800000, 0x3F800000, 0xBF800000, 0x7FC00000],
    np.uint32,
).view(np.float32)


@pytest.mark.parametrize("count", [33, 300])
def test_floats_are_ordered_as_by_numpy_and_keep_their_bits(device, count):
    keys = np.resize(ODD_FLOATS, count)
    order = np.argsort(keys, kind="stable")
    sorted_keys, rows = ops.sort_by_key(keys, np.arange(len(keys)), device=device)
    assert rows.tolist() == order.tolist()
    assert sorted_keys.tobytes() == ops.sort(keys, device=device).tobytes() == keys[order].tobytes()
    assert ops.unique(keys, device=device).tobytes() == np.unique(keys, return_index=True)[0].tobytes()


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int32, np.uint64, np.float32])
def test_values_of_any_type_follow_their_keys(device, dtype):
    keys, values = np.array([9, 2, 9, 2, 0], np.uint8), np.array([0, 1, 2, 0, 4]).astype(dtype)
    sorted_keys, moved = ops.sort_by_key(keys, values, device=device)
    assert sorted_keys.tolist() == [0, 2, 2, 9, 9]
    assert moved.dtype == dtype
    assert moved.tolist() == values[[4, 1, 3, 0, 2]].tolist()


def test_equal_keys_keep_their_order_across_tiles(device, monkeypatch):
    monkeypatch.setattr(radix, "_LEAST_CPU_TILE", 100)
    monkeypatch.setattr(radix, "_LEAST_GPU_TILE", 256)
    monkeypatch.setattr(radix, "_GPU_TILES", 2)
    keys = np.random.default_rng(0).choice(np.array([0, 7, 255], np.uint8), 700)
    _, rows = ops.sort_by_key(keys, np.arange(700), device=device)
    assert rows.tolist() == np.argsort(keys, kind="stable").tolist()


@pytest.mark.parametrize("distinct", [1, 256])
def test_equal_keys_keep_their_order_across_the_batches_of_a_tile(device, monkeypatch, distinct):
    monkeypatch.setattr(radix, "_GPU_TILES", 1)
    keys = np.random.default_rng(0).integers(0, distinct, by_workgroup.LARGEST_BATCH + 300, np.uint8)
    _, rows = ops.sort_by_key(keys, np.arange(len(keys)), device=device)
    assert rows.tolist() == np.argsort(keys, kind="stable").tolist()


@pytest.mark.parametrize("dtype", [np.uint32, np.int32, np.uint64, np.float32])
def test_large_sorts_match_numpy(dtype):
    keys = np.random.default_rng(0).integers(0, 1 << 64, 150_001, np.uint64).view(dtype).repeat(2)
    _, rows = ops.sort_by_key(keys, np.arange(len(keys)), device="cpu")
    np.testing.assert_array_equal(rows, np.argsort(keys, kind="stable"))


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.uint64, np.float32])
def test_workgroups_sort_many_batches_of_any_type(monkeypatch, dtype):
    monkeypatch.setattr(radix, "_GPU_TILES", 2)
    keys = np.random.default_rng(0).integers(0, 1 << 64, 3001, np.uint64).view(dtype).repeat(3)
    _, rows = ops.sort_by_key(keys, np.arange(len(keys), dtype=np.uint32), device=native(is_gpu=True))
    np.testing.assert_array_equal(rows, np.argsort(keys, kind="stable"))


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        (np.uint32, 0, 1 << 32),
        (np.uint32, 7, 8),
        (np.uint32, 1 << 31, (1 << 31) + (1 << 17)),
        (np.int32, -1000, 1000),
        (np.int32, -(1 << 31), 1 << 31),
        (np.uint64, 0, 1 << 33),
        (np.uint64, 0, 1 << 64),
        (np.float32, -(1 << 40), 1 << 40),
    ],
)
def test_many_keys_are_sorted_however_they_fall_into_buckets(monkeypatch, dtype, low, high):
    monkeypatch.setattr(radix, "_MANY_ROWS", 1)
    monkeypatch.setattr(radix, "_LEAST_CPU_TILE", 3000)
    keys = np.random.default_rng(0).integers(low, high, 5000, np.int64 if low < 0 else np.uint64).astype(dtype)
    keys = np.tile(keys, 2)
    ascending, rows = ops.sort_by_key(keys, np.arange(len(keys)), device="cpu")
    np.testing.assert_array_equal(rows, np.argsort(keys, kind="stable"))
    assert ascending.tobytes() == ops.sort(keys, device="cpu").tobytes() == keys[rows].tobytes()


def test_the_lanes_of_a_subgroup_touch_few_segments_of_memory(monkeypatch):
    """Stores straight from 32 random rows would touch about 28 segments of 128 bytes."""
    segments, turns = defaultdict(lambda: defaultdict(set)), Counter()

    def counting(access):
        def counted(memory, index, *others):
            site, invocation = (memory._name, id(others[-1])), memory._clock.now.invocation
            turns[site, invocation] += 1
            segments[memory._name][site, invocation // 32, turns[site, invocation]].add(index // 32)
            return access(memory, index, *others)

        return counted

    monkeypatch.setattr(Memory, "load", counting(Memory.load))
    monkeypatch.setattr(Memory, "store", counting(Memory.store))
    device = strict_reference(is_gpu=True)
    keys = device.array(np.random.default_rng(0).integers(0, 256, 4096, np.uint32))
    radix.radix_sort(Call(device), [keys, keys], [device.empty(keys.size), device.empty(keys.size)], key_bits=8)
    touched = {name: fmean(map(len, each.values())) for name, each in segments.items()}
    assert touched["step.keys"] == touched["step.values"] == 1
    assert touched["moved.keys"] == touched["moved.values"] < 4


def test_the_rest_of_a_longer_out_stays_untouched(device):
    keys, values = np.full((2, 4), 9, np.uint32)
    ops.sort_by_key([3, 1, 2], [0, 1, 2], out=(keys, values), device=device)
    assert (keys.tolist(), values.tolist()) == ([1, 2, 3, 9], [1, 2, 0, 9])
    assert ops.unique([5, 4, 5], out=keys, device=device).tolist() == [4, 5]
    assert keys.tolist() == [4, 5, 3, 9]


@pytest.mark.parametrize("name", ["sort", "sort_by_key", "unique"])
def test_a_repeated_resident_call_allocates_nothing(device, monkeypatch, name):
    monkeypatch.setattr(radix, "_FEW_ROWS", 1)
    keys, first, second = (device.array(np.array([3, 1, 2], np.uint32)) for _ in range(3))
    arguments, out = ((keys, keys), (first, second)) if name == "sort_by_key" else ((keys,), first)
    getattr(ops, name)(*arguments, out=out)
    for allocator in ("array", "empty", "zeros"):
        monkeypatch.setattr(device, allocator, None)
    getattr(ops, name)(*arguments, out=out)
    assert first.numpy().tolist() == [1, 2, 3]
    assert keys.numpy().tolist() == [3, 1, 2]


def test_bad_arguments_are_refused():
    keys, room = np.zeros((2, 3), np.uint32)
    with pytest.raises(hr.InputError, match="shares memory"):
        ops.sort(keys, out=keys)
    with pytest.raises(hr.InputError, match="shares memory"):
        ops.sort_by_key(keys, keys, out=(room, room))
    with pytest.raises(hr.InputError, match="two results"):
        ops.sort_by_key(keys, keys, out=room)
    with pytest.raises(hr.InputError, match="shape"):
        ops.unique([[1], [2]])
