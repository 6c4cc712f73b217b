"""The links whose targets the kernel chooses, and which are therefore no input."""

import numpy as np

from headrace.checks.taint.arguments import constant_strings
from headrace.checks.taint.binding import Binding
from headrace.llvm.uses import Uses

_OWN_EXECUTABLE = ("/proc/self/exe", "/proc/curproc/exe", "/proc/curproc/file")


def without_own_executable(uses: Uses, source: Binding) -> Binding:
    """Leaves out the calls by which a program finds where it is installed."""
    if not source.entry.is_built_in or "readlink" not in source.entry.functions:
        return source
    is_kept = np.array([path not in _OWN_EXECUTABLE for path in constant_strings(uses, source.rows, 0)], np.bool_)
    return source.only(is_kept)
