import os
import re
import subprocess
import sys

from benchmarks.gpu.__main__ import PARITY_TESTS
from benchmarks.gpu.tables import print_tables
from benchmarks.gpu.workloads import WORKLOADS
from benchmarks.workspace import REPOSITORY
from tests.cuda.emulator import emulated_device


def test_every_workload_runs_and_agrees_with_cpu(capsys):
    print_tables(emulated_device(), shrink=1 << 15)
    printed = capsys.readouterr().out
    for workload in WORKLOADS:
        assert re.search(rf"^{workload.name} +[\d,]+ {workload.unit} .*x$", printed, re.MULTILINE)
    assert re.search(r"^prefix sum, u32 +\d", printed, re.MULTILINE)
    assert "share of copy bandwidth" in printed


def test_without_a_gpu_it_says_so_and_prints_no_figure():
    command = [sys.executable, "-X", "importtime", "-m", "benchmarks.gpu"]
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, cwd=REPOSITORY, env=variables, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.search(r"^error: .*(driver|GPU|CUDA)", done.stderr, re.MULTILINE)
    assert not re.search(r"\| +(platformdirs|rich|wgpu)$", done.stderr, re.MULTILINE)


def test_the_parity_tests_load_on_a_bare_machine():
    absent = ["jinja2", "networkx", "platformdirs", "playwright", "rich", "scipy", "wgpu"]
    arguments = [
        "--collect-only",
        "--disable-plugin-autoload",
        "-q",
        "-m",
        "nvidia",
        *(f"tests/{name}" for name in PARITY_TESTS),
    ]
    script = f"import sys, pytest; sys.modules |= dict.fromkeys({absent}); sys.exit(pytest.main({arguments}))"
    done = subprocess.run([sys.executable, "-c", script], cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:]
