"""Holds a device to `reference`, with freshly compiled code and with code from the cache."""

import functools
import os
import tempfile
import traceback
from dataclasses import replace
from pathlib import Path
from unittest import mock

import headrace as hr
from headrace import ir
from headrace.backends import selection
from headrace.ir.passes import STAGES
from tests.fuzz.cases import differences, run
from tests.fuzz.programs import generate

CACHING = ("cpu", "cuda", "emulated-cuda")


class Unsupported(Exception):
    """The adapter lacks a 64-bit type."""


@functools.cache
def opened(name, purpose):
    """A device that shares no loaded code with those for other purposes."""
    if name == "emulated-cuda":
        from tests.cuda.emulator import device_on, stand_in

        return device_on(stand_in())
    return selection._open.__wrapped__(name)


def faults_on(device, case, expected):
    try:
        found = run(case, case.program, device)
    except hr.DeviceError as error:
        if "which this WebGPU adapter lacks" in str(error):
            raise Unsupported from error
        raise
    return differences(expected, found, is_ieee=device.name != "webgpu")


def faults_fresh_and_cached(name, case, expected):
    """One device compiles the case into an empty cache, from which another must load it. Once per case and process."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, HEADRACE_CACHE_DIR=folder):
        faults = [f"fresh: {line}" for line in faults_on(opened(name, "fresh"), case, expected)]
        if name.partition(":")[0] in CACHING:
            published = _entries(folder)
            faults += [f"cached: {line}" for line in faults_on(opened(name, "cached"), case, expected)]
            if not published or _entries(folder) != published:
                faults.append("cached: the code did not come from the cache")
        return faults


def faults_as_data(case, expected):
    """Of the optimiser and of JSON. Each stage is run on its own, since `optimize` would hide one that is invalid."""
    program = case.program
    for stage in STAGES:
        program = stage(program)
        if errors := ir.validate(program):
            return [f"optimised: {error}" for error in errors]
    faults = [f"optimised: {line}" for line in differences(expected, run(case, program, "reference"))]
    for each in (case.program, program):
        loaded = ir.from_json(text := ir.to_json(each))
        if (ir.to_json(loaded), ir.format_program(loaded)) != (text, ir.format_program(each)):
            faults.append("JSON changed the program")
    return faults


def optimized(case):
    return replace(case, program=ir.optimize(case.program))


def check(seed, names):
    """The faults of each device that can run the seed's program."""
    case, results = generate(seed), {}
    try:
        expected = run(case, case.program, "reference")
        results["reference"] = faults_as_data(case, expected)
    except Exception:
        return {"reference": [traceback.format_exc()]}
    for name in names:
        try:
            results[name] = faults_fresh_and_cached(name, case, expected)
            results[name] += [
                f"optimised: {line}" for line in faults_on(opened(name, "fresh"), optimized(case), expected)
            ]
        except Unsupported:
            continue
        except Exception:
            results[name] = [traceback.format_exc()]
    return results


def _entries(folder):
    """Publishing renames a new file into place, so an entry with the same inode was not compiled again."""
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in Path(folder).rglob("*") if path.is_file()}
