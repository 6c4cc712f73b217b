"""`print`, `assert` and the checking of bounds."""

import numpy as np
import pytest

import headrace as hr
from headrace.lang.logs import MOST_LINES
from tests.lang.support import assert_refused_as_marked, define, kernel_source, run, words


@hr.func
def announce(row: hr.u32) -> None:
    print("row", row, sep=": ")


def test_lines_come_in_the_order_of_invocations(device, capsys):
    @hr.kernel(workgroup_size=(2, 1))
    def talk(scale: hr.f32) -> None:
        row, column = hr.global_id(0), hr.global_id(1)
        if column == 0:
            announce(row)
        print(f"{column=}", hr.f32(column) * scale, hr.i64(row) - (1 << 40), row == 0, -1)

    talk.launch(0.1, threads=(2, 2), device=device)
    assert capsys.readouterr().out.splitlines() == [
        "row: 0",
        "column=0 0.0 -1099511627776 True -1",
        "column=1 0.1 -1099511627776 True -1",
        "row: 1",
        "column=0 0.0 -1099511627775 False -1",
        "column=1 0.1 -1099511627775 False -1",
    ]


def test_a_flood_of_lines_is_cut_short_and_hides_no_failure(capsys):
    kernel = define(kernel_source(f"print(hr.global_id())\nassert hr.global_id() < {MOST_LINES + 4}"))
    with pytest.raises(hr.KernelError, match=f"fails in invocation {MOST_LINES + 4}"):
        run(kernel, "cpu", threads=MOST_LINES + 5)
    printed = capsys.readouterr()
    assert (len(printed.out.splitlines()), printed.err.split()[0]) == (MOST_LINES, "5")


def test_the_first_invocation_that_fails_is_raised_at_its_line(device):
    body = 'value = out[hr.global_id()]\nassert value < 5, f"{value} is too large"\nassert value < 4'
    kernel = define(kernel_source(body))
    kernel.launch(words([1, 2, 3]), threads=3, device=device)
    with pytest.raises(hr.KernelError) as caught:
        kernel.launch(words([0] * 70 + [7] + [4, 9] * 100), threads=271, device=device)
    (error,) = caught.value.errors
    assert (error.code, error.line, error.message) == ("R003", 5, "an assertion fails in invocation 70: 7 is too large")


@hr.func
def neighbour(grid: hr.In[hr.u32], row: hr.u32, step: hr.i32) -> hr.u32:
    return grid[row, hr.i32(row) + step]


@hr.kernel
def walk(grid: hr.In[hr.u32], step: hr.i32, out: hr.Out[hr.u32]) -> None:
    row = hr.global_id()
    if row >= 2 or grid[row, 0] == 99 or grid[row, 1] == (grid[row + 9, 0] if step == 99 else 99):
        return
    out[row] = neighbour(grid, row, step)


@pytest.mark.parametrize(
    ("step", "size", "line", "message"),
    [
        (-1, 2, "return grid", "invocation 0 loads `grid[0, -1]`, whose shape is (2, 3)"),
        (2, 2, "return grid", "invocation 1 loads `grid[1, 3]`, whose shape is (2, 3)"),
        (0, 1, "out[row] =", "invocation 1 stores `out[1]`, which has 1 element(s)"),
    ],
)
def test_checking_bounds_names_the_access(device, step, size, line, message):
    grid = words([[1, 2, 3], [4, 5, 6]])
    # The loads that are skipped would be out of bounds.
    assert run(walk.checking_bounds(), device, grid, 1, size=2, threads=5) == [2, 6]
    with pytest.raises(hr.KernelError) as caught:
        run(walk.checking_bounds(), device, grid, step, size=size, threads=5)
    (error,) = caught.value.errors
    assert (error.code, error.message, line in str(error)) == ("R002", f"out of bounds: {message}", True)


def test_a_message_is_evaluated_only_on_failure():
    kernel = define(kernel_source('assert out[0] == 0, f"{hr.atomic_add(out, 1, 1)} {out[9]}"'))
    assert run(kernel.checking_bounds(), "reference", size=2, dtype=np.uint32) == [0, 0]


def test_what_cannot_be_shown_is_refused():
    body = """
        print(out)  # V003
        print(f"{out[0]:x}")  # V014
        print(1, end="")  # V014
        assert out[0]  # V003
    """
    assert_refused_as_marked(kernel_source(body))
