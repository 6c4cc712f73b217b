"""Kernels from source text, and launches in one line."""

import itertools
import linecache
import re
import textwrap

import numpy as np
import pytest

import headrace as hr

_numbers = itertools.count()


def words(values):
    return np.array(values, np.uint32)


def run(kernel, device, *arguments, size=1, threads=1, dtype=np.uint32):
    """What the kernel leaves in its last parameter, which starts at zero."""
    out = np.zeros(size, dtype)
    kernel.launch(*arguments, out, threads=threads, device=device)
    return out.tolist()


def define(source, **constants):
    """The kernel `main` of the source, which is registered the way a notebook registers a cell."""
    text, file = textwrap.dedent(source), f"<cell {next(_numbers)}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    names = {"hr": hr, "np": np, **constants}
    exec(compile(text, file, "exec"), names)
    return names["main"]


def kernel_source(body, parameters="out: hr.Out[hr.u32]", *, above=""):
    indented = textwrap.indent(textwrap.dedent(body), "    ")
    return f"{textwrap.dedent(above)}\n@hr.kernel\ndef main({parameters}) -> None:\n{indented}\n"


def refusals(kernel):
    with pytest.raises(hr.KernelError) as caught:
        kernel.source()
    return caught.value.errors


def assert_refused_as_marked(source):
    """The errors are exactly those that comments such as `# V003` mark, and each is complete."""
    lines = textwrap.dedent(source).splitlines()
    marked = [(number, code) for number, line in enumerate(lines, 1) for code in re.findall(r"# (V\d+)", line)]
    errors = refusals(define(source))
    assert sorted((error.line, error.code) for error in errors) == marked, "\n".join(map(str, errors))
    for error in errors:
        assert error.file.startswith("<cell ")
        assert error.fix.endswith(".")
        assert "`$" not in error.message
        assert lines[error.line - 1].strip() in str(error)
        assert f"Fix: {error.fix}" in str(error)
