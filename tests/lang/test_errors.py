"""Each fault gives one error, with its code, line and fix. A comment marks every expected error."""

import pickle

import pytest

import headrace as hr
from tests.lang.support import assert_refused_as_marked, define, kernel_source, refusals

PARAMETERS = "a: hr.In[hr.u32], out: hr.Out[hr.u32], wide: hr.Out[hr.u64], n: hr.u32, k: hr.i32, x: hr.f32, s: Box"
ABOVE = """
    TABLE = [1, 2]

    class Unhashable(list):
        def __call__(self): ...

    odd = Unhashable()

    @hr.struct
    class Box:
        size: hr.u32

    @hr.func
    def twice(value: hr.u32) -> hr.u32:
        return 2 * value

    @hr.func
    def clear(target: hr.Out[hr.u32], box: Box) -> None:
        target[box.size] = 0
"""
FAULTS = {
    "V001": ["out[0] = nowhere", "nowhere[0] = 1", "out[0] = s.width", "out[0] = a.ndim"],
    "V002": ["out = hr.workgroup_array(hr.u32, 4)"],
    "V003": [
        *["out[0] = k", "n = k", "y = n + k", "y = n < k", "y = n / 2", "y = x // 2", "y = x << 1", "y = n << x"],
        *["y = ~x", "y = not n", "y = n + True", "y = n + 0.5", "y = min(n, k)", "y = n if n > 0 else k"],
        *["if n: pass", "while n: pass", "y = n > 0 and n", "y = n > 0 and twice(n)", "y = twice(n) if n > 0 else k"],
        *["y = a", "y = s", "y = n[0]", "y = len(n)", "a = 1", "s = 1", "y = twice(k)", "clear(wide, s)"],
        *["clear(out, n)", "y = hr.u8(n)", "y = hr.bitcast(hr.u64, n)", "y = hr.popcount(x)", "return 1", "n: hr.i32"],
        *["for i in range(x): pass", "for i in range(n, k): pass", "for i in range(0, n, k): pass", "y = TABLE[0]"],
    ],
    "V004": [
        *["y = 4294967296", "y = -1", "k = 2147483648", "y = n + -1", "y = hr.u32(-1)", "x = 1e39"],
        *["wide[0] = 18446744073709551616", "for i in range(0, n, 0): pass"],
    ],
    "V005": ["a[0] = 1", "a[0] += 1", "hr.atomic_add(a, 0, 1)", "clear(a, s)"],
    "V006": ["y += 1", "out[0] = y; y = 1", "y: hr.u32; out[0] = y"],
    "V007": ["y = a[-1]", "out[-1] = 0", "y = a[x]", "y = a[wide[0]]", "y = a[n > 0]"],
    "V008": [
        *["twice()", "twice(1, 2)", "twice(1, value=2)", "y, z = twice(1)", "y = clear(out, s)", "y = min(n)"],
        *["hr.global_id(0, 1)", "y = hr.barrier()", "y, z = 1, 2, 3", "hr.atomic_add(out, 0)"],
    ],
    "V011": ["y: int = 0", "y: hr.u8", "y: Missing = 0", "y: Box", "t = hr.workgroup_array(bool, 4)"],
    "V012": ["hr.atomic_add(wide, 0, 1)"],
    "V013": [f"t = hr.workgroup_array(hr.u32, {length})" for length in ["0", "n", "4097"]]
    + ["if n > 0: t = hr.workgroup_array(hr.u32, 4)"],
    "V014": [
        *["y = [1]", "y = (1, 2)", "y = {}", "y = 'text'", "y = None", "y = f'{n}'", "y = 1j", "y = TABLE", "n + 1"],
        *["n @= 2", "y = n is n", "y = n in a", "y = a[1:]", "y = lambda: 1"],
        *["y = [i for i in a]", "if (y := n) > 0: out[0] = y", "y = twice(*a)", "s.size = 1", "y, *z = 1, 2", "yield"],
        *["raise ValueError", "del n", "import math", "global g", "with a: pass", "class C: pass"],
        *["for y in a: out[0] = y", "for y, z in range(3): pass", "for y in range(): pass"],
        "def inner(): return 1  # V014\ninner()",
        "try: y = 1  # V014\nfinally: pass\nout[0] = y",
        "match n:  # V014\n    case 0: pass",
        "while n > 0: break  # V014\nelse: pass",
    ],
    "V016": ["nowhere(1)", "y = print(n)", "y = int(x)", "y = np.tan(x)", "hr.nothing()", "odd()", "a.sum()"],
}


@pytest.mark.parametrize(("code", "line"), [(code, line) for code, lines in FAULTS.items() for line in lines])
def test_fault_is_refused_at_its_line(code, line):
    assert_refused_as_marked(kernel_source(line if "#" in line else f"{line}  # {code}", PARAMETERS, above=ABOVE))


def test_variable_must_be_assigned_on_every_path():
    body = """
        if n == 0:
            some = both = 1
        elif n == 1:
            return
        else:
            both = 2
        for i in range(n):
            looped = 1
        while True:
            early = 1
            if n == 3:
                break
            late = 1
            break
        out[0] = both + early
        out[0] = some  # V006
        out[0] = looped  # V006
        out[0] = i  # V006
        out[0] = late  # V006
    """
    assert_refused_as_marked(kernel_source(body, PARAMETERS, above=ABOVE))


def test_all_independent_errors_come_at_once_and_no_others():
    assert_refused_as_marked("""
        @hr.func
        def partial(n: hr.u32) -> hr.u32:  # V015
            if n > 0:
                return n @ 2  # V014

        @hr.func
        def whole(n: hr.u32) -> hr.u32:
            return [n]  # V014

        @hr.func
        def endless(n: hr.u32) -> hr.u32:
            return endless(n)  # V017

        @hr.kernel
        def main(
            a: hr.In[hr.u32],
            untyped,  # V011
            out: hr.Out[hr.u32],
        ) -> None:
            out[0] = partial(1) + whole(2) + endless(3)
            out[1] = untyped[0]
            if out[0] > 0:
                lost = missing()  # V016
                maybe = 1
            else:
                lost = 1
            out[2] = lost
            out[3] = maybe  # V006
            for each in a:  # V014
                out[4] = each
                a[0] = 1  # V005
                break
            if hr.local_id() == 0:
                hr.barrier()  # V010
            out[5] = -1  # V004
    """)


@pytest.mark.parametrize(
    "definition",
    [
        *[f"def main(a: {kind}) -> None:  # V011" for kind in ["int", "hr.In", "hr.In[int]", "hr.In[bool]", "hr.u8"]],
        *[f"def main(a: {kind}) -> None:  # V011" for kind in ["'hr.u33'", "Cycle", "Empty", "Broken"]],
        "def main(a: 'Missing', b) -> 'Missing':  # V011 # V011 # V011",
        "def main() -> list:  # V011",
        "def main() -> hr.u32:  # V011 # V015",
        *[f"def main({each}) -> None:  # V014" for each in ["a: hr.u32 = 1", "*a", "*, a: hr.u32", "**a"]],
    ],
)
def test_bad_signature_is_refused(definition):
    assert_refused_as_marked(f"""
        @hr.struct
        class Cycle:
            inner: "Cycle"
        Cycle.__annotations__["inner"] = Cycle

        @hr.struct
        class Empty: ...

        @hr.struct
        class Broken:
            field: "hr.u33"

        @hr.kernel
        {definition}
            pass
    """)


@pytest.mark.parametrize("size", [0, 257])
def test_workgroup_size_is_one_that_every_device_has(size):
    assert_refused_as_marked(f"@hr.kernel(workgroup_size={size})\ndef main() -> None:  # V013\n    pass")


def test_error_survives_pickling():
    error = hr.KernelError(refusals(define(kernel_source("out[0] = -1"))))
    assert pickle.loads(pickle.dumps(error)).errors == error.errors
