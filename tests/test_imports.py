"""Holds the source to what import-linter assumes: imports are statements, and private names stay in their package."""

import ast
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import headrace

ROOT = Path(headrace.__path__[0])
TREES = {path.relative_to(ROOT): ast.parse(path.read_bytes()) for path in sorted(ROOT.rglob("*.py"))}
NAMED_TUPLE = ("_asdict", "_fields", "_make", "_replace")


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def names_defined(node):
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(name, ast.Store()):
            yield name
        case ast.Attribute(ast.Name("self" | "cls"), name, ast.Store()):
            yield name


def test_no_module_of_ours_is_imported_by_string():
    found = [
        path.as_posix()
        for path, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).endswith(("import_module", "__import__"))
        and not names_another_library(node.args[0])
    ]
    assert found == []


def names_another_library(node):
    first = node.values[0] if isinstance(node, ast.JoinedStr) else node
    return isinstance(first, ast.Constant) and not first.value.startswith(("headrace", "."))


def test_no_private_name_crosses_a_package():
    """An attribute's owner is not known without types, so it is taken to be any package that defines that name."""
    owners, found = defaultdict(set), []
    for path, tree in TREES.items():
        for name in (name for node in ast.walk(tree) for name in names_defined(node)):
            owners[name].add(path.parts[0])
    for path, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and is_private(node.attr) and node.attr not in NAMED_TUPLE:
                packages = owners.get(node.attr)
                found += [f"{path}: {node.attr}"] * bool(packages and path.parts[0] not in packages)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    parts = [*(getattr(node, "module", None) or "").split("."), *alias.name.split(".")]
                    root, *inner = filter(None, parts)
                    is_foreign = root == "headrace" and inner[:1] != [path.parts[0]]
                    found += [f"{path}: {name}" for name in inner if is_foreign and is_private(name)]
    assert found == []


def run(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr == ""
    return done.stdout.split()


@pytest.mark.parametrize("package", ["analysis", "ir", "ops"])
def test_public_names_are_imported_at_first_use(package):
    script = f"""
import sys, headrace
print(hasattr(headrace.{package}, "__wrapped__"), "headrace.{package}.public" in sys.modules)
from headrace.{package} import *
print(set(headrace.{package}.__all__) <= set(globals()) & set(dir(headrace.{package})))
print(hasattr(headrace.{package}, "missing"))
"""
    assert run(script) == ["False", "False", "True", "False"]


def test_a_program_links_standard_ops_that_it_never_imported():
    script = """
import headrace as hr
one, name = hr.ir.Constant("u32", 1), "primitive.math.add"
entry = hr.ir.Function("main", [], [hr.ir.Call(["sum"], name, [one, one])], [hr.ir.Declaration("sum", "u32")])
print(*[function.name for function in hr.Kernel(hr.ir.Program(entry)).program.functions])
"""
    assert run(script) == ["primitive.math.add"]


def test_load_is_imported_at_first_use_and_plain_c_needs_nothing_of_the_other_languages(tmp_path):
    (tmp_path / "a.ll").write_text("define void @main() { ret void }")
    script = f"""
import sys, headrace
print("headrace.projects" in sys.modules)
print(len(headrace.load({str(tmp_path)!r}).call_graph().functions))
others = "pycxxfilt", "headrace.rust.bitcode", "headrace.rust.cargo", "headrace.memory.specialisation"
print(*set(others) & set(sys.modules))
"""
    assert run(script) == ["False", "1"]
