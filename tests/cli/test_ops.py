import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.running import run

WRONG_OP = """
import headrace as hr
from headrace import ops

@ops.scalar_op("mine.double", reference=lambda value: 2 * value)
def double(value: hr.u32) -> hr.u32:
    return value + 2
"""


def process(*arguments):
    return subprocess.run([sys.executable, "-m", "headrace", *arguments], capture_output=True, text=True)


def test_the_list_has_every_family():
    ids = [op["id"] for op in json.loads(process("ops", "--format", "json").stdout)["ops"]]
    families = {"primitive", "data_movement", "reduce", "scan", "sort", "bitset", "graph", "hash", "bytes"}
    assert {each.partition(".")[0] for each in ids} == families
    assert "data_movement.broadcast " in run("ops").stdout


def test_show_prints_the_doc_the_call_depth_and_the_code():
    shown = run("ops", "show", "primitive.math.lcm", "--type", "i32", "--language", "cuda").stdout
    assert all(text in shown for text in ("least common multiple", "Call depth: 3", "__global__", "const i32* a_in"))


def test_check_prints_a_row_per_op():
    result = run("ops", "check", "primitive.compare", "--device", "cpu")
    assert result.exit_code == 0
    assert result.stdout.count("  ok\n") == 6
    assert result.stdout.endswith("6 ops checked on cpu, 0 failed\n")


def test_a_wrong_op_of_the_users_exits_1(tmp_path):
    (tmp_path / "mine.py").write_text(WRONG_OP)
    done = process("ops", "check", "mine", "--load", str(tmp_path / "mine.py"))
    assert done.returncode == 1
    assert "mine.double: u32, edge values: `result` is 2 for (0), not 0" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "broadcast"], "Did you mean data_movement.broadcast"),
        (["show"], "id of one op"),
        (["show", "primitive.math.gcd", "--type", "f32"], "does not take f32"),
        (["check", "--device", "abacus"], "no device named"),
        (["list", "--load", "no such file.py"], "could not be run"),
    ],
)
def test_mistakes_exit_2_with_an_object(arguments, message):
    result = run("ops", *arguments, "--format", "json")
    assert result.exit_code == 2
    assert message in json.loads(result.stdout)["errors"][0]


def test_the_reference_page_is_what_the_registry_gives():
    page = Path(__file__).parents[2] / "docs" / "op-reference.md"
    assert page.read_text() == process("ops", "--format", "markdown").stdout
