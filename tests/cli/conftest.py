import os

import pytest
from harness import MATMUL, Cli, wait_until


@pytest.fixture
def cli(tmp_path):
    """The built program, with a folder and a cache of its own, and matmul.tc in that folder."""
    folder = tmp_path / "a folder"
    folder.mkdir()
    (folder / "matmul.tc").write_text(MATMUL)
    cli = Cli(folder)
    yield cli
    cli.stop_all()
    wait_until(lambda: not cli.processes(), "every process has ended")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has every toolkit, so a skip there means that something went untested."""
    report = yield
    if report.skipped and os.environ.get("TUNEYARD_TEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"TUNEYARD_TEST_NO_SKIPS is set: {report.longrepr[-1]}"
    return report
