"""Lets a warm start launch the package's own kernels without parsing, lowering or validating them again.

A launch needs only a kernel's *outline*: its parameters, a few flags, and the cache key of its compiled code.
"""

import functools
import json
from collections.abc import Callable
from typing import Any

from headrace.backends.cache import PACKAGE_FOLDER, fetch, package_stamp, store
from headrace.ir.types import Access, Buffer, Scalar
from headrace.ir.validation import Signature, ValidatedProgram
from headrace.lang.source import SourceFunction

_KEPT = ("workgroup_size", "has_barrier", "has_subgroups", "has_loops", "runs_by_workgroup", "digest")


class _Recalled(ValidatedProgram):
    """The rest of the program is built if a device asks for it."""

    def __init__(self, outline: dict[str, Any], build: Callable[[], ValidatedProgram]) -> None:
        parameters = {
            name: Buffer(Scalar(element), Access(access)) if access else Scalar(element)
            for name, element, access in outline["parameters"]
        }
        self.signature = Signature(outline["name"], parameters)
        vars(self).update({name: outline[name] for name in _KEPT})
        self.additions, self._build = None, build

    @functools.cached_property
    def _built(self) -> ValidatedProgram:
        return self._build()

    def __getattr__(self, name: str) -> Any:
        if name not in ("program", "lowered", "entry", "functions"):
            raise AttributeError(name)
        return getattr(self._built, name)


def recall(source: SourceFunction, build: Callable[[], ValidatedProgram]) -> ValidatedProgram:
    """The cached outline, or else the built program. A kernel with a closure may vary between runs, so has none."""
    if source.has_closure or not source.location.file.startswith(PACKAGE_FOLDER) or not (stamp := package_stamp()):
        return build()
    key = stamp, source.location.file, str(source.location.line), source.name, str(source.element)
    if stored := fetch("kernels", key):
        return _Recalled(json.loads(stored), build)
    if (program := build()).additions:
        return program
    parameters = [
        (name, kind.element, kind.access.value) if isinstance(kind, Buffer) else (name, kind, None)
        for name, kind in program.signature.parameters.items()
    ]
    outline = {name: getattr(program, name) for name in _KEPT} | {"name": program.entry.name, "parameters": parameters}
    store("kernels", key, json.dumps(outline).encode())
    return program
