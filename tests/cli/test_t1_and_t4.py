"""The Auto-Tuning Association's formats."""

import copy
import json

import numpy as np
import pytest
from driver import SMALL

BLUR = """
#ifndef kernel_tuner
#error the defaults of a build without a tuner
#endif
__constant__ float weights[taps];
__global__ void blur(float* out, const float* in, const float* weights_too, int width) {
  static_assert(rows != 3, "no");
  static_assert(block_size_x == threads && block_size_y == 1 && block_size_z == 1, "");
  static_assert(grid_size_y == (6 + rows - 1) / rows && grid_size_z == 1, "");
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  for (int y = blockIdx.y * rows; y < blockIdx.y * rows + rows && y < 6 && x < width; ++y) {
    float sum = 0;
    for (int i = 0; i < taps; ++i) sum += weights[i] * in[y * (width + taps - 1) + x + i];
    out[y * width + x] = gain * sum;
  }
}
"""


def vector(name, access, size, **more):
    fixed = {"Name": name, "Type": "float", "MemoryType": "Vector", "AccessType": access}
    return fixed | {"Size": size, "FillType": "Random"} | more


T1 = {
    "General": {"OutputFormat": "JSON"},
    "ConfigurationSpace": {
        "TuningParameters": [
            {
                "Name": "threads",
                "Type": "int",
                "Values": "[2**i for i in range(4, 6)]",
                "Default": 32,
            },
            {"Name": "rows", "Type": "int", "Values": "[1] + list(range(3, 5))", "Default": 4},
            {"Name": "gain", "Type": "float", "Values": "[1.0, 1.5]", "Default": 7},
            {"Name": "taps", "Type": "int", "Values": "[3]", "Default": [3]},
        ],
        "Conditions": [
            {"Parameters": ["threads", "rows"], "Expression": "32 <= threads * rows < 64"},
            {"Parameters": ["gain", "rows"], "Expression": "gain == 1 or not rows in (3, 4)"},
        ],
    },
    "KernelSpecification": {
        "Language": "CUDA",
        "CompilerOptions": ["-std=c++11"],
        "KernelName": "blur",
        "KernelFile": "blur.cu",
        "GlobalSizeType": "OpenCL",
        "GlobalSize": {"X": "ProblemSize[0]", "Y": "(6 + rows - 1) // rows"},
        "LocalSize": {"X": "threads"},
        "ProblemSize": [40, 6],
        "Stream": None,
        "Arguments": [
            vector("out", "WriteOnly", "ProblemSize[0] * 6", FillType="Constant", FillValue=0.0),
            vector("in", "ReadOnly", "(ProblemSize[0] + max(taps) - 1) * ProblemSize[1]"),
            vector("weights", "ReadOnly", 3, MemType="Constant"),
            {"Name": "width", "Type": "int32", "MemoryType": "Scalar", "FillValue": 40},
        ],
    },
}


def write_t1(cli, **kernel):
    document = copy.deepcopy(T1)
    document["KernelSpecification"] |= kernel
    cli.write("blur.cu", BLUR)
    cli.write("blur.json", json.dumps(document))
    return "blur.json"


def read_t4(cli, name):
    """Checks what the results schema, version 1.0.0, asks of each entry."""
    document = json.loads((cli.folder / name).read_text())
    assert document["schema_version"] == "1.0.0"
    for each in document["results"]:
        kinds = ("timeout", "compile", "runtime", "correctness", "constraints", "correct")
        assert each["invalidity"] in kinds
        assert each["correctness"] == (each["invalidity"] == "correct")
        assert isinstance(each["configuration"], dict)
        assert isinstance(each["timestamp"], str)
        assert bool(each["times"]["runtimes"]) == each["correctness"]
        assert each["objectives"] == [each["measurements"][0]["name"]] == ["time"]
    return document["results"]


@pytest.mark.parametrize(
    "geometry", [{}, {"GridDivX": ["threads"], "GridDivY": ["rows"], "GlobalSize": {"X": "0"}}]
)
def test_a_t1_file_is_tuned_and_its_trials_are_written_as_t4(cli, geometry):
    cli.emulate("cuda")
    done = cli.run("tune", write_t1(cli, **geometry), "--t4=results.json", "--json")
    assert "the default configuration is trusted" in done.stderr
    (result,) = json.loads(done.stdout)["results"]
    results = read_t4(cli, "results.json")
    by_name = {tuple(each["configuration"].values()): each for each in results}
    assert {name: each["invalidity"] for name, each in by_name.items()} == {
        (1.0, 3, 3, 16): "compile",
        (1.0, 1, 3, 32): "correct",
        (1.5, 1, 3, 32): "correctness",
    }
    time = by_name[1.0, 1, 3, 32]["measurements"][0]
    assert (time["value"], time["unit"]) == (pytest.approx(result["time_us"] / 1e3), "ms")


def test_reference_arguments_and_a_budget_are_honoured(cli):
    cli.emulate("cuda")
    arguments = copy.deepcopy(T1["KernelSpecification"]["Arguments"])
    arguments[1] |= {"FillType": "Generator", "DataSource": "i % 42"}
    arguments[2] |= {"FillType": "Constant", "FillValue": 1}
    (1.5 * np.tile(3 * np.arange(40) + 3, 6)).astype(np.float32).tofile(cli.folder / "out.bin")
    reference = {"Name": "r", "TargetName": "out", "FillType": "BinaryRaw", "DataSource": "out.bin"}
    write_t1(cli, Arguments=arguments, ReferenceArguments=[reference])
    assert cli.result("tune", "blur.json")["options"]["gain"] == "1.5"

    write_t1(cli)
    document = json.loads((cli.folder / "blur.json").read_text())
    document["Budget"] = [{"Type": "ConfigurationCount", "BudgetValue": 2}]
    cli.write("blur.json", json.dumps(document))
    assert cli.result("tune", "blur.json")["trials"] == 2


@pytest.mark.parametrize(
    ("kernel", "complaint"),
    [
        ({"Language": "OpenCL"}, "KernelSpecification.Language: 'OpenCL' is not supported"),
        ({"LocalSize": {"X": "np.prod([1])"}}, 'LocalSize.X: in "np.prod([1])", the function'),
        ({"LocalSize": {"X": "lambda p: 1"}}, "'lambda' is not supported"),
        ({"LocalSize": None}, "it has no 'LocalSize'"),
        ({"Arguments": [vector("a", "ReadOnly", 1, Type="custom")]}, "'custom' is not supported"),
        ({"Arguments": [vector("a", "ReadOnly", 1, FillType="Script")]}, "[0].FillType: 'Script'"),
        ({"Arguments": [vector("a", "ReadOnly", 1, MemoryType="Local")]}, "'Local' is not"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(cli, kernel, complaint):
    assert complaint in cli.refusal("check", write_t1(cli, **kernel))


def test_each_hardware_class_gets_a_t4_file_also_for_a_kernel(cli):
    cli.emulate("cuda")
    cli.run("tune", *SMALL, "--trials=3")
    cli.run("query", *SMALL, "--t4=r.json")
    assert all(1 <= len(read_t4(cli, f"r.{number}.json")) <= 3 for number in (1, 2))


def test_a_scalar_needs_its_value(cli):
    *arrays, scalar = T1["KernelSpecification"]["Arguments"]
    write_t1(cli, Arguments=[*arrays, {k: v for k, v in scalar.items() if k != "FillValue"}])
    assert "a scalar needs a FillValue" in cli.refusal("check", "blur.json")


def test_results_replace_only_results(cli):
    write_t1(cli)
    assert "not a T4 file" in cli.refusal("tune", *SMALL, "--t4", "blur.json")
    assert json.loads((cli.folder / "blur.json").read_text()) == T1
    cli.run("tune", *SMALL, "--trials=1", "--t4", "out.json")
    cli.run("cache", "export", "winners.json")
    cli.run("cache", "import", "winners.json", "--cache=other")
    assert "not its trials" in cli.run("query", *SMALL, "--t4=out.json", "--cache=other").stderr


@pytest.mark.parametrize(
    ("values", "default", "define", "warns"),
    [
        ("[1, 2, 4]", "2", "2", False),
        ("[1, 2, 4]", " 2.0", "2", False),
        ("[0.5, 1.5]", "1.5", "1.5", False),
        ("[False, True]", "True", "1", False),
        (["1", "2"], 2, "2", False),
        ("['a', 'b']", "'b'", "b", False),
        ("[1, 2, 4]", "3", "1", True),
    ],
)
def test_a_default_in_quotes_is_used_and_one_that_is_no_value_is_mentioned(
    cli, values, default, define, warns
):
    cli.write("k.c", "void k(float* y) { y[0] = 1; }")
    kernel = {"Language": "C", "KernelName": "k", "KernelFile": "k.c"}
    document = {
        "ConfigurationSpace": {
            "TuningParameters": [{"Name": "P", "Values": values, "Default": default}]
        },
        "KernelSpecification": kernel | {"Arguments": [vector("y", "WriteOnly", 1)]},
    }
    cli.write("k.json", json.dumps(document))
    done = cli.run("emit", "k.json", "--format=header", "--target=cpu")
    assert f"#define P {define}\n" in done.stdout
    assert ("the Default of 'P'" in done.stderr) == warns
