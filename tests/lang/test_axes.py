"""Arrays and launches of several axes, and local arrays."""

import numpy as np
import pytest

import headrace as hr
from tests.lang.support import assert_refused_as_marked, define, kernel_source, run


@hr.func
def corner(block: hr.In[hr.u32]) -> hr.u32:
    layers, rows, columns = block.shape
    return block[layers - 1, rows - 1, columns - 1]


@hr.kernel
def turn(block: hr.In[hr.u32], out: hr.Out[hr.u32]) -> None:
    layer, row, column = hr.global_id(0), hr.global_id(1), hr.global_id(2)
    out[column, layer, row] = block[layer, row, column] + corner(block) * len(block) + block.size


@pytest.mark.parametrize("resident", [False, True])
def test_three_axes_in_a_launch_and_in_arrays_that_funcs_get(device, resident):
    block = np.arange(2 * 3 * 35, dtype=np.uint32).reshape(2, 3, 35)
    out = device.zeros(block.size).view((35, 2, 3))
    # A transposed view is indexed as NumPy indexes it.
    turn.launch(device.array(block) if resident else np.asfortranarray(block), out, threads=block.shape)
    assert (out.numpy() == block.transpose(2, 0, 1) + 209 * 2 + 210).all()


def test_an_index_past_its_axis_is_out_of_bounds_though_the_array_has_such_an_element(device):
    body = "out[0, 0] = out[0, 3] + out[1, hr.i32(out[0, 0]) - 2]\nout[0, 4] = 9\nhr.atomic_add(out, (1, 2), 10)"
    out = np.arange(1, 7, dtype=np.uint32).reshape(2, 3)
    define(kernel_source(body)).launch(out, threads=1, device=device)
    assert out.tolist() == [[0, 2, 3], [4, 5, 16]]


def test_ids_along_each_axis_agree_with_the_workgroups_shape(device):
    @hr.kernel(workgroup_size=(2, 4))
    def number(out: hr.Out[hr.u32]) -> None:
        row, column = hr.global_id(0), hr.global_id(1)
        out[0, row, column], out[1, row, column] = hr.group_id(0), hr.group_id(1)
        out[2, row, column], out[3, row, column] = hr.local_id(0), hr.local_id(1)
        out[4, row, column] = hr.group_id() * 100 + hr.local_id()

    out, (row, column) = np.zeros((5, 4, 12), np.uint32), np.indices((3, 9))
    number.launch(out, threads=(3, 9), device=device)
    flat = (row // 2 * 3 + column // 4) * 100 + row % 2 * 4 + column % 4
    assert (out[:, :3, :9] == [row // 2, column // 4, row % 2, column % 4, flat]).all()
    assert out.sum() == out[:, :3, :9].sum()


@pytest.mark.parametrize(
    ("shape", "threads", "error", "cause"),
    [
        ((2, 6), (1, 1, 1), hr.InputError, r"uses 3 axes of `block`, whose shape is \(2, 6\)"),
        ((1, 1, 1, 1), (1, 1, 1), hr.InputError, "uses 3 axes of `block`"),
        ((1, 1, 1), 12, hr.InputError, "runs over 3 axes, but `threads` is 12"),
        ((1, 1, 1), (1, -1, 1), hr.InputError, "Give a whole number"),
        ((1, 1, 1), (2**11, 2**11, 2**11), hr.LimitError, "at most"),
    ],
)
def test_a_launch_that_does_not_fit_the_kernel_is_refused(shape, threads, error, cause):
    with pytest.raises(error, match=cause):
        turn.launch(np.zeros(shape, np.uint32), np.zeros((1, 1, 1), np.uint32), threads=threads)


def test_a_flat_kernel_does_not_run_over_a_grid():
    with pytest.raises(hr.InputError, match=r"runs over one axis.*hr.global_id\(1\)"):
        run(define(kernel_source("out[hr.global_id()] = 1")), "reference", threads=(2, 2))


def test_mistakes_about_axes_are_refused():
    body = """
        grid[0, 0] = 1
        grid[0] = 1  # V021
        grid[0, 0, 0] = 1  # V021
        out[0][1] = 1  # V021
        pair = hr.local_array(hr.u32, (1, 2))
        out[0] = pair.shape[2]  # V021
        out[0] = grid.shape[out[0]]  # V021
        out[0] = grid.shape  # V021
        out[hr.global_id(1)] = hr.global_id()  # V021
        out[hr.global_id(3)] = 1  # V021
        grid[-1, 0] = 1  # V007
        own = hr.local_array(hr.u32, 2)
        own[0, 0] = 1  # V021
        tally = hr.local_array(hr.u32, 2)
        hr.atomic_add(tally, 0, 1)  # V012
        large = hr.local_array(hr.u32, 2000)  # V013
    """
    assert_refused_as_marked(kernel_source(body, "grid: hr.Out[hr.u32], out: hr.Out[hr.u32]"))


@hr.func
def most_common_digit(number: hr.u32) -> hr.u32:
    counts = hr.local_array(hr.u8, 10)
    most = 0
    while number > 0:
        counts[number % 10] += 1
        most = max(most, counts[number % 10])
        number //= 10
    return most


def test_a_local_array_starts_at_zero_in_each_call_and_outlasts_a_barrier(device):
    @hr.kernel(workgroup_size=4)
    def count(numbers: hr.In[hr.u32], out: hr.Out[hr.u32]) -> None:
        found = hr.local_array(hr.u32, (2, 2))
        found[0, 1] = most_common_digit(numbers[hr.global_id()])
        hr.barrier()
        found[1, 0] = most_common_digit(1223)
        out[hr.global_id()] = found[0, 1] * 100 + found[1, 0] * 10 + found[1, 1] + found[0, 2]

    numbers = np.array([1, 1221, 2222, 0] * 2, np.uint32)
    assert run(count, device, numbers, size=8, threads=8) == [120, 220, 420, 20] * 2


def test_len_counts_rows_where_only_a_func_uses_the_axes():
    above = "@hr.func\ndef first(grid: hr.In[hr.u32]) -> hr.u32:\n    return grid[0, 0]"
    kernel = define(kernel_source("out[first(a)] = len(a)", "a: hr.In[hr.u32], out: hr.Out[hr.u32]", above=above))
    assert run(kernel, "reference", np.zeros((2, 3), np.uint32)) == [2]


def test_an_unpacked_shape_must_have_that_many_axes():
    kernel = define(kernel_source("rows, columns = out.shape\nout[0] = rows * columns"))
    kernel.launch(out := hr.device("reference").zeros((2, 3)), threads=1)
    assert out.numpy()[0, 0] == 6
    with pytest.raises(hr.InputError, match="uses 2 axes"):
        kernel.launch(np.zeros((2, 3, 4), np.uint32), threads=1)


@pytest.mark.parametrize("bounds", ["-(K // 2), K // 2 + 1", "2 - K, K - 1"])
def test_a_range_of_constants_may_start_below_zero(bounds):
    assert run(define(kernel_source(f"for step in range({bounds}):\n    out[0] += 1"), K=3), "reference") == [3]


def test_an_unsigned_range_that_starts_below_zero_is_refused_or_caught():
    assert_refused_as_marked(kernel_source("for step in range(-out[0], out[0] + 1):  # V003\n    pass"))
    kernel = define(kernel_source("for near in range(hr.global_id() - 1, hr.global_id() + 2):\n    pass"))
    with pytest.raises(hr.KernelError, match="R004: invocation 0 starts a range at -1"):
        run(kernel.checking_bounds(), "reference")
