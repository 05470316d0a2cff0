"""Users' own C: tuning it, checking it, and taking the winner away."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from driver import assert_is_hit, is_complete
from templates import COUNT, DOUBLE, EXAMPLES, SCALE_C, array, write_template

TRUSTED = {"configuration": {"PAUSE": 0, "FAULT": 0}}


def test_the_c_example_tunes_and_its_winner_builds_outside(cli):
    words = (EXAMPLES / "transpose.toml", "--size=M=300,N=200")
    result = cli.result("tune", *words, "--trials=12")
    assert (result["trials"], is_complete(result), result["naive_time_us"]) == (12, True, None)
    assert set(result["failures"]) <= {"duplicate"}
    assert result["gb_per_s"] > 0
    assert json.loads(cli.run("emit", *words, "--format=json").stdout) == result["options"]

    header = cli.run("emit", *words, "--format=header").stdout
    assert header.startswith("/* The cached configuration of transpose M=300 N=200 on cpu")
    for name, value in result["options"].items():
        assert f"#define {name} {int(value)}\n" in header
    cli.write("tuned.h", header)
    build = ["cc", "-c", "-include", "tuned.h", EXAMPLES / "transpose.c"]
    subprocess.run(build, cwd=cli.folder, check=True)
    assert_is_hit(cli.result("tune", *words), result)


@pytest.mark.parametrize("reference", ["def", "configuration", "files"])
@pytest.mark.parametrize("first", [0, 3])
def test_the_fastest_right_one_wins_and_each_failure_is_counted(cli, reference, first):
    changes = {"reference": DOUBLE if reference == "def" else TRUSTED}
    if reference == "files":
        x = np.random.default_rng(0).standard_normal(100).astype(np.float32)
        np.save(cli.folder / "x.npy", x)
        np.save(cli.folder / "y.npy", 2 * x)
        arguments = [array("x", file="x.npy"), array("y", "out", expected="y.npy"), COUNT]
        changes = {"reference": None, "argument": arguments}
    parameters = {"PAUSE": [9, 1], "FAULT": {"values": [0, 1, 2, 3, 4], "default": first}}
    write_template(cli, parameters=parameters, timeout="0.5s", **changes)
    result = cli.result("tune", "t.toml")
    assert (result["options"], result["trials"]) == ({"PAUSE": 1, "FAULT": 0}, 10)
    assert result["failures"] == {"compile_error": 2, "crash": 2, "timeout": 2, "wrong_result": 2}


def test_one_wrong_element_among_millions_is_found(cli):
    write_template(cli, parameters={"PAUSE": [0], "FAULT": [4]}, sizes={"N": 3_000_000})
    assert "y(1500007) is" in cli.result("tune", "t.toml", status=1)["error"]


def test_a_value_that_is_added_is_the_only_new_trial(cli):
    write_template(cli, parameters={"PAUSE": [9, 5], "FAULT": [0, 1]})
    assert cli.result("tune", "t.toml", "--trials=4")["trials"] == 4
    write_template(cli, parameters={"PAUSE": [9, 5, 1], "FAULT": [0, 1]})
    earlier = cli.result("query", "t.toml")
    assert (earlier["options"]["PAUSE"], earlier["stale"]) == (5, True)
    result = cli.result("tune", "t.toml", "--trials=4")
    assert (result["options"]["PAUSE"], result["trials"]) == (1, 2)
    assert not cli.result("query", "t.toml")["stale"]

    write_template(cli, parameters={"PAUSE": [9, 5], "FAULT": [0, 1]})
    cli.run("query", "t.toml", status=3)
    result = cli.result("tune", "t.toml")
    assert (result["options"]["PAUSE"], result["trials"]) == (5, 0)


def test_the_key_has_the_code_with_all_its_includes_and_not_where_it_lies(cli):
    code = '#include "a/near.h"\n#include <far.h>\n' + SCALE_C
    cli.write("p/k/a/near.h", '#pragma once\n#include "../../up.h"\n')
    cli.write("p/up.h", "// one\n")
    cli.write("p/lib/far.h", "// two\n")
    cli.write("p/k/scale.c", code)
    changes = {"code": None, "name": "p/k/t.toml", "includes": ["../lib"]}
    write_template(cli, **changes)
    cli.run("tune", "p/k/t.toml")
    shutil.copytree(cli.folder / "p", cli.folder / "q")
    (cli.folder / "q/k/scale.c").write_bytes(code.replace("\n", "\r\n").encode())
    cli.run("query", "q/k/t.toml", "--size=N=100")
    assert "shapes" in cli.result("query", "q/k/t.toml", "--size=N=99", status=3)["miss"]
    for name in ("up.h", "lib/far.h", "k/scale.c"):
        before = (cli.folder / "q" / name).read_bytes()
        (cli.folder / "q" / name).write_bytes(before + b"// more\n")
        cli.run("query", "q/k/t.toml", status=3)
        (cli.folder / "q" / name).write_bytes(before)
    write_template(cli, **changes, flags=["-ffast-math"])
    cli.run("query", "p/k/t.toml", status=3)


AXPY = """
#include <stdlib.h>
void axpy(float* y, float a, const float* x, int n, int* used) {
  if (used[0]++ != 0) abort();
  #pragma omp parallel for if (THREADED)
  for (int i = 0; i < n; ++i) y[i] += a * x[i];
}
"""


@pytest.mark.parametrize("timing", ["warm", "cold"])
def test_what_a_kernel_updates_is_restored_before_every_call(cli, timing):
    arguments = [array("y", "inout"), {"name": "a", "type": "float"}, array("x"), COUNT]
    arguments.append(array("used", "scratch", type="int", shape=[1], fill=0))
    reference = "def f(float a, float(N) x, float(N) y) -> (y_out) { y_out(i) = y(i) + a * x(i) }"
    write_template(
        cli,
        AXPY,
        entry="axpy",
        flags=["-fopenmp"],
        parameters={"THREADED": [False, True]},
        argument=arguments,
        reference={"def": reference},
    )
    assert "use --scalar" in cli.refusal("tune", "t.toml")
    result = cli.result("tune", "t.toml", "--scalar=a=0.3", "--timing", timing)
    assert (result["trials"], result["failures"]) == (2, {})


@pytest.mark.parametrize(
    ("statement", "failure", "detail"),
    [
        ("", "wrong_result", "y(0) was not written"),
        ("for (int i = 0; i <= n; ++i) y[i] = 2 * x[i % n];", "wrong_result", "outside 'y'"),
        ("((float*)x)[0] = 1;", "crash", "egmentation"),
        ("_exit(0);", "crash", "it ended"),
        ("missing();", "compile_error", "scale.c:2"),
    ],
)
def test_a_template_that_always_fails_says_why(cli, statement, failure, detail):
    code = f"#include <unistd.h>\nvoid scale(const float* x, float* y, int n) {{ {statement} }}"
    result = cli.result("tune", write_template(cli, code), status=1)
    assert result["failures"] == {failure: 2}
    assert detail in result["error"]
    assert result["reproduce"].startswith("tuneyard emit t.toml")


def test_a_sum_in_another_order_passes_and_a_dropped_term_does_not(cli):
    code = """void total(const float* x, float* y, int n) {
      float parts[LANES] = {0};
      for (int i = SKIP; i < n; ++i) parts[i % LANES] += x[i];
      *y = 0;
      for (int i = 0; i < LANES; ++i) *y += parts[i];
    }"""
    references = {
        1_000_000: {"def": "def f(float(N) x) -> (y) { y +=! x(i) }"},
        4000: {"configuration": {}},
    }
    for size, reference in references.items():
        write_template(
            cli,
            code,
            entry="total",
            sizes={"N": size},
            parameters={"LANES": [1, 7, 16], "SKIP": [0, 1]},
            argument=[array("x"), array("y", "out", shape=[1]), COUNT],
            reference=reference,
        )
        result = cli.result("tune", "t.toml")
        assert (result["options"]["SKIP"], result["failures"]) == (0, {"wrong_result": 3})


def test_a_stated_tolerance_admits_an_approximation(cli):
    for reference in (DOUBLE, TRUSTED):
        parameters = {"PAUSE": [5], "FAULT": [0, 4]}
        write_template(cli, parameters=parameters, reference=reference | {"rtol": 0.01})
        assert cli.result("tune", "t.toml")["options"]["FAULT"] == 4


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [("y[0] = 1;", "y(1) is NaN"), ("__builtin_trap();", "it ended with")],
)
def test_a_trusted_configuration_that_proves_nothing_is_refused(cli, statement, complaint):
    code = f"void scale(const float* x, float* y, int n) {{ {statement} }}"
    write_template(cli, code, reference={"configuration": {}})
    assert f"gives no reference: {complaint}" in cli.refusal("tune", "t.toml")


def test_a_file_too_large_to_send_is_read_where_it_lies(cli):
    x = np.random.default_rng(0).standard_normal(1_500_000).astype(np.float32)
    np.save(cli.folder / "y.npy", 2 * x)
    np.save(cli.folder / "x.npy", x.astype(np.float64))
    arguments = [array("x", file="x.npy"), array("y", "out", expected="y.npy"), COUNT]
    write_template(cli, argument=arguments, reference=None, sizes={"N": len(x)})
    assert "x.npy holds float64" in cli.refusal("check", "t.toml")
    np.save(cli.folder / "x.npy", x)
    assert cli.result("tune", "t.toml")["failures"] == {}
    np.save(cli.folder / "x.npy", -x)
    cli.run("query", "t.toml", status=3)
    (row,) = cli.json("sweep", "--known", status=1)["results"]
    assert "x.npy has changed" in row["detail"]


def test_a_constrained_space_of_a_billion_points_is_searched(cli):
    names = [f"P{i}" for i in range(9)]
    write_template(
        cli,
        parameters={"PAUSE": [0]} | dict.fromkeys(names, "range(1, 11)"),
        constraints=[" + ".join(names) + " == 85", "P0 % P1 == 0"],
    )
    assert cli.result("tune", "t.toml", "--trials=12", "--t4=out.json")["trials"] == 12
    for result in json.loads((cli.folder / "out.json").read_text())["results"]:
        assert sum(result["configuration"].values()) == 85


def test_a_fleet_tunes_sweeps_and_exports_it_without_the_files(cli):
    _, address, _ = cli.start_coordinator("tcp://127.0.0.1:*")
    cli.environment["TUNEYARD_COORDINATOR"] = address
    cli.write("extra.h", "// \u00e9\n")
    write_template(cli, '#include "extra.h"\n' + SCALE_C)
    cli.write("m.toml", '[[workload]]\nfile = "t.toml"\nsizes = { N = [10, 20] }\n')
    cli.start_worker(address)
    rows = cli.json("sweep", "m.toml", "--insecure")["results"]
    assert [row["name"] for row in rows] == ["scale N=10", "scale N=20"]
    assert all(row["status"] in ("new", "busy") for row in rows)
    cli.run("cache", "export", "all.json", "--insecure")

    del cli.environment["TUNEYARD_COORDINATOR"]
    cli.run("cache", "import", "all.json")
    result = cli.result("query", "t.toml", "--size=N=10")
    assert (result["options"], result["stale"]) == ({"PAUSE": 1}, False)
    pin = ("cache", "pin", "t.toml", "--size=N=20", '--options={"PAUSE": 9}')
    assert cli.result(*pin)["pinned"]
    for name in ("t.toml", "scale.c", "extra.h"):
        (cli.folder / name).unlink()
    cli.run("cache", "verify")
    # The pin is slower than its baseline, which only a quiet machine can accept.
    rows = json.loads(cli.start("sweep", "--known", "--json").communicate(timeout=300)[0])[
        "results"
    ]
    assert [row["options"] for row in rows if row["time_us"]] == [{"PAUSE": 1}, {"PAUSE": 9}]


def test_values_of_every_kind_become_defines(cli):
    parameters = {"T": ["unsigned int"], "F": [0.5, 2], "B": [True], "NEGATIVE": [-3]}
    write_template(cli, parameters=parameters, defines={"TWICE": "2 * N * F", "WORD": "'x'"})
    done = cli.run("emit", "t.toml", "--format=header")
    assert done.stdout.splitlines()[2:] == [
        *("#define T unsigned int", "#define F 0.5", "#define B 1", "#define NEGATIVE -3"),
        *("#define TWICE 100.0", "#define WORD x"),
    ]
    assert "default configuration, unchecked" in done.stderr


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"sorce": "x"}, "line 7: a template has no key 'sorce'"),
        ({"source": "gone.c", "code": None}, "gone.c"),
        ({"source": "k.txt"}, "whether 'language' is"),
        ({"entry": "f(); g"}, "not the name of a function"),
        ({"sizes": None}, "as in --size N=128"),
        ({"parameters": {"PAUSE": []}}, "an empty list"),
        ({"parameters": {"A B": [1]}}, "not a name in C"),
        ({"parameters": {"N": [1]}}, "both a parameter and a size"),
        ({"parameters": {"P": ["1\n#include <x>"]}}, "must be one line"),
        ({"parameters": {"P": {"values": [1], "default": 2}}}, "not among them"),
        ({"constraints": ["PAUS > 0"]}, "did you mean 'PAUSE'"),
        ({"constraints": ["PAUSE > 9"]}, "no configuration is legal; with PAUSE=9"),
        ({"constraints": ["PAUSE > 'a'"]}, "'a' is not a number"),
        ({"constraints": ["os.system('x')"]}, "'os.system' is not supported"),
        ({"launch": {"grid": 1, "block": 1}}, "has no [launch]"),
        ({"reference": None}, "it has no reference"),
        ({"reference": {"configuration": {"X": 1}}}, "'X', which is not a parameter"),
        ({"reference": {"def": "def f(float(N) z) -> (y) { y(i) = z(i) }"}}, "its input 'z'"),
        ({"reference": {"def": "def f(int(N) x) -> (y) { y(i) = x(i) }"}}, "its 'x' is int32"),
        ({"argument": [array("x"), array("y"), COUNT]}, "no argument is an output"),
        ({"argument": [array("x", shape=["N / 3"])]}, "not a whole number"),
        ({"argument": [array("x", shape=["N * PAUSE"])]}, "as in max(PAUSE)"),
        ({"argument": [array("x"), array("x", "out")]}, "used twice"),
    ],
)
def test_a_bad_template_is_refused_with_the_cause(cli, changes, complaint):
    assert complaint in cli.refusal("tune", write_template(cli, **changes))
    assert not cli.cache.exists() or cli.winners() == []


def test_commands_that_do_not_suit_say_what_does(cli):
    write_template(cli)
    assert "no size called 'M'" in cli.refusal("check", "t.toml", "--size=M=3")
    assert "is for cpu, not for cuda" in cli.refusal("emit", "t.toml", "--target=sm_80")
    assert "--format header" in cli.refusal("run", "t.toml", "--out=out")
    assert "in a .toml template" in cli.refusal("tune", "scale.c")
    assert "give it to 'tuneyard sweep'" in cli.refusal(
        "tune", EXAMPLES / "../suite/workloads.toml"
    )


def test_the_defaults_that_a_trusted_configuration_rests_on_are_in_the_key(cli):
    def write(usual):
        parameters = {"PAUSE": [1], "FAULT": {"values": [0, 4], "default": usual}}
        write_template(cli, parameters=parameters, reference={"configuration": {}})

    write(4)
    assert cli.result("tune", "t.toml")["options"]["FAULT"] == 4
    write(0)
    cli.run("query", "t.toml", status=3)
    assert cli.result("tune", "t.toml")["options"]["FAULT"] == 0


@pytest.mark.parametrize("flags", [["-Iinc"], ["-I", "inc"]])
def test_headers_that_a_relative_flag_leads_to_travel_and_are_in_the_key(cli, flags):
    cli.write("sub/inc/k.h", "#define FAULT 0")
    cli.write("sub/scale.c", "#include <k.h>" + SCALE_C)
    write_template(cli, None, "sub/t.toml", flags=flags)
    cli.run("tune", "sub/t.toml")
    cli.write("sub/inc/k.h", "#define FAULT 4")
    cli.run("query", "sub/t.toml", status=3)


def test_code_that_stops_writing_after_some_calls_is_wrong(cli):
    lazy = "int n) {\n  static int calls;\n  if (PAUSE == 1 && ++calls > 4) return;"
    write_template(cli, SCALE_C.replace("int n) {", lazy))
    result = cli.result("tune", "t.toml")
    assert (result["options"], result["failures"]) == ({"PAUSE": 9}, {"wrong_result": 1})
