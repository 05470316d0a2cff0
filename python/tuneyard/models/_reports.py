"""The plan that has run last, for callers of torch.compile, which hands out no object of ours."""

import threading
from typing import Any, Protocol

from tuneyard.errors import Error


class Reporter(Protocol):
    def report(self) -> dict[str, Any]: ...


class _Latest(threading.local):
    plan: Reporter | None = None


latest = _Latest()


def last_report() -> dict[str, Any]:
    """The report of the plan that `torch.compile` has last run on this thread."""
    if latest.plan is None:
        raise Error("torch.compile has run no plan on this thread")
    return latest.plan.report()
