"""Runs a *gang* of consecutive invocations as one, each in a lane of the CPU's vectors.

LLVM vectorises a loop inside one invocation, and a flat kernel with no loop. It cannot reorder a sum of floats, and
sees no loop over invocations in a kernel that has barriers or several axes. Those kernels come here.
"""
