"""Runs the parity tests on an NVIDIA GPU and then times it, from a bare checkout with no network."""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile

from benchmarks.hardware import describe_hardware
from benchmarks.workspace import REPOSITORY

# The rest needs outside tools, or spends minutes compiling programs at the validator's limits.
RUST_PARITY_TESTS = ("rust/test_against_oracle.py", "rust/test_programs.py")
PARITY_TESTS = ("analysis", "backends", "cuda", "fuzz", "graphs", "lang", "ops", "relations", *RUST_PARITY_TESTS)
MOST_TEST_PROCESSES = 12


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--skip-tests", action="store_true", help="only time, while tuning")
    options = parser.parse_args()
    sys.path.insert(0, str(REPOSITORY / "src"))
    with tempfile.TemporaryDirectory(prefix="headrace-") as cache_folder:
        os.environ |= {"HEADRACE_CACHE_DIR": cache_folder, "HEADRACE_REQUIRE_DEVICE": "cuda"}
        os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
        import headrace as hr
        from benchmarks.gpu.tables import print_tables

        try:
            gpu = hr.device("cuda")
        except hr.DeviceError as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
        print(f"{gpu.description}; {describe_hardware()}", flush=True)
        tests = [sys.executable, "-m", "pytest", "-q", "-m", "nvidia", *(f"tests/{name}" for name in PARITY_TESTS)]
        if importlib.util.find_spec("xdist"):
            tests += ["-n", str(min(os.cpu_count() or 1, MOST_TEST_PROCESSES))]
        if not options.skip_tests and subprocess.run(tests, cwd=REPOSITORY).returncode:
            print("error: the GPU's results differ, so its times would mean nothing", file=sys.stderr)
            return 1
        print_tables(gpu)
    return 0


if __name__ == "__main__":
    sys.exit(main())
