"""How long DistilBERT takes to compile, each time in a new process."""

import concurrent.futures
import multiprocessing
import tempfile
import time

import torch
from published import DISTILBERT, load
from racing import print_heading, print_row

import tuneyard as tt

MOST_COLD_SECONDS, MOST_WARM_SECONDS, MOST_TUNING_SECONDS = 10, 2, 60


def _compile(config: tt.CompileConfig) -> float:
    model, inputs = load(DISTILBERT)
    start = time.perf_counter()
    with torch.no_grad():
        tt.compile(model, inputs, config)(**inputs)
    return time.perf_counter() - start


def _seconds_of(config: tt.CompileConfig) -> float:
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_compile, config).result()


def time_compiling(config: tt.CompileConfig, _rounds: int) -> bool:
    level = config.optimization_level
    print_heading("Level 0, cold", "Warm", f"Level {level}, cold")
    tuning = _seconds_of(config)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
        config.optimization_level, config.cache = 0, empty
        cold, warm = _seconds_of(config), _seconds_of(config)
    print_row(*(f"{each:.1f} s" for each in (cold, warm, tuning)))
    return cold < MOST_COLD_SECONDS and warm < MOST_WARM_SECONDS and tuning <= MOST_TUNING_SECONDS
