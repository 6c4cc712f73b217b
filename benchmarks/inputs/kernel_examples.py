"""The kernels of the manual's examples, so that what is timed and tested is what it shows."""

import functools
import linecache
import re
from types import SimpleNamespace

from benchmarks.workspace import REPOSITORY

PAGE = REPOSITORY / "docs/kernel-examples.md"


@functools.cache
def examples() -> SimpleNamespace:
    text, file = "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)), f"<{PAGE.name}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    names: dict[str, object] = {}
    exec(compile(text, file, "exec"), names)
    return SimpleNamespace(**names)
