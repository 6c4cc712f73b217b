"""The advice for the mistakes that a user of Numba or NumPy is most likely to make."""

import math

import pytest

from tests.lang.support import define, kernel_source, refusals

PARAMETERS = "a: hr.In[hr.f32], wide: hr.In[hr.f64], n: hr.u32, out: hr.Out[hr.f32]"
ADVICE = {
    "total = 0\ntotal += a[0]": "start it as `total = hr.f32(0)`",
    "total = 0.0\ntotal += wide[0]": "start it as `total = hr.f64(0)`",
    "step = 0.1\nlater = wide[0] * step": "start it as `step = hr.f64(0)`",
    "best = 0\nbest = a[0]": "as in `best = hr.f32(0)`",
    "out[0] = n * 0.5": "cast the left side with `hr.f32(...)`.",
    "out[0] = a[0] * n": "cast the right side with `hr.f32(...)`.",
    "for step in range(-1, 2): out[n + step] = 1": "cast the left side with `hr.i32(...)`",
    "out[0] = n / 2": "integers divide with `//`",
    "out[0] = a[0] % 2.0": "x - y * hr.floor(x / y)",
    "best = -1": "write `hr.i32(-1)`",
    "out[0] = float(n)": "cast with `hr.f32(...)`",
    "out[int(a[0])] = 1": "cast with `hr.i32(...)`",
    "scratch = np.zeros(4)": "hr.local_array",
    "scratch = [1.0, 2.0]": "hr.local_array",
    "out[0] = a.sum()": "loop over the elements",
    "out[0] = max(a)": "loop over the elements",
    "out[1:] = 0": "loop over the elements",
    "out[0] = a * 2": "a[hr.global_id()]",
    "for index in prange(n): pass": "the launch is the parallel loop",
    "row, column = hr.global_id()": "hr.global_id(1)",
    "index = hr.global_id": "call it",
    "return a[0]": "in an `Out` buffer",
    "out[0] = plain(1)": "decorate it with `@hr.func`",
    "out[0] = math.tan(a[0])": "write it as an `@hr.func`",
    "hr.atomic_add(out, 0, 1)": "hr.subgroup_sum",
    "raise ValueError": "assert condition",
}


@pytest.mark.parametrize("body", ADVICE)
def test_the_advice_leads_to_what_was_meant(body):
    (error,) = refusals(define(kernel_source(body, PARAMETERS), math=math, plain=lambda value: value))
    assert ADVICE[body] in error.fix
