import re

import pytest
from common import ROOT, run_python


@pytest.mark.parametrize(
    ("page", "least"),
    [("python.md", 6), ("models.md", 4), ("serving.md", 2), ("streaming.md", 1), ("weights.md", 1)],
)
def test_the_examples_run_one_after_the_other(tmp_path, page, least):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert len(examples) >= least
    run_python("\n".join([f"os.chdir({str(tmp_path)!r})", *examples]))
