import gc
import os

import pytest
import torch

DEVICES = ["cpu", *(f"cuda:{i}" for i in range(torch.cuda.device_count()))]


@pytest.fixture(params=DEVICES)
def device(request):
    return torch.device(request.param)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    for name in ("COORDINATOR", "REDIS", "ON_CACHE_MISS", "INSECURE", "KEY", "COORDINATOR_KEY"):
        monkeypatch.delenv(f"TUNEYARD_{name}", raising=False)
    monkeypatch.setenv("TUNEYARD_CACHE", os.fspath(tmp_path / "cache"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", os.fspath(tmp_path / "inductor"))
    torch.manual_seed(0)


def pytest_collection_finish():
    """Each full garbage collection would walk all that importing PyTorch has made."""
    gc.freeze()


def pytest_collection_modifyitems(config, items):
    """Those that need a real GPU are not skips, since no CI could run them."""
    if len(DEVICES) == 1:
        config.hook.pytest_deselected(
            items=[each for each in items if each.path.name == "test_real_gpu.py"]
        )
        items[:] = [each for each in items if each.path.name != "test_real_gpu.py"]
