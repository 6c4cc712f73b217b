import json
import os
import subprocess
import sys

import pytest

import headrace as hr
from headrace import graphs
from headrace.backends import selection
from headrace.backends.webgpu import adapter
from tests.cli.running import run

LONG, SHORT = 1e6, 0.5


class Gpu:
    """The cpu device under another name."""

    def __init__(self, name, *, is_software=False):
        self.name, self.is_software, self._inner = name, is_software, hr.device("cpu")

    def __getattr__(self, name):
        return getattr(self._inner, name)


@pytest.fixture
def machine(monkeypatch):
    """Gives the machine these GPUs only, and returns the names that get opened."""

    def equip(*gpus):
        present, asked = {each.name: each for each in (hr.device("cpu"), *gpus)}, []

        def open_(name):
            asked.append(name)
            if name not in present:
                raise hr.DeviceError(f"{name} is missing. Install it.")
            return present[name]

        monkeypatch.setattr(selection, "_open", open_)
        monkeypatch.setattr(
            adapter, "has_hardware_adapter", lambda: "webgpu" in present and not present["webgpu"].is_software
        )
        selection._hardware_gpu.cache_clear()
        return asked

    yield equip
    selection._hardware_gpu.cache_clear()


def test_auto_opens_no_gpu_for_short_work(machine):
    asked = machine(Gpu("cuda"))
    assert selection.device_for("auto", core_seconds=SHORT).name == "cpu"
    assert graphs.reach(graphs.Graph.from_edges(2, [(0, 1)]), [0]).device == "cpu"
    assert set(asked) == {"cpu"}


@pytest.mark.parametrize(
    ("gpus", "expected"),
    [
        ([("cuda", False), ("webgpu", False)], "cuda"),
        ([("webgpu", False)], "webgpu"),
        ([("webgpu", True)], "cpu"),
        ([], "cpu"),
    ],
)
def test_auto_takes_real_hardware_for_long_work(machine, gpus, expected):
    machine(*(Gpu(name, is_software=is_software) for name, is_software in gpus))
    assert selection.device_for(None, core_seconds=LONG).name == expected


def test_the_result_says_what_auto_took(machine, monkeypatch):
    machine(Gpu("cuda"))
    monkeypatch.setattr(selection, "_SECONDS_WORTH_A_GPU", 1e-15)
    assert graphs.reach(graphs.Graph.from_edges(2, [(0, 1)]), [0]).device == "cuda"


def test_a_named_device_is_never_replaced(machine, monkeypatch):
    machine(Gpu("webgpu"))
    assert selection.device_for("cpu", core_seconds=LONG).name == "cpu"
    monkeypatch.setenv("HEADRACE_DEVICE", "cuda")
    with pytest.raises(hr.DeviceError, match="cuda is missing"):
        selection.device_for(None, core_seconds=LONG)


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "CPU"])
def test_an_unknown_name_lists_the_known_ones(name):
    with pytest.raises(hr.DeviceError, match="auto, cpu, cuda, cuda:N, webgpu or reference"):
        hr.device(name)


def test_devices_are_listed_with_the_reason_for_any_that_is_missing(machine):
    machine(Gpu("cuda"), Gpu("cuda:1"), hr.device("reference"))
    listed = json.loads(run("devices", "--format", "json").stdout)["devices"]
    assert [each["name"] for each in listed if each["available"]] == ["cpu", "cuda", "cuda:1", "reference"]
    result = run("devices")
    assert result.exit_code == 0
    assert "webgpu     unavailable  webgpu is missing. Install it." in result.stdout


def test_a_required_device_that_is_missing_fails_the_tests():
    command = [sys.executable, "-m", "pytest", "-q", "-m", "nvidia", "tests/analysis/test_call_edges.py"]
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": "", "HEADRACE_REQUIRE_DEVICE": ""}
    statuses = [
        subprocess.run(command, env=variables | required, capture_output=True).returncode
        for required in ({}, {"HEADRACE_REQUIRE_DEVICE": "cuda"})
    ]
    assert statuses == [0, 1]
