import pytest

from headrace import ir
from tests.package_kernels import portable_kernels

KERNELS = portable_kernels()


def test_the_solver_is_among_the_kernels_found():
    assert "headrace.graphs.solver._sweep" in KERNELS


@pytest.mark.parametrize("name", KERNELS)
def test_kernel_fits_any_webgpu_adapter(name):
    buffers = [each for each in KERNELS[name].program.entry.parameters if isinstance(each.type, ir.Buffer)]
    # The read-only buffers of one struct can share a binding.
    bindings = {each.name.partition(".")[0] if each.type.access is ir.Access.IN else each.name for each in buffers}
    assert len(bindings) <= 8
    assert "u64" not in KERNELS[name].source("ir")
