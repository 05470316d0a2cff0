"""Templates for the tests to vary."""

import json

from driver import ROOT

EXAMPLES = ROOT / "examples/templates"

# Each configuration takes as many milliseconds as PAUSE says, and FAULT picks what goes wrong.
SCALE_C = """
#include <unistd.h>
#ifndef FAULT
#define FAULT 0
#endif
void scale(const float* x, float* y, int n) {
#if FAULT == 1
#error this configuration does not compile
#elif FAULT == 2
  *(volatile int*)0 = 1;
#elif FAULT == 3
  for (;;) pause();
#endif
  if (FAULT == 0) usleep(1000 * PAUSE);
  for (int i = 0; i < n; ++i) y[i] = (FAULT == 4 && i == n / 2 + 7 ? 2.01f : 2) * x[i];
}
"""
DOUBLE = {"def": "def scale(float(N) x) -> (y) { y(i) = 2 * x(i) }"}


def array(name, access="in", **more):
    return {"name": name, "type": "float", "shape": ["N"], "access": access} | more


COUNT = {"name": "n", "type": "int", "value": "N"}
SCALE = {
    "source": "scale.c",
    "entry": "scale",
    "sizes": {"N": 100},
    "parameters": {"PAUSE": [9, 1]},
    "argument": [array("x"), array("y", "out"), COUNT],
    "reference": DOUBLE,
}


def toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{k}" = {toml_value(v)}' for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return json.dumps(value)


def write_template(cli, code=SCALE_C, name="t.toml", **changes):
    """SCALE with `changes`, a key to a line. A change to None removes the key."""
    keys = {key: value for key, value in (SCALE | changes).items() if value is not None}
    if code is not None:
        cli.write(keys["source"], code)
    cli.write(name, "".join(f"{key} = {toml_value(value)}\n" for key, value in keys.items()))
    return name
