"""In the bundle, this is `tuneyard._core`. It compiles the bindings for the Python that imports it,
the first time, and puts them in its own place."""

import ctypes
import fcntl
import hashlib
import importlib.util
import os
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUNDLE = Path(__file__).resolve().parents[2]
SOURCES = BUNDLE / "share/torch"
COMPILER = [os.environ.get("CXX", "c++"), "-std=c++20", "-O1", "-w", "-fPIC"]


def build(product: Path, work: Path) -> None:
    with zipfile.ZipFile(SOURCES / "packages.zip") as packages:
        packages.extractall(work, [each for each in packages.namelist() if "nanobind/" in each])
    nanobind = work / "nanobind"
    headers = [SOURCES, BUNDLE / "include", sysconfig.get_path("include")]
    headers += [nanobind / "include", nanobind / "ext/robin_map/include"]
    flags = ["-fvisibility=hidden", "-fno-strict-aliasing", "-DNB_DOMAIN=tuneyard"]
    flags += [f"-I{each}" for each in headers]

    def compile_one(source: Path) -> Path:
        made = work / f"{source.stem}.o"
        subprocess.run([*COMPILER, *flags, "-c", "-o", made, source], check=True)
        return made

    sources = [nanobind / "src/nb_combined.cpp", *(SOURCES / "python/bindings").glob("*.cc")]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        objects = list(pool.map(compile_one, sources))
    linking = ["-shared", "-o", str(work / "core"), f"-L{BUNDLE}/lib", "-ltuneyard"]
    subprocess.run([*COMPILER, *objects, *linking], check=True)
    (work / "core").replace(product)


def built() -> Path:
    digest = hashlib.sha256()
    for source in sorted([*SOURCES.glob("python/bindings/*"), *BUNDLE.glob("include/*/*")]):
        digest.update(source.read_bytes())
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tuneyard-modules"
    folder.mkdir(parents=True, exist_ok=True)
    product = folder / f"core-{digest.hexdigest()[:32]}{sysconfig.get_config_var('EXT_SUFFIX')}"
    with product.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not product.exists():
            with tempfile.TemporaryDirectory(dir=folder) as work:
                build(product, Path(work))
    return product


# The bindings find it by its name, wherever the bundle has moved since they were built.
ctypes.CDLL(str(BUNDLE / "lib/libtuneyard.so"))
spec = importlib.util.spec_from_file_location(__name__, built())
assert spec is not None
sys.modules[__name__] = importlib.util.module_from_spec(spec)
assert spec.loader is not None
spec.loader.exec_module(sys.modules[__name__])
