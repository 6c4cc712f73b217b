"""Rust's part of a program, which another driver has compiled."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

from headrace.c.sources import shown
from headrace.llvm.code import Code
from headrace.llvm.mangling import Language, source_name
from headrace.ops.arrays import NONE, Mask, lookup, where

_INLINE = re.compile(rb"#\[inline[^{};]*$")
_PUBLIC = re.compile(rb"\bpub\s+(\w+\s+)*fn\b")
_PUBLIC_BODY = re.compile(rb"\s*pub\s+(?:\w+\s+)*fn\s+(\w+)(?!.*;\s*$)")
_ATTRIBUTE_LINES = 6


@dataclass(frozen=True)
class Crates:
    bitcode: Mapping[str, bytes] = field(default_factory=dict)
    database: Path | None = None
    """Of what the build scripts compiled. As in an archive, a unit counts only if the program needs it."""
    packages: Mapping[Path, bool] = field(default_factory=dict)
    """The folder of each, and whether it is a dependency."""
    unsafe: Sequence[tuple[str, int, int]] = ()
    sources: Sequence[Path] = ()
    """Those of the selected packages."""
    errors: Sequence[str] = ()
    warnings: Sequence[str] = ()
    seconds: float = 0.0
    exclude: Sequence[str] | None = None
    """In place of the user's globs, for the inputs that are not Rust."""

    def dependencies(self, code: Code) -> Mask:
        """For each function, whether the innermost package around its file is a dependency."""
        files = [
            next((self.packages[each] for each in Path(file).parents if each in self.packages), False)
            for file in code.files
        ]
        return lookup(np.array(files, np.bool_), code.values.file[code.functions.value], False)

    def without_code(self, code: Code) -> list[str]:
        """The public functions that rustc made no code for, as they are generic or configured out."""
        rows, files = code.functions.value, list(map(os.path.normpath, code.files))
        places = zip(code.values.file[rows].tolist(), code.values.line[rows].tolist(), strict=True)
        compiled = {(files[file], line) for file, line in places if file != NONE}
        return [
            f"{os.fsdecode(found[1])} ({shown(path)}:{number})"
            for path in dict.fromkeys(self.sources)
            for number, line in enumerate(path.read_bytes().split(b"\n"), 1)
            if (found := _PUBLIC_BODY.match(line)) and (os.path.normpath(path), number) not in compiled
        ]


def with_inline_exports(code: Code, is_dependency: Mask) -> Code:
    """rustc exports no `#[inline]` function, since each user compiles its own. So the source says what is public."""
    functions, values = code.functions, code.values
    lines = cache(lambda file: path.read_bytes().split(b"\n") if (path := Path(code.files[file])).is_file() else [])
    is_exported, is_own = functions.is_exported.copy(), functions.is_defined & ~functions.is_library & ~is_dependency
    for function in where(is_own & ~is_exported & (functions.language == Language.RUST)).tolist():
        row, name = functions.value[function], source_name(functions.symbols[function])
        if name and (line := int(values.line[row])) and not name.text.endswith(("}", ">")):
            *before, own = [b"", *lines(int(values.file[row]))[max(line - _ATTRIBUTE_LINES, 0) : line]]
            is_inline = _INLINE.search(b" ".join([*before, own.partition(b"fn ")[0]]))
            is_exported[function] = bool(is_inline and (_PUBLIC.search(own) or len(name.paths) > 1))
    return replace(code, functions=replace(functions, is_exported=is_exported))
