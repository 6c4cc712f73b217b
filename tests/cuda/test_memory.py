"""The pool, and transfers through pinned memory."""

import numpy as np
import pytest

import headrace as hr
from headrace.backends.cuda.memory import CHUNK_BYTES
from tests.cuda.kernels import shift
from tests.lang.support import run, words

MEBIBYTE = 1 << 20


def test_repeated_calls_allocate_and_load_nothing_new(gpu, machine):
    for count in range(1000, 1010):
        assert run(shift, gpu, words(range(count)), 1, size=count, threads=count) == list(range(1, count + 1))
    assert [machine.calls[name] for name in ("cuMemAlloc", "cuMemHostAlloc", "cuModuleLoadData")] == [2, 2, 1]


def test_resident_launch_neither_copies_nor_waits(gpu, machine):
    values, out = gpu.zeros(4), gpu.zeros(4)
    shift.launch(values, 1, out, threads=4)
    before = machine.calls.copy()
    shift.launch(values, 1, out, threads=4)
    assert set(machine.calls - before) == {"cuCtxPushCurrent", "cuLaunchKernel", "cuCtxPopCurrent"}


def test_block_is_reused_only_after_the_work_queued_on_it(gpu, machine):
    out = gpu.empty(3)
    shift.launch(words([1, 2, 3]), 1, out, threads=3)
    reused = gpu.zeros(3)
    assert machine.calls["cuMemAlloc"] == 2
    assert (out.numpy().tolist(), reused.numpy().tolist()) == ([2, 3, 4], [0, 0, 0])


@pytest.mark.parametrize("size", [1, 513, 4097, MEBIBYTE - 1, MEBIBYTE, MEBIBYTE + 1])
def test_block_wastes_at_most_an_eighth(gpu, machine, size):
    gpu.empty(size, np.uint8)
    assert size <= machine.used_bytes() < size + max(512, size / 8)


def test_pool_is_released_before_memory_runs_out(gpu, machine):
    for mebibytes in range(8, 17):
        last = gpu.zeros(mebibytes * MEBIBYTE, np.uint8)
    assert machine.calls["cuMemFree"]
    assert not last.numpy().any()
    del last
    gpu.release_memory()
    assert machine.used_bytes() == 0


def test_out_of_memory_names_the_cure_and_leaves_the_device_usable(gpu):
    held = [gpu.empty(gpu.max_array_bytes, np.uint8) for _ in range(4)]
    with pytest.raises(hr.DeviceError, match=r"out of memory for 4 more bytes.*split the work"):
        gpu.empty(1)
    held.append(held)
    del held
    assert gpu.zeros(1).numpy().tolist() == [0]


def test_array_past_a_quarter_of_the_memory_is_a_limit(gpu):
    with pytest.raises(hr.LimitError):
        gpu.empty(16 * MEBIBYTE + 1, np.uint8)


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES, CHUNK_BYTES + 1, 3 * CHUNK_BYTES + 5])
def test_values_of_any_size_make_the_round_trip(gpu, size):
    values = np.random.default_rng(size).integers(256, size=size, dtype=np.uint8)
    np.testing.assert_array_equal(gpu.array(values).numpy(), values)


def test_uploads_in_a_row_do_not_overwrite_each_other(gpu):
    values, arrays = words([0]), []
    for values[0] in range(5):
        arrays.append(gpu.array(values))
    assert [array.numpy()[0] for array in arrays] == list(range(5))


def test_scalar_keeps_its_shape(gpu):
    assert gpu.array(np.uint32(7)).numpy().tolist() == 7


def test_read_takes_a_prefix_and_refuses_what_it_cannot_fill(gpu):
    array, out = gpu.array(words([1, 2, 3])), words([0, 0])
    gpu.read(array, out)
    assert out.tolist() == [1, 2]
    for bad in [words([0] * 4), words([0] * 4)[::2], np.zeros(2, np.uint64), np.frombuffer(bytes(4), np.uint32)]:
        with pytest.raises(hr.InputError, match="cannot be filled"):
            gpu.read(array, bad)


def test_copy_stays_on_the_device(gpu, machine):
    source, target = gpu.array(words([1, 2])), gpu.empty(2)
    gpu.copy(source, target)
    gpu.copy(gpu.empty(0), gpu.empty(0))
    assert not machine.calls["cuMemcpyDtoHAsync"]
    assert target.numpy().tolist() == [1, 2]
    for bad in [source, gpu.empty(3), hr.device("cuda:1").empty(2), hr.device("reference").empty(2)]:
        with pytest.raises(hr.InputError):
            gpu.copy(source, bad)
