from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import headrace as hr
from headrace.lang.kernels import launch
from tests.lang.support import run, words


@hr.kernel
def add(left: hr.In[hr.u32], right: hr.In[hr.u32], out: hr.Out[hr.u32]) -> None:
    out[hr.global_id()] = left[hr.global_id()] + right[hr.global_id()]


@pytest.mark.parametrize("size", [0, 1, 2, 3, 4, 5, 17, (1 << 20) + 1])
def test_bytes_of_any_length_come_back(webgpu, size):
    values = np.random.default_rng(size).integers(0, 256, size, np.uint8)
    assert np.array_equal(webgpu.array(values).numpy(), values)


def test_strided_values_keep_their_shape_and_order(webgpu):
    values = np.arange(24, dtype=np.int32).reshape(4, 6)
    for view in (values.T, values[::-1, ::2], values[:, 1], values[1, 1]):
        assert webgpu.array(view).numpy().tolist() == view.tolist()


def test_read_takes_the_first_elements(webgpu):
    out = np.zeros(3, np.uint8)
    webgpu.read(webgpu.array(np.arange(1, 9, dtype=np.uint8)), out)
    assert out.tolist() == [1, 2, 3]


@pytest.mark.parametrize("storage_buffers", [None, 2])
def test_one_array_may_be_both_read_and_written(limited, storage_buffers):
    values = limited(storage_buffers=storage_buffers).array(words([1, 2, 3]))
    launch(add, (values, values, values), {}, 3, None, in_place=True)
    assert values.numpy().tolist() == [2, 4, 6]


def test_one_empty_array_may_be_every_argument(webgpu):
    nothing = webgpu.empty(0)
    add.launch(nothing, nothing, nothing, threads=5)
    assert run(add, webgpu, nothing, words([7]), size=2, threads=2) == [7, 0]


def test_freed_buffer_is_used_again_after_the_work_that_reads_it(webgpu):
    values, out = webgpu.array(words([1, 2, 3])), webgpu.empty(3)
    buffer = values.storage.buffer
    add.launch(values, values, out, threads=3)
    del values
    again = webgpu.zeros(3)
    assert again.storage.buffer is buffer
    assert (out.numpy().tolist(), again.numpy().tolist()) == ([2, 4, 6], [0, 0, 0])


def test_threads_share_a_device_and_a_kernel(webgpu):
    def work(size):
        return run(add, webgpu, words(range(size)), words([size] * size), size=size, threads=size)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(200))) == [list(range(size, 2 * size)) for size in range(200)]


def test_loop_runs_for_millions_of_iterations(webgpu):
    @hr.kernel
    def count(bound: hr.u32, out: hr.Out[hr.u32]) -> None:
        for _ in range(bound):
            hr.atomic_add(out, 0, 1)

    assert run(count, webgpu, 2_000_000) == [2_000_000]
