import re

from common import ROOT, run_python


def test_the_examples_run_one_after_the_other(tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert len(examples) >= 5
    run_python("\n".join([f"os.chdir({str(tmp_path)!r})", *examples]))
