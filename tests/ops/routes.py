"""Shared by the tests of ops that choose their kernels by `is_gpu`."""

from contextlib import contextmanager
from unittest import mock

import headrace as hr


def strict_reference(*, is_gpu):
    """Refuses races and accesses out of bounds."""
    device = hr.device("reference").checking_bounds()
    device.is_gpu = is_gpu
    return device


def native(*, is_gpu):
    """Runs either route at sizes past what the interpreter and the emulators can."""
    device = type(hr.device("cpu"))()
    device.is_gpu = is_gpu
    return device


@contextmanager
def no_allocation(device):
    refuse = mock.Mock(side_effect=AssertionError("allocated"))
    with mock.patch.multiple(device, empty=refuse, zeros=refuse, array=refuse):
        yield
