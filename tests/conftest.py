import os

import pytest

pytest.register_assert_rewrite("driver")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has every toolkit, so a skip there means that something went untested."""
    report = yield
    if report.skipped and os.environ.get("TUNEYARD_TEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"TUNEYARD_TEST_NO_SKIPS is set: {report.longrepr[-1]}"
    return report
