"""A small program with a table of handlers, and its bitcode. `python -m tests.c.test_example` compiles it again."""

from importlib.resources import as_file, files

from headrace import lang as hr
from headrace.c.loading import load
from headrace.c.program import Program


def source() -> str:
    return (files(__name__) / "admin.c").read_text(encoding="utf-8")


def load_example(*, device: hr.DeviceLike = None) -> Program:
    with as_file(files(__name__) / "admin.bc") as path:
        return load(path, device=device)
