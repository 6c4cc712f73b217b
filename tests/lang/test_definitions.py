"""Structs, factories, and finding a function's source."""

import gc
import importlib.util
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from tests.lang.support import define, kernel_source, run, words


@hr.struct
class Span:
    values: hr.In[hr.u32]
    start: hr.u32


@hr.struct
class Job:
    span: Span
    negate: bool
    sums: hr.Out[hr.u32]


@hr.func
def element(span: Span, index: hr.u32) -> hr.u32:
    return span.values[span.start + index]


def test_nested_structs_pass_whole_or_in_part(device):
    @hr.func
    def add(job: Job, amount: hr.u32) -> None:
        job.sums[hr.global_id()] += -amount if job.negate else amount

    @hr.kernel
    def total(job: Job, other: Span) -> None:
        add(job, element(job.span, hr.global_id()) + element(other, 0) + len(job.span.values))

    job = Job(Span(words([1, 2, 3]), 1), True, words([100, 100, 100]))
    total.launch(job, Span(device.array(words([10, 20])), 1), threads=3, device=device)
    assert job.sums.tolist() == [75, 74, 77]


def test_func_sees_its_own_writes_through_an_alias(device):
    @hr.func
    def spread(source: hr.In[hr.u32], target: hr.Out[hr.u32]) -> None:
        for index in range(len(target) - 1):
            target[index + 1] = source[index] + 1

    @hr.kernel
    def count(out: hr.Out[hr.u32]) -> None:
        spread(out, out)

    assert run(count, device, size=100) == list(range(100))


FACTORY = """
def make(spec, offset, doubled):
    T = spec["element"]

    @hr.struct
    class Pair:
        values: hr.In[T]
        extra: T

    def make_step(amount):
        @hr.func
        def step(value: T) -> T:
            return value + amount
        return step

    first, second = make_step(offset), make_step(1)

    @hr.kernel(workgroup_size=2)
    def apply(pair: Pair, out: "hr.Out[spec['element']]") -> None:
        result: T = 0
        result += second(first(pair.values[hr.global_id()])) + pair.extra
        if doubled:
            result <<= 1
        out[hr.global_id()] = result

    return Pair, apply

main = make
"""


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_factory_closes_over_types_constants_funcs_and_flags(device, header):
    make = define(header + FACTORY)
    cases = [(hr.u32, np.uint32, 5, False, 9), (hr.u32, np.uint32, 6, False, 10), (hr.u32, np.uint32, 6, True, 20)]
    cases += [(hr.i32, np.int32, -6, True, -4), (hr.f32, np.float32, 0.5, False, 4.5)]
    for kind, dtype, offset, doubled, expected in cases:
        pair, kernel = make({"element": kind}, offset, doubled)
        assert run(kernel, device, pair(np.ones(1, dtype), 2), dtype=dtype) == [expected]


def test_kernel_does_not_keep_its_factorys_arrays_alive():
    def make():
        table = np.zeros(4)

        @hr.kernel(workgroup_size=2)
        def nothing() -> None:
            pass

        return nothing, weakref.ref(table)

    kernel, table = make()
    gc.collect()
    assert table() is None
    assert "nothing" in kernel.source()


def test_source_ends_where_python_says_it_does(device):
    source = '''
class Holder:
    @hr.kernel(
workgroup_size=1)
    def main(
        out: hr.Out[hr.u32],
    ) -> None:
        out[0] = (1 +
2)
# A comment at the margin.

        out[1] = max(
            3, 4
    )
        """Text
at the margin."""
    other = 1
main = Holder.main
'''
    assert run(define(source), device, size=2) == [3, 4]


def test_kernel_is_the_text_that_was_imported(device, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    kernels, path = [], tmp_path / "edited.py"
    for value in [1, 22, 333]:
        path.write_text(kernel_source(f"out[0] = {value}", above="import headrace as hr"))
        spec = importlib.util.spec_from_file_location("edited", path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        kernels.append(module.main)
    path.unlink()
    assert [run(kernel, device) for kernel in kernels] == [[1], [22], [333]]


def test_kernel_without_source_says_so():
    names = {"hr": hr}
    exec(kernel_source("pass"), names)
    for kernel in [names["main"], hr.kernel(lambda: None)]:
        with pytest.raises(hr.KernelError, match="V014: cannot read the source"):
            kernel.source()


def test_misuse_from_python_names_the_cure():
    kernel = define(kernel_source("pass"))
    for misuse, cure in [
        (kernel, "launch"),
        (lambda: element(None, 0), "@hr.kernel"),
        (hr.global_id, "@hr.kernel"),
        (lambda: hr.kernel(64), "above a `def`"),
        (lambda: hr.kernel(workgroup_size="64"), "whole number"),
        (lambda: hr.Kernel(len), "ir.Program"),
        (lambda: kernel.source("fortran"), "llvm"),
    ]:
        with pytest.raises(hr.InputError, match=cure):
            misuse()


def test_kernels_pass_strict_mypy_as_ordinary_python():
    sample = Path(__file__).with_name("typed_kernels.py")
    result = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", sample], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
