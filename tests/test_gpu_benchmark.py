import os
import re
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.gpu import __main__ as command_line
from benchmarks.gpu import tables
from benchmarks.gpu.parity import PARITY_TESTS, Outcome, run_parity
from benchmarks.gpu.tables import print_tables
from benchmarks.gpu.workloads import WORKLOADS, Prepared, Workload
from benchmarks.workspace import REPOSITORY
from tests.cuda.emulator import emulated_device, install


def test_every_workload_runs_and_agrees_with_cpu(capsys):
    assert print_tables(emulated_device(), shrink=1 << 15)
    printed = capsys.readouterr().out
    for workload in WORKLOADS:
        assert re.search(rf"^{workload.name} +[\d,]+ {workload.unit} .*x$", printed, re.MULTILINE)
    assert re.search(r"^prefix sum, u32 +\d", printed, re.MULTILINE)
    assert "share of copy bandwidth" in printed


@pytest.fixture
def only_workloads(monkeypatch):
    for name in ("print_launch_table", "print_bandwidth_table", "print_ops_table"):
        monkeypatch.setattr(tables, name, lambda *_: [])
    return lambda *workloads: monkeypatch.setattr(tables, "WORKLOADS", workloads)


def workload_of(name, work):
    prepared = Prepared(lambda device: lambda: work(device), np.asarray, is_from_host=True)
    return Workload(name, "units", 4096, lambda _: prepared, speedup_goal=5)


def test_a_workload_that_disagrees_gets_no_figure_and_the_next_still_runs(only_workloads, capsys):
    only_workloads(workload_of("wrong", lambda device: device.is_gpu), workload_of("right", lambda _: 1))
    assert not print_tables(emulated_device())
    printed = capsys.readouterr().out
    assert re.findall(r"^wrong\b\W*(\w+)", printed, re.MULTILINE) == ["FAILED"]
    assert "right, 4,096 units: over cpu" in printed


def test_short_of_time_it_says_which_sizes_it_left_out(only_workloads, capsys):
    only_workloads(workload_of("right", lambda _: 1))
    assert print_tables(emulated_device(), deadline=-np.inf)
    printed = capsys.readouterr().out
    assert re.findall(r"([\d,]+) units +no time", printed) == ["512", "4,096"]
    assert "right, 64 units: over cpu" in printed


@pytest.mark.parametrize(("script", "status"), [("print('fine')", 0), ("exit('broken')", 1)])
def test_figures_reach_the_file_at_once_and_only_after_parity(only_workloads, monkeypatch, tmp_path, script, status):
    output, seen = tmp_path / "new" / "gpu.txt", []
    only_workloads(workload_of("right", lambda _: seen.append(output.read_text()) or 1))
    install(monkeypatch, emulated_device())
    monkeypatch.setattr(command_line, "PARITY_COMMANDS", {"sample": [sys.executable, "-c", script]})
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert command_line.main(["--output", str(output)]) == status
    if status:
        assert not seen
        assert "sample: FAILED; broken" in output.read_text()
    else:
        assert "sample: passed; fine" in seen[0]
        assert "512 units" in seen[-1]


def test_parity_tests_that_outlast_their_limit_do_not_pass():
    assert run_parity({"endless": [sys.executable, "-c", "import time; time.sleep(600)"]}, 0.01) == {Outcome.UNFINISHED}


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
