"""`@tuneyard.autotune`, and the files that winners are exported to."""

import json
import re
import sys
import time

import numpy as np
import pytest
from driver import ROOT
from team import make_python

import tuneyard

MOE = {
    "BLOCK_SIZE_M": 16,
    "BLOCK_SIZE_N": 64,
    "BLOCK_SIZE_K": 128,
    "GROUP_SIZE_M": 1,
    "num_warps": 4,
}


def waits(x, scale=1.0, *, pause, kind=None):
    time.sleep(pause)
    return x * scale + (kind == "wrong")


def test_with_no_fleet_it_tunes_here_and_the_majority_is_trusted(monkeypatch):
    monkeypatch.setenv("TUNEYARD_PYTHON", "/nonexistent")
    space = [
        {"pause": 0, "kind": "wrong"},
        {"pause": 0.02},
        {"pause": 1e-4, "kind": (1, 2)},
        {"pause": 0.01},
    ]
    tuned = tuneyard.autotune(space)(waits)
    with pytest.warns(
        tuneyard.TuningWarning, match="kind='wrong', pause=0 is wrong: the result has"
    ):
        assert tuned(np.ones(4), 2.0).tolist() == [2] * 4
    assert tuned.winner.configuration == space[2]
    assert 1e-4 < tuned.winner.seconds < 0.01

    strict = tuneyard.autotune(space, on_cache_miss="error")(waits)
    assert strict(x=np.zeros(4), scale=5.0).tolist() == [0] * 4
    assert [(each.sizes, each.configuration) for each in strict.winners()] == [
        ({"x": (4,)}, space[2])
    ]
    for other in (np.ones(5), np.ones(4, np.float32), np.ones(8)[::2]):
        with pytest.raises(tuneyard.CacheMiss, match="the nearest entry has"):
            strict(other)


def test_it_is_tuned_ahead_from_shapes_within_its_constraints_and_by_its_own_key():
    options = {
        "key": lambda x: {"M": len(x) // 100},
        "constraints": [lambda x, pause: pause > len(x) / 1e6],
    }
    space = {"pause": [0.01, 1e-5, 1e-3]}
    (winner,) = tuneyard.autotune(space, trusted={"pause": 0.01}, **options)(waits).tune(
        tuneyard.Array([250])
    )
    assert (winner.trials, winner.configuration, winner.sizes) == (2, {"pause": 1e-3}, {"M": 2})
    strict = tuneyard.autotune(space, trusted={"pause": 0.01}, on_cache_miss="error", **options)(
        waits
    )
    strict(np.ones(299, np.float32))
    assert strict.winner.origin == "cached"


def test_a_reference_that_nothing_matches_is_an_error():
    tuned = tuneyard.autotune({"pause": [0, 1e-4]}, reference=lambda x: x + 1)(waits)
    with (
        pytest.warns(tuneyard.TuningWarning),
        pytest.raises(tuneyard.Error, match="every candidate failed.*wrong_result"),
    ):
        tuned(np.ones(4))


CONFINED = """
import numpy as np

@tuneyard.autotune({"attempt": [0, 1, 2]}, trusted={"attempt": 0})
def snoop(x, path, attempt):
    if attempt == 1:
        open(path).read()
    if attempt == 2:
        open(path + ".new", "w")
    return x

try:
    snoop(np.ones(3), os.path.abspath("private"))
    say(winner=snoop.winner)
except tuneyard.Error as error:
    say(error=str(error))
"""


def test_it_runs_confined_on_workers_that_fit_and_the_others_say_what_they_lack(team):
    (team.folder / "private").write_text("text")
    team.add_worker(python=make_python(team.folder / "bare", []))
    team.add_worker(python="/nonexistent")
    error = team.run(CONFINED)["error"]
    assert f"lacks numpy {'.'.join(np.__version__.split('.')[:2])}" in error
    assert "has no /nonexistent" in error

    team.add_worker()
    winner = team.run(CONFINED)["winner"]
    assert winner["configuration"] == {"attempt": 0}
    assert not (team.folder / "private.new").exists()
    (stored,) = team.cli.winners("--insecure")
    assert (
        str(team.cli.json("cache", "show", stored["id"], "--insecure")).count("compile_error") >= 1
    )


@pytest.mark.parametrize(
    ("space", "options", "words"),
    [
        ({}, {}, "no parameter to tune"),
        ({"pause": []}, {}, "from 1 to 4096 values"),
        ({"pause": range(sys.maxsize)}, {}, "from 1 to 4096 values"),
        ({"pause": "12"}, {}, "a list or a range"),
        ({"tile": [1]}, {}, "waits has no parameter called 'tile'"),
        ([1, 2], {}, "a list of dicts"),
        (
            {"pause": range(999), "kind": range(999)},
            {"constraints": [lambda: True]},
            "998,001 configurations",
        ),
        ({"pause": [1]}, {"constraints": [lambda y: True]}, "takes 'y', which is none of"),
        ({"pause": [1]}, {"constraints": [lambda: False]}, "no configuration of waits meets"),
        ({"pause": [1]}, {"key": ["y"]}, "some of x, scale, kind"),
        ({"pause": [1]}, {"record": ["y"]}, "'record' has 'y'"),
        ({"pause": [1]}, {"trusted": {"pause": 2}}, "is not among those"),
        ({"pause": [1]}, {"trusted": 1}, "as a dict"),
        ({"pause": [1]}, {"constraints": lambda: True}, "a list of functions"),
        ({"pause": [1]}, {"unchecked": None}, "a list of names"),
        ({"pause": [1]}, {"timeout": 0}, "above 0"),
        ({"pause": [1]}, {"rtol": float("nan")}, "from 0 up"),
        ({"pause": [1]}, {"on_cache_miss": "wait"}, "must be one of"),
    ],
)
def test_a_mistake_is_named(space, options, words):
    with pytest.raises(tuneyard.InputError, match=words):
        tuneyard.autotune(space, **options)(waits)(np.ones(1))


def moe_winner(tokens, model="NVIDIA H200 NVL", **changes):
    return tuneyard.Winner(
        MOE | changes,
        "cached",
        model=model,
        sizes={"M": tokens},
        versions="torch 2.16, triton 3.9.0",
    )


@pytest.mark.parametrize(
    ("server", "name"),
    [
        ("vllm", "E=8,N=512,device_name=NVIDIA_H200,dtype=fp8_w8a8,block_shape=[128,128].json"),
        (
            "sglang",
            "configs/triton_3_9_0/E=8,N=512,device_name=NVIDIA_H200_NVL,"
            "dtype=fp8_w8a8,block_shape=[128, 128].json",
        ),
    ],
)
def test_winners_are_exported_for_a_fused_moe_and_earlier_entries_stay(tmp_path, server, name):
    layer = {
        "experts": 8,
        "intermediate_size": 512,
        "dtype": "fp8_w8a8",
        "block_shape": [128, 128],
        "server": server,
    }
    tuneyard.export_fused_moe([moe_winner(64), moe_winner(1)], tmp_path, **layer)
    written = tuneyard.export_fused_moe(
        [moe_winner(64, num_warps=8), moe_winner(8)], tmp_path, **layer
    )
    assert written == [tmp_path / name]
    assert list(json.loads(written[0].read_text()).items()) == [
        ("1", MOE),
        ("8", MOE),
        ("64", MOE | {"num_warps": 8}),
    ]
    with pytest.raises(tuneyard.InputError, match="several winners for M=1"):
        tuneyard.export_fused_moe([moe_winner(1), moe_winner(1, num_warps=8)], tmp_path, **layer)


def test_an_exported_list_of_triton_configs_is_those_configs():
    import triton

    odd = {"TYPE": triton.language.float16, "MODE": "it's", "SHAPE": (2,)}
    text = tuneyard.export_triton_configs([moe_winner(1), moe_winner(2), moe_winner(3, **odd)])
    configs = eval(text, {"triton": triton})
    usual = {"num_ctas": 1, "num_stages": 3}
    assert [each.all_kwargs() for each in configs] == [MOE | usual, MOE | odd | usual]


def test_the_manuals_examples_run(team):
    team.add_worker()
    program = "\n".join(
        re.findall(r"```python\n(.*?)```", (ROOT / "docs/functions.md").read_text(), re.DOTALL)
    )
    *_, configuration, last = team.run(program)["stdout"].splitlines()
    assert configuration in ("{'chunk': 1024}", "{'chunk': 16384}")
    assert last.endswith(" 2")


def test_with_no_fleet_misses_share_a_sandbox_that_frees_their_arrays(team):
    program = """
    import numpy as np

    def sandboxes():
        found = {}
        for each in filter(str.isdigit, os.listdir("/proc")):
            try:
                is_ours = os.environ["TEST_FOLDER"] in open(f"/proc/{each}/environ").read()
                if is_ours and "\\0sandbox\\0" in open(f"/proc/{each}/cmdline").read():
                    found[each] = int(open(f"/proc/{each}/statm").read().split()[1]) * 4096
            except OSError:
                pass
        return found

    tuned = tuneyard.autotune({"tile": [1, 2]})(lambda x, tile: x[:tile].sum() * 0)
    tuned(np.ones(4))
    first = sandboxes()
    tuned(np.ones(10_000_000))
    say(first=first, second=sandboxes())
    """
    found = team.run(program, TUNEYARD_COORDINATOR="")
    ((process, before),) = found["first"].items()
    assert found["second"].keys() == {process}
    assert found["second"][process] < before + 40_000_000


def test_a_type_that_a_worker_cannot_make_up_is_named():
    import torch

    packed = torch.zeros(4, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    for array in (packed, np.ones(2, ">f4"), np.ones(2, object)):
        with pytest.raises(tuneyard.InputError, match="cannot be sent to a worker"):
            tuneyard.autotune({"pause": [0, 1]})(waits)(array)


def whole_chunks(x, chunk):
    """It is right only where `chunk` divides the length, and the larger is the faster."""
    time.sleep(0.02 / chunk)
    return x[: len(x) // chunk * chunk].sum()


class Prefix:
    def __init__(self, length):
        self.length = length

    @tuneyard.autotune({"chunk": [2, 64]}, trusted={"chunk": 2})
    def total(self, x, chunk):
        return whole_chunks(x[: self.length], chunk)


@pytest.mark.filterwarnings("ignore::tuneyard.TuningWarning")
def test_a_winner_serves_no_call_that_its_search_says_nothing_of():
    space = {"chunk": [2, 64]}
    divides = [lambda x, chunk: len(x) % chunk == 0]
    constrained = tuneyard.autotune(space, key=[], constraints=divides)(whole_chunks)
    assert [constrained(np.ones(each)) for each in (128, 130, 192)] == [128, 130, 192]
    assert (constrained.winner.origin, constrained.winner.configuration) == (
        "cached",
        {"chunk": 64},
    )

    after_empty = tuneyard.autotune(space, key=[], reference=lambda x: x.sum())(whole_chunks)
    assert [after_empty(np.ones(each)) for each in (0, 130)] == [0, 130]

    assert [Prefix(each).total(np.ones(200)) for each in (128, 130)] == [128, 130]
