import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/analyses.md",
        "docs/control-flow.md",
        "docs/dataflow.md",
        "docs/values.md",
        "docs/callgraph.md",
        "docs/taint.md",
        "docs/ir.md",
        "docs/ops.md",
        "docs/slicing.md",
        "docs/tutorial.md",
    ],
)
def test_examples_run(page, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    # Kernels are read from their source file.
    script = tmp_path / "examples.py"
    script.write_text("\n".join(examples))
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True)
