import operator

import numpy as np
import pytest

import headrace as hr
from headrace import ops
from headrace.ops import Law

pytestmark = pytest.mark.usefixtures("own_ops")

ADD, NOT = "primitive.math.add", "primitive.bitwise.not"


def failures(op_id, device="cpu", **options):
    (outcome,) = ops.check(op_id, device=device, **options)
    return outcome.failures


def declare_subtraction(laws=(), reference=operator.sub):
    @ops.scalar_op("mine.subtract", reference=reference, laws=laws)
    def subtract(a: hr.u32, b: hr.u32) -> hr.u32:
        return a - b

    return subtract


def test_an_id_is_registered_once_and_has_a_fixed_form():
    declare_subtraction()
    with pytest.raises(hr.InputError, match="already registered"):
        declare_subtraction()
    for op_id, message in ((ADD, "already registered"), ("Plain", "no op id"), ("mine.add.i32", "no op id")):
        with pytest.raises(hr.InputError, match=message):
            ops.array_op(op_id, "(a: u32[]) -> (b: u32[])", reference=abs)(lambda a, device: a)


@pytest.mark.parametrize(
    "law",
    [
        Law.commutative(),
        Law.associative(),
        Law.identity(1),
        Law.absorbing(0),
        Law.idempotent(),
        Law.de_morgan(NOT, ADD),
        Law.distributive(ADD),
        Law.monotone(),
        Law.bounded(0, 0xFFFFFFFE),
        Law.inverse("primitive.bitwise.xor"),
    ],
    ids=lambda law: law.name,
)
def test_a_false_law_is_caught_with_a_counterexample(law):
    declare_subtraction([Law.identity(0), law, Law.inverse(ADD)])
    (failure,) = failures("mine.subtract")
    assert f"law `{law.name}`: one side is" in failure
    assert " for (" in failure


def test_a_false_involution_is_caught(device):
    @ops.scalar_op("mine.next", reference=lambda value: value + 1, laws=[Law.involution()])
    def following(value: hr.u32) -> hr.u32:
        return value + 1

    assert failures("mine.next", device) == ["u32, law `involution`: one side is 2 for (0), not 0"]


def test_a_kernel_that_is_wrong_only_at_an_edge_is_caught(device):
    @ops.scalar_op("mine.mean", reference=lambda a, b: (a + b) // 2)
    def mean(a: hr.u32, b: hr.u32) -> hr.u32:
        return (a + b) // 2

    assert "edge values: `result` is 0 for (1, 4294967295), not 2147483648" in failures("mine.mean", device)[0]


def test_an_array_op_that_drops_a_partial_workgroup_is_caught(device):
    @hr.kernel
    def copy(values: hr.In[hr.u32], out: hr.Out[hr.u32]) -> None:
        out[hr.global_id()] = values[hr.global_id()]

    for op_id, unit in (("mine.right", 1), ("mine.wrong", 64)):

        @ops.array_op(
            op_id,
            "(values: u32[]) -> (copy: u32[])",
            reference=np.copy,
            kernels=[copy],
            laws=[Law.idempotent(unary=True)],
        )
        def duplicate(values, *, device=None, unit=unit):
            out = np.zeros_like(values)
            copy.launch(values, out, threads=len(values) // unit * unit, device=device)
            return out

    assert failures("mine.right", device) == []
    assert any("size 63" in failure for failure in failures("mine.wrong", device))


def test_wrong_vectors_and_missing_refusals_are_caught(tmp_path):
    declare_subtraction()
    case = '[[case]]\r\nop = "mine.subtract"\r\ninputs = ["05000000", "02000000"]\r\n'
    path = tmp_path / "mine.toml"
    path.write_text(f'{case}outputs = ["03000000"]\n{case}outputs = ["04000000"]\n{case}ok = false\n', "utf-8-sig")
    assert failures("mine.subtract", vectors=[path]) == [
        "mine.toml, case 2: `result` is 3 for (5, 2), not 4",
        "mine.toml, case 3: was not refused",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[case", "cannot be read as TOML"),
        ("version = 2\n[[case]]", "version 1"),
        ('[[case]]\nop = "add"\ninputs = []\nok = false', f"Did you mean {ADD}"),
        (f'[[case]]\nop = "{NOT}"\ninputs = ["00"]\nouputs = []', "case 1: a case has"),
        (f'[[case]]\nop = "{NOT}"\ninputs = ["0g"]\nok = false', "case 1: non-hexadecimal"),
        (f'[[case]]\nop = "{NOT}"\ninputs = []\nok = false', "one entry for each"),
        (f'[[case]]\nop = "{NOT}"\ntype = "f32"\ninputs = ["00"]\nok = false', "`type` must be"),
    ],
)
def test_a_damaged_vector_file_is_refused(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(hr.InputError, match=message):
        ops.check(NOT, vectors=[tmp_path / "bad.toml"])


def test_kernels_call_scalar_ops_at_the_type_of_their_arguments(device):
    subtract = declare_subtraction()

    @hr.kernel
    def mixed(signed: hr.In[hr.i32], out: hr.Out[hr.i32]) -> None:
        out[0] = ops.clamp(signed[0], -5, 5)
        out[1] = hr.i32(subtract(ops.rotate_left(0x80000001, 1), 1))
        out[2] = ops.select(ops.less(signed[0], 0), -1, 1)

    out = np.zeros(3, np.int32)
    mixed.launch(np.array([-9], np.int32), out, threads=1, device=device)
    assert out.tolist() == [-5, 2, -1]


def test_a_type_that_an_op_lacks_is_an_error_at_the_call():
    @hr.kernel
    def bad(reals: hr.Out[hr.f32]) -> None:
        reals[0] = ops.gcd(reals[0], reals[1])

    with pytest.raises(hr.KernelError, match=r"`ops\.gcd` does not take f32"):
        bad.source()


@pytest.mark.parametrize(("depth", "codes"), [(32, []), (33, ["V017"])])
def test_call_depth_is_followed_through_ops(depth, codes):
    def wrap(inner, level):
        @ops.scalar_op(f"mine.level{level}", reference=operator.invert)
        def outer(value: hr.u32) -> hr.u32:
            return inner(value)

        return outer

    op = ops.bitwise_not
    for level in range(2, depth + 1):
        op = wrap(op, level)
    try:
        found = [] if op(np.zeros(1, np.uint32), device="cpu").tolist() == [0xFFFFFFFF] else ["wrong"]
    except hr.KernelError as error:
        found = [each.code for each in error.errors]
    assert found == codes
