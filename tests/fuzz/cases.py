"""A program with its arguments: running it, and comparing what it leaves."""

import contextlib
import io
from dataclasses import dataclass

import numpy as np

import headrace as hr
from headrace import ir

ROUNDED = "rounded"
"""The output that holds single `f32` operations on ordinary numbers, which every device must get nearly right."""
IEEE = "ieee"
"""The output that holds any `f32` expression on any values, which only a device with IEEE arithmetic must get right."""
APPROXIMATE = "approximate"
"""The output that holds `exp`, `log`, `pow`, `sin` and `cos`, which each device must get right within its tolerance."""

# WGSL's loosest bound on an operation that we use, that of `sqrt`, is below this.
_MOST_UNITS_IN_LAST_PLACE = 8


@dataclass(frozen=True)
class Case:
    seed: int
    program: ir.Program
    arguments: dict[str, object]
    threads: int | tuple[int, ...]


def run(case, program, device):
    """The `Out` buffers, and the text shown, after a launch of the case's program or of one that should equal it."""
    arguments = {name: each.copy() if isinstance(each, np.ndarray) else each for name, each in case.arguments.items()}
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            hr.Kernel(program).launch(**arguments, threads=case.threads, device=device)
        except hr.KernelError as error:
            if error.errors[0].code != "R003":
                raise
            print(error.errors[0].message)
    buffers = [each for each in program.entry.parameters if isinstance(each.type, ir.Buffer)]
    outputs = {each.name: arguments[each.name] for each in buffers if each.type.access is ir.Access.OUT}
    return outputs | {"printed": np.array([printed.getvalue()])}


def differences(expected, found, *, is_ieee=True):
    """A line for each output that differs."""
    lines = []
    for name, values in expected.items():
        for index in np.flatnonzero(~_agree(name, values, found[name], is_ieee))[:1]:
            lines.append(f"{name}[{index}] is {found[name][index]!r}, not {values[index]!r}")
    return lines


def _agree(name, expected, found, is_ieee):
    if expected.dtype.kind != "f":
        return expected == found
    if name == APPROXIMATE:
        return abs(expected - found) <= (4 * np.spacing(abs(expected)) if is_ieee else 2**-11)
    if is_ieee:
        bits = f"u{expected.itemsize}"
        return (expected.view(bits) == found.view(bits)) | (np.isnan(expected) & np.isnan(found))
    if name == IEEE:
        return np.ones(len(expected), bool)
    if name == ROUNDED:
        return abs(expected - found) <= _MOST_UNITS_IN_LAST_PLACE * np.spacing(abs(expected))
    return expected == found
