import os
import shutil
import subprocess
import sys
from pathlib import Path

import headrace as hr

SCRIPT = """
import sys
from headrace.backends.cpu import native
if sys.argv[1] == "warm":
    sys.modules["headrace.lang.lowering"] = native._compile = None
from headrace import analysis
print(analysis.merge_call_edges([1], [6], [2], 8, device=sys.argv[2])[0])
if len(sys.argv) > 3:
    from headrace.cli import run
    run(["demo"])
"""


def run(tmp_path, *arguments):
    search_path = os.pathsep.join([str(tmp_path), os.path.dirname(hr.__path__[0])])
    variables = os.environ | {"HEADRACE_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": search_path}
    done = subprocess.run([sys.executable, "-c", SCRIPT, *arguments], env=variables, capture_output=True, text=True)
    assert done.stderr == ""
    return done.stdout.split("\n")[0]


def test_a_warm_start_lowers_and_compiles_nothing(tmp_path):
    assert [run(tmp_path, state, "cpu", "demo") for state in ("cold", "warm")] == ["3", "3"]


def test_a_device_that_needs_the_whole_program_gets_it(tmp_path):
    assert [run(tmp_path, "cold", device) for device in ("cpu", "reference")] == ["3", "3"]


def test_an_edit_of_the_package_is_seen(tmp_path):
    shutil.copytree(Path(hr.__path__[0]), tmp_path / "headrace")
    assert run(tmp_path, "cold", "cpu") == "3"
    source = tmp_path / "headrace/analysis/call_edges.py"
    source.write_text(source.read_text().replace("[word] & ", "[word] | "))
    assert run(tmp_path, "cold", "cpu") == "7"
