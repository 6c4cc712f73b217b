"""The same findings on `cpu` and `webgpu`, on published crates. Nothing is timed: the adapter may be software."""

import json
import sys
from pathlib import Path
from typing import Any

import headrace as hr
from benchmarks.inputs.crates import CRATES, crate_facts
from benchmarks.printing import Target, print_table, print_targets
from benchmarks.timing import measure


def run() -> None:
    try:
        adapter = hr.device("webgpu").description
    except hr.DeviceError as error:
        print(f"\nParity: not run. {error}")
        return
    rows, targets = [], []
    for crate in CRATES:
        facts = crate_facts(crate)
        reports = [_borrowck(facts, device) for device in ("cpu", "webgpu")]
        for report in reports:
            stats, counts = report["stats"], (len(report["findings"]), len(report["undecided"]))
            rows.append((f"{crate.name} {crate.version}", stats["device"], stats["functions"], *counts))
        same = all(reports[0][key] == reports[1][key] for key in ("findings", "undecided"))
        targets.append(Target(f"{crate.name}: cpu and webgpu", "identical" if same else "different", "identical", same))
    print_table(f"Parity: webgpu is {adapter}", ("crate", "device", "bodies", "findings", "undecided"), rows)
    print_targets(targets)


def _borrowck(facts: Path, device: str) -> Any:
    command = (sys.executable, "-m", "headrace", "borrowck", facts, "--format", "json", "--device", device)
    return json.loads(measure(*command, statuses=(0, 1)).output)
