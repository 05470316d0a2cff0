import os

import pytest
from team import Team


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    for name in ("COORDINATOR", "REDIS", "ON_CACHE_MISS", "RECORD", "KEY", "COORDINATOR_KEY"):
        monkeypatch.delenv(f"TUNEYARD_{name}", raising=False)
    monkeypatch.setenv("TUNEYARD_CACHE", os.fspath(tmp_path / "cache"))


@pytest.fixture
def team(tmp_path):
    """It has no workers yet."""
    made = Team(tmp_path)
    yield made
    made.stop()


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """A team with two workers, whose sandboxes stay warm from test to test."""
    made = Team(tmp_path_factory.mktemp("fleet"))
    made.add_worker()
    made.add_worker()
    yield made
    made.stop()
