"""Our strategies beside Kernel Tuner's, on recorded spaces. docs/performance.md has the method."""

import argparse
import csv
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import kernel_tuner

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / "build/bin/tuneyard"
OURS = "model", "genetic", "random"
THEIRS = "bayes_opt", "genetic_algorithm", "simulated_annealing", "dual_annealing", "greedy_ils"
BUDGETS = 25, 50, 100

Times = dict[tuple[int, ...], float | None]


def record(template: Path, file: Path) -> None:
    """Times every configuration on this CPU."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        trials = Path(folder, "trials.json")
        words = "--strategy=exhaustive", "--trials=100000", "--device=cpu", f"--t4={trials}"
        local = {"TUNEYARD_CACHE": folder, "TUNEYARD_COORDINATOR": "", "TUNEYARD_REDIS": ""}
        line = [str(PROGRAM), "tune", str(template), *words]
        subprocess.run(line, env=os.environ | local, stdout=sys.stderr, check=True)
        results = json.loads(trials.read_text())["results"]
    file.parent.mkdir(exist_ok=True)
    with file.open("w") as text:
        table = csv.DictWriter(text, [*results[0]["configuration"], "time_ms"])
        table.writeheader()
        for each in results:
            time = each["measurements"][0]["value"] if each["invalidity"] == "correct" else ""
            table.writerow(each["configuration"] | {"time_ms": time})


@functools.cache
def read_space(file: Path) -> tuple[list[str], Times]:
    with file.open() as text:
        rows = list(csv.DictReader(text))
    names = [name for name in rows[0] if name not in ("time_ms", "status")]
    return names, {
        tuple(int(row[name]) for name in names): float(row["time_ms"]) if row["time_ms"] else None
        for row in rows
    }


def write_cache(names: list[str], times: Times, file: Path) -> None:
    """As Kernel Tuner would have, after trying every configuration."""
    failed = {"time": "RuntimeFailedConfig", "__error__": "RuntimeFailedConfig"}
    costs = dict.fromkeys(("compile_time", "verification_time", "benchmark_time"), 0)
    entries = {
        ",".join(map(str, point)): dict(zip(names, point, strict=True))
        | costs
        | ({"time": time} if time else failed)
        for point, time in times.items()
    }
    header = {"device_name": "recorded", "kernel_name": "kernel", "tune_params_keys": names}
    file.write_text(json.dumps(header | {"objective": "time", "cache": entries}, indent=""))


def their_scores(file: Path, cache: Path, strategy: str, seed: int) -> list[float]:
    names, times = read_space(file)
    values = {name: sorted({point[i] for point in times}) for i, name in enumerate(names)}

    def is_legal(given: dict[str, int]) -> bool:
        return tuple(given[name] for name in names) in times

    warnings.simplefilter("ignore")
    results, _ = kernel_tuner.tune_kernel(
        "kernel",
        "void kernel() {}",
        1,
        [],
        values,
        restrictions=is_legal,
        lang="C",
        quiet=True,
        strategy=strategy,
        strategy_options={"max_fevals": BUDGETS[-1]},
        cache=cache,
        simulation_mode=True,
        seed=seed,
    )
    points = dict.fromkeys(tuple(each[name] for name in names) for each in results)
    tried = [times[point] for point in points if point in times]
    optimum = min(filter(None, times.values()))
    return [max(optimum / time if time else 0 for time in tried[:count]) for count in BUDGETS]


def our_scores(file: Path, _cache: Path, strategy: str, seed: int) -> list[float]:
    line = [str(PROGRAM), "replay", str(file), f"--strategy={strategy}", f"--seed={seed}", "--json"]
    outputs = (subprocess.check_output([*line, f"--trials={count}"]) for count in BUDGETS)
    return [json.loads(each)["score"] for each in outputs]


def mean_scores(file: Path, seeds: int) -> dict[str, list[float]]:
    """By strategy and by budget."""
    means = {}
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache.json")
        write_cache(*read_space(file), cache)
        for strategy in OURS + THEIRS:
            score = our_scores if strategy in OURS else their_scores
            runs = [score(file, cache, strategy, seed) for seed in range(seeds)]
            means[strategy] = list(map(statistics.mean, zip(*runs, strict=True)))
    return means


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="further spaces, as CSV")
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    templates = sorted(Path(__file__).with_name("spaces").glob("*.toml"))
    files = [ROOT / f"build/spaces/{each.stem}.csv" for each in templates]
    for template, file in zip(templates, files, strict=True):
        if not file.exists():
            record(template, file)
    files += options.files
    with ProcessPoolExecutor() as pool:
        spaces = list(pool.map(functools.partial(mean_scores, seeds=options.seeds), files))
    titles = [f"{each.stem} ({len(read_space(each)[1]):,})" for each in files]
    titles = ["Strategy", *(f"Mean, {count} trials" for count in BUDGETS), *titles]
    print("|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")
    means = {}
    for strategy in OURS + THEIRS:
        scores = [each[strategy] for each in spaces]
        means[strategy] = list(map(statistics.mean, zip(*scores, strict=True)))
        cells = [*means[strategy], *(each[-1] for each in scores)]
        print(f"| {strategy} |", " | ".join(f"{each:.3f}" for each in cells), "|")
    return all(means[OURS[0]][-1] >= means[each][-1] for each in THEIRS)


if __name__ == "__main__":
    sys.exit(not main())
