"""V010: which barriers every invocation of a workgroup is sure to reach together."""

import pytest

from tests.lang.support import assert_refused_as_marked, define, kernel_source, refusals

PARAMETERS = "a: hr.In[hr.u32], out: hr.Out[hr.u32], n: hr.u32"
ABOVE = """
    @hr.func
    def wait_if(flag: bool, other: hr.u32) -> None:
        if flag:
            hr.barrier()  {mark}

    @hr.func
    def pick(first: hr.u32, second: hr.u32) -> tuple[hr.u32, hr.u32]:
        return first, second

    @hr.func
    def sign(value: hr.u32) -> hr.u32:
        if value == 0:
            return 0
        return 1

    @hr.func
    def head(values: hr.In[hr.u32]) -> hr.u32:
        return values[0]
"""


def source(body):
    """`B` is a barrier, and `B!` one that is refused. A leading `!` says that the one in `wait_if` is."""
    text = body.lstrip("!").replace("B!", "hr.barrier()  # V010").replace("B", "hr.barrier()")
    above = ABOVE.format(mark="# V010" if body.startswith("!") else "")
    return kernel_source(f"lane = hr.local_id()\n{text}", PARAMETERS, above=above)


@pytest.mark.parametrize(
    "body",
    [
        "if n > 0 and a[hr.group_id()] < len(out): B",
        "if lane == 0: out[0] = 1\nB",
        "if n == 0: return\nB",
        "B\nif lane == 0: return",
        "if lane == 0: return\nout[0] = 1",
        "while n > 0:\n B\n n >>= 1",
        "for i in range(lane):\n if i == 2: break\nB",
        "for i in range(n):\n B\n if lane == 0: continue\n out[lane] = i",
        "for i in range(n):\n for j in range(lane):\n  if j == 1: break\n B",
        "x = lane\nx = n\nif x > 0: B",
        "if n > 0: B\nelif lane > 0: pass",
        "wait_if(n > 0, lane)",
        "x, y = pick(n, lane)\nif sign(x) + head(a) > 0: B",
        "x = sign(lane)\nB",
        "if sign(lane) > 0: pass\nif sign(n) > 0: B",
    ],
)
def test_uniform_barrier_is_accepted(body):
    define(source(body)).source()


@pytest.mark.parametrize(
    "body",
    [
        "if lane == 0: B!",
        "if hr.global_id() < n: pass\nelse: B!",
        "if lane == 0: pass\nelif n > 0: B!",
        "if lane == 0: pass\nelif sign(n) > 0: B!",
        "if a[lane] > 0: B!",
        "if out[0] > 0: B!",
        "t = hr.workgroup_array(hr.u32, 1)\nif t[0] > 0: B!",
        "if hr.atomic_add(out, 0, 1) > 0: B!",
        "if lane == 0: return\nB!",
        "for i in range(lane): B!",
        "for i in range(0, n, lane): B!",
        "while lane < n:\n B!\n lane += 64",
        "for i in range(n):\n B!\n if lane == i: break",
        "for i in range(n):\n B!\n for j in range(n):\n  if lane == j: return",
        "for i in range(n):\n if lane == i: continue\n B!",
        "for i in range(n):\n B!\n if lane == 0: continue\n break",
        "x = 0\nif lane == 0: x = 1\nif x == 0: B!",
        "x = 0\nwhile x < lane: x += 1\nif x == 0: B!",
        "x = 0\nfor i in range(n):\n x += 1\n if lane == i: break\nif x == 0: B!",
        "x = y = z = 0\nfor i in range(n):\n if x == 0: B!\n x = y\n y = z\n z = lane",
        "if sign(lane) > 0: B!",
        "if head(out) > 0: B!",
        "x, y = pick(n, lane)\nif y > 0: B!",
        "if lane > 0 and sign(n) > 0: B!",
        "!wait_if(n > 0, 0)\nwait_if(lane > 0, 0)",
        "!if lane > 0: wait_if(True, 0)",
    ],
)
def test_divergent_barrier_is_refused(body):
    assert_refused_as_marked(source(body))


def test_error_names_the_condition_and_its_cause():
    (error,) = refusals(define(source("if lane == 0:\n B!")))
    assert error.note == f"the condition on line {error.line - 1} depends on local_id()"
