"""Where the program calls the standard library of C++ or Rust, which is where results from inside it are shown."""

import numpy as np

from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Words, where
from headrace.ops.relations import group, join


def nearest_user_calls(program: AnalysedProgram) -> Words:
    """For each function of the library, the nearest call site outside it that leads there. Else `NONE`.

    A copy has only the one call that it was made for.
    """
    calls, is_library = program.calls, program.code.functions.is_library
    site, callee = calls.edges(is_wanted=is_library)
    caller, nearest = calls.caller[site], np.full(len(is_library), NONE, np.uint32)
    inner, outer = where(is_library[caller]), where(~is_library[caller])
    callees, reached, sites = group(len(is_library), caller[inner], callee[inner]), callee[outer], site[outer]
    while len(reached):
        nearest[reached[::-1]] = sites[::-1]
        reached = np.unique(reached)
        reached, sites = join(callees, reached, nearest[reached])
        reached, sites = reached[nearest[reached] == NONE], sites[nearest[reached] == NONE]
    return nearest
