"""How Python calls a compiled kernel.

The entry is called with the GIL, and releases it. Its arguments are the launch record, this thread's scratch memory,
the most chunks to run, and whether this is the main thread. It returns a status.

The launch record is 64-bit words, shared by all threads. After the header, a uniform has one word with its bits. A
buffer has two: the address of a pointer to its elements, and its length.
"""

NEXT, THREADS, CHUNK, DONE, STOP = HEADER = range(5)
"""The first invocation that no thread has claimed, how many there are, how many to claim at a time, how many have
finished, and whether to give up."""

FINISHED, WORK_LEFT, OTHERS_RUNNING = range(3)
"""The statuses."""

PYTHON_FUNCTIONS = "PyEval_SaveThread", "PyEval_RestoreThread", "PyErr_CheckSignals"
"""What the compiled code calls."""


def symbol(digest: str) -> str:
    return f"kernel_{digest[:32]}"
