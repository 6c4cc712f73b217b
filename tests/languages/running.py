"""Programs that several tests ask about, each compiled and analysed once."""

import json
import os
from functools import cache
from unittest import mock

from headrace import projects
from headrace.c.program import unwrap
from headrace.checks.call_graph import call_graph
from tests.c.projects import zig
from tests.cli.running import run
from tests.languages.marks import PROGRAMS
from tests.tools import require_tool


@cache
def loaded(name, compiler="clang"):
    """Its files are named relative to the working directory of the first call, which must be pytest's own."""
    if name.endswith(".rs"):
        require_tool("rustc")
    with mock.patch.dict(os.environ, HEADRACE_CLANG=zig() if compiler == "zig" else require_tool("clang-19")):
        return projects.load(PROGRAMS / name)


def folded(program):
    return call_graph(unwrap(program), folded=True)


def output(name, command, *options):
    """Of a command that succeeds on one of the programs, which it does not compile again."""
    program = loaded(name)
    with mock.patch.object(projects, "load", return_value=program):
        result = run(command, PROGRAMS / name, *options)
    assert (result.exit_code, result.stderr) == (0, "")
    return result.stdout


def document(*arguments, status=0):
    result = run(*arguments, "--format", "json")
    assert result.exit_code == status, result.stderr
    return json.loads(result.stdout)


def names(functions):
    return {each.name for each in functions}
