"""The kernels of the manual's examples, on sizes that leave tiles and subgroups partly filled."""

import numpy as np
import pytest

from benchmarks.inputs.kernel_examples import examples
from headrace.backends.cpu.gangs.plan import plan_gangs
from headrace.ir.validation import ValidatedProgram


def random(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def test_stencil(device):
    heat, out = random(5, 70), random(5, 70)
    examples().stencil(heat, out, device)
    cold = np.pad(heat, 1)
    assert out == pytest.approx((cold[:-2, 1:-1] + cold[2:, 1:-1] + cold[1:-1, :-2] + cold[1:-1, 2:]) / 4, abs=1e-6)


def test_product(device):
    rows, inner, columns = (3, 5, 4) if device.name == "reference" else (37, 70, 33)
    left, right, out = random(rows, inner), random(inner, columns), random(rows, columns)
    examples().product(left, right, out, device)
    assert out == pytest.approx(left @ right, rel=1e-5)


def test_n_bodies(device):
    bodies, out = random(4, 45), random(3, 45)
    examples().accelerations(bodies, out, device)
    offsets = bodies[:3, None, :] - bodies[:3, :, None]
    expected = (offsets * bodies[3] / ((offsets**2).sum(0) + examples().SOFTENING) ** 1.5).sum(2)
    assert out == pytest.approx(expected, abs=1e-3)


def test_sum(device):
    values = random(examples().RUN + 77)
    assert examples().total(values, device) == pytest.approx(values.sum(), rel=1e-5)


@pytest.mark.parametrize("name", ["diffuse", "multiply_tiles", "attract", "sum_runs"])
def test_cpu_gives_each_invocation_a_lane_and_gathers_nothing(name):
    plan = plan_gangs(ValidatedProgram(getattr(examples(), name).program))
    assert (plan.lanes, plan.gathers_in_loop) == (64 if name == "diffuse" else 32, False)
