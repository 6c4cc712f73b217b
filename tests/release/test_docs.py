"""Runs the manual's examples in a folder that has every project they name."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import headrace as hr
from headrace import cli
from headrace.c import example
from tests.c.projects import write
from tests.release.manual import PAGES, ROOT, blocks
from tests.rust.facts import CLEAN, write_bodies
from tests.tools import require_tool

# What installs, starts a server or runs the tests is not for a test to run.
SETTING_UP = ("dask", "export", "make", "micromamba", "pip", "python -m tests")
UNITS = ("server.c", "config.c")
RUST = "pub fn raise_level() -> u32 { let mut level = 1; let gauge = &level; level = 2; *gauge }\n"


def commands(page):
    return [line for block in blocks(page, "sh") for line in block.splitlines() if not line.startswith(SETTING_UP)]


def pages_with(find):
    return [pytest.param(page, id=page.name) for page in PAGES if find(page)]


def package(folder, name, extra=""):
    manifest = f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{extra}'
    return {f"{folder}/Cargo.toml": manifest, f"{folder}/src/lib.rs": RUST}


@pytest.fixture
def projects(tmp_path, monkeypatch):
    require_tool("cargo")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEADRACE_CLANG", require_tool("clang-19"))
    program = example.source()
    units = [{"directory": str(tmp_path / "build"), "file": name, "arguments": ["cc", "-c", name]} for name in UNITS]
    write(
        {
            **package("path/to/package", "package"),
            **package("path/to/crate", "one"),
            **package("crates/first", "first"),
            **package("path/to/workspace/server", "server", "[features]\ntls = []\n"),
            "path/to/workspace/Cargo.toml": '[workspace]\nmembers = ["server"]\nresolver = "2"\n',
            "Cargo.toml": '[package]\nname = "here"\nversion = "0.1.0"\n[lib]\npath = "clean.rs"\n'
            '[workspace]\nexclude = ["path", "crates"]\n',
            "clean.rs": "pub fn one() -> u32 { 1 }\n",
            "example.rs": RUST,
            "names.rs": "use std::collections::BTreeMap;\n" + blocks(ROOT / "docs/polonius.md", "rust")[0],
            "path/to/project/admin.c": program,
            "src/admin.c": program,
            "src/parser.c": "\n" * 119 + "int parse(int digit) { return digit - '0'; }\n",
            "build/server.c": "int limit(void);\n" + program.replace("return dispatch(", "return limit() + dispatch("),
            "build/config.c": "\n" * 30 + "int limit(void) { return 10; }\n",
            "build/compile_commands.json": json.dumps(units),
            "rules.toml": "version = 1\n",
            "no-shell.dl": blocks(ROOT / "docs/query.md", "prolog")[0],
            "paths.dl": ".decl edge(a: number, b: number) .input edge .output edge\n",
            "facts/edge.facts": "1\t2\n",
        }
    )
    write_bodies(tmp_path / "path/to/facts", {"one": CLEAN})
    shutil.copy(Path(__file__).with_name("stored") / "1" / "baseline.json", "known.json")


# The tests of the CUDA back end run its page.
@pytest.mark.parametrize("page", pages_with(lambda page: page.name != "cuda.md" and blocks(page, "python")))
def test_python_examples_run(page, projects):
    # Kernels are read from their source file.
    Path("examples.py").write_text("\n".join(blocks(page, "python")))
    subprocess.run([sys.executable, "examples.py"], check=True)


@pytest.mark.parametrize("page", pages_with(commands))
def test_commands_run(page, projects):
    launcher = f'headrace() {{ {shlex.quote(sys.executable)} -m headrace "$@"; }}\n'
    for command in commands(page):
        if "--cluster" in command or ("webgpu" in command and not has_webgpu()):
            cli.parse(shlex.split(command, comments=True)[1:])
            continue
        done = subprocess.run(["bash", "-c", launcher + command], capture_output=True, text=True)
        assert done.returncode in ((0, 1) if command.startswith("headrace") else (0,)), f"{command}\n{done.stderr}"


def has_webgpu():
    try:
        return bool(hr.device("webgpu"))
    except hr.DeviceError:
        return False


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", text):
        target = page.parent / path if path else page
        assert os.path.exists(target), path
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles], heading
