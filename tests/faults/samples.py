"""One small input for each analysis, and the means to run the command line as a process of its own."""

import ctypes
import json
import os
import resource
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import headrace
from headrace.c import example

PROCESS = [sys.executable, "-m", "headrace"]
COMMANDS = {
    "borrowck": ["borrowck", "facts"],
    "callgraph": ["callgraph", "admin.c"],
    "slice": ["slice", "admin.c", "--at", "admin.c:15"],
    "taint": ["taint", "admin.c"],
}
STATUS = {"borrowck": 1, "callgraph": 0, "slice": 0, "taint": 1}


def example_facts():
    """The content of each file, by its path."""
    bodies = json.loads((files("headrace.rust.example") / "facts.json").read_bytes())["bodies"]
    return {f"{body}/{name}": rows.encode() for body, relations in bodies.items() for name, rows in relations.items()}


def write_files(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def write_samples(folder):
    write_files(folder / "facts", example_facts())
    (folder / "admin.c").write_text(example.source())


def environment(**more):
    return os.environ | {"PYTHONPATH": str(Path(headrace.__file__).parents[1])} | more


def start(command, **options):
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": environment(), "text": True}
    return subprocess.Popen(list(map(str, command)), **defaults | options)


def files_of_at_most(size):
    """A `preexec_fn` that stands in for a full disk."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def obey_permissions():
    """A `preexec_fn` after which even root cannot write to a read-only folder."""
    drop_capability, override_permissions = 24, 1
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(drop_capability, override_permissions, 0, 0, 0)


def finish(process):
    """The status, stdout and stderr."""
    try:
        stdout, stderr = process.communicate(timeout=300)
    finally:
        process.kill()
    return process.returncode, stdout, stderr


def without_stats(output):
    return {key: value for key, value in json.loads(output).items() if key != "stats"}
