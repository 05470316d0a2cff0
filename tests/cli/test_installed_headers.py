"""A template's winner lasts only as long as the headers that it took from its worker."""

import pytest
from templates import SCALE_C, write_template

TUNE = ("tune", "--trials=6")
PARAMETERS = {"PAUSE": [0], "WAY": [0, 1]}


def install(cli, right, folder="lib"):
    """Headers with which only one WAY compiles."""
    cli.write(f"{folder}/outer.h", '#include "detail/inner.h"\n')
    cli.write(f"{folder}/detail/inner.h", f"#if WAY != {right}\n#error no\n#endif\n")


@pytest.mark.parametrize("place", ["local", "fleet", "cuda", "hip"])
def test_a_change_to_a_header_that_another_includes_makes_the_winner_stale(cli, place):
    code, keys = SCALE_C, {}
    if place == "fleet":
        _, cli.environment["TUNEYARD_COORDINATOR"], _ = cli.start_coordinator("ipc://socket")
        cli.start_worker(cli.environment["TUNEYARD_COORDINATOR"], "--readable", cli.folder)
    elif place != "local":
        cli.emulate(place)
        code = """\nextern "C" __global__ void scale(const float* x, float* y, int n) {
          y[threadIdx.x] = 2 * x[threadIdx.x];
        }"""
        keys = {"source": "k.cu", "language": place, "launch": {"grid": 1, "block": "N"}}
    install(cli, 0)
    flags = [f"-I{cli.folder}/lib"]
    write_template(cli, "#include <outer.h>" + code, flags=flags, parameters=PARAMETERS, **keys)
    assert cli.result(*TUNE, "t.toml")["options"]["WAY"] == 0
    cli.write("lib/unused.h", "")
    assert not cli.result("query", "t.toml")["stale"]
    assert cli.json("emit", "t.toml")["origin"] == "cached"

    install(cli, 1)
    assert cli.result("query", "t.toml")["stale"]
    assert cli.json("emit", "t.toml")["origin"] == "stale"
    result = cli.result(*TUNE, "t.toml")
    assert (result["options"]["WAY"], result["trials"]) == (1, 2)
    assert cli.result(*TUNE, "t.toml")["cached"]


@pytest.mark.parametrize(
    ("code", "flags"),
    [
        ("", ["-include", "{}/outer.h"]),
        ('#include "{}/outer.h"', []),
        ("#if WAY == 1\n#include <outer.h>\n#endif", ["-isystem", "{}"]),
        ("#include HEADER", ['-DHEADER="{}/outer.h"']),
        ("#define WRAP(stem) <stem.h>\n#include WRAP(outer)", ["-I{}"]),
    ],
)
def test_a_header_counts_however_it_is_named(cli, code, flags):
    install(cli, 0)
    code, *flags = (each.format(cli.folder / "lib") for each in [code, *flags])
    write_template(cli, code + SCALE_C, flags=flags, parameters=PARAMETERS)
    cli.run("cache", "pin", "t.toml", '--options={"PAUSE": 0, "WAY": 0}')
    assert not cli.result("query", "t.toml")["stale"]
    install(cli, 1)
    assert cli.result("query", "t.toml")["stale"]


def test_a_search_stays_on_workers_with_the_same_headers(cli):
    _, address, _ = cli.start_coordinator("ipc://socket")
    for right in (0, 1):
        install(cli, right, f"lib{right}")
        cli.environment["CPATH"] = str(cli.folder / f"lib{right}")
        cli.start_worker(address)
    del cli.environment["CPATH"]
    cli.environment["TUNEYARD_COORDINATOR"] = address
    parameters = {"PAUSE": [0, 1, 2], "WAY": [0, 1]}
    write_template(cli, "#include <outer.h>" + SCALE_C, parameters=parameters)
    assert cli.result(*TUNE, "t.toml")["failures"] == {"compile_error": 3}
    assert cli.json("emit", "t.toml")["origin"] == "cached"
