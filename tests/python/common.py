import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import tuneyard.tc as tc

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SUITE = (ROOT / "examples/suite/kernels.tc").read_text()
COMMAND = [sys.executable, "-m", "tuneyard"]
MATMUL = "def matmul(float(M,K) A, float(K,N) B) -> (C) { C(m,n) +=! A(m,k) * B(k,n) }"
GATHER = "def gather(float(N) Table, int64(L) Ids) -> (O) { O(i) = Table(Ids(i)) }"
LAYER = """
def layer(double(B,I) X, double(O,I) W, double(O) Bias) -> (Y) {
  S(b,o) +=! X(b,i) * W(o,i)
  Y(b,o) = tanh(S(b,o) + Bias(o))
}
def layer_grad(double(B,I) X, double(O,I) W, double(O) Bias, double(B,O) dY) -> (dX, dW, dBias) {
  S(b,o) +=! X(b,i) * W(o,i)
  dS(b,o) = dY(b,o) * (1 - y * y) where y = tanh(S(b,o) + Bias(o))
  dX(b,i) +=! dS(b,o) * W(o,i)
  dW(o,i) +=! dS(b,o) * X(b,i)
  dBias(o) +=! dS(b,o)
}
"""


def trials(count):
    return tc.TunerConfig().generations(1).pop_size(count)


def command(*words):
    return json.loads(subprocess.check_output([*COMMAND, *map(str, words), "--json"]))


def start_python(script, environment=(), **options):
    preamble = "import os, sys, torch\nimport tuneyard.tc as tc\nfrom common import *\n"
    return subprocess.Popen(
        [sys.executable, "-c", preamble + "torch.manual_seed(0)\n" + textwrap.dedent(script)],
        cwd=HERE,
        env=os.environ | dict(environment),
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options,
    )


def finish(process):
    """What it has printed."""
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, f"{out}\n{err}"
    return out


def run_python(script, environment=()):
    return finish(start_python(script, environment))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
