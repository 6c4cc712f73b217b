import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("page", ["README.md", "docs/analyses.md"])
def test_examples_run(page, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    # Kernels are read from their source file.
    script = tmp_path / "examples.py"
    script.write_text("\n".join(examples))
    runpy.run_path(str(script))
