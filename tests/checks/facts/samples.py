"""Small C programs, loaded, and their facts as sets of rows."""

import functools
import tempfile
from pathlib import Path

from headrace import c
from headrace.c.program import unwrap
from headrace.checks.facts import facts_of
from tests.llvm.bitcode_samples import compiled

PROGRAMS = Path(__file__).with_name("programs")


def load_modules(*modules, **options):
    with tempfile.TemporaryDirectory() as folder:
        for number, content in enumerate(modules):
            Path(folder, f"{number}.bc").write_bytes(content)
        return c.load(sorted(Path(folder).iterdir()), **options)


def load_source(source, *flags, compiler="clang-19", **options):
    return load_modules(compiled(source, "-g", "-O0", *flags, compiler=compiler), **options)


class Facts:
    """`facts.name` is the set of rows of that relation."""

    def __init__(self, program):
        self._program = unwrap(program)

    def __getattr__(self, relation):
        return set(map(tuple, facts_of(self._program, relation).as_array().tolist()))

    @functools.cached_property
    def line(self):
        return {value: line for value, _, line, _ in self.location}

    @functools.cached_property
    def name(self):
        rows = [row[:2] for row in self.function] + [(v, name) for v, _, name in self.local_variable]
        return dict(rows + list(self.global_variable))

    def by_line(self, relation):
        """The rows whose first column has a line, with that line in its place."""
        return {(self.line[first], *rest) for first, *rest in getattr(self, relation) if first in self.line}
