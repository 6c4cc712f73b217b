"""The rules alone on today's Rust. rustc accepts these crates, so Headrace warns of each that its rules reject."""

import json
import sys
import tomllib

from benchmarks.inputs.releases import FEATURES, releases
from benchmarks.inputs.rustc import rustc_version
from benchmarks.printing import at_most, print_targets, start_table
from benchmarks.timing import measure


def run() -> None:
    workspace, disputed = releases(), 0
    print_row = start_table(
        f"The newest releases, with rustc {rustc_version()}",
        {"crate": 28, "bodies": 7, "loans": 7, "warnings": 8},
    )
    for name, features in FEATURES.items():
        command = "borrowck", workspace / name, f"--features={features}", "--lib", "--format=json"
        report = json.loads(measure(sys.executable, "-m", "headrace", *command).output)
        version = tomllib.loads((workspace / name / "Cargo.toml").read_text())["package"]["version"]
        print_row(f"{name} {version}", report["stats"]["functions"], report["stats"]["loans"], len(report["warnings"]))
        for warning in report["warnings"]:
            print(f"  {warning}")
        disputed += bool(report["warnings"])
    print_targets(
        [at_most(f"of {len(FEATURES)} crates, those that the rules reject or that rustc did not dump", disputed, 0)]
    )
