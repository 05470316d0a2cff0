"""Users' own CUDA and HIP, on the emulated drivers."""

import pytest
from templates import COUNT, EXAMPLES, array, write_template

on_both = pytest.mark.parametrize("backend", ["cuda", "hip"])

SCALE_CU = """
#include <cuda_runtime.h>
__constant__ float factors[2];
namespace mine {
template <class T, int kFault>
__global__ void scale(const T* x, T* y, int n) {
  static_assert(kFault != 1, "this configuration does not compile");
  extern __shared__ float staged[];
  const int i = (blockIdx.z * gridDim.x + blockIdx.x) * BLOCK + threadIdx.y;
  while (kFault == 3) {}
  if (i >= n) return;
  staged[threadIdx.y] = x[kFault == 2 ? i + 100000000 : i];
  y[i] += factors[kFault != 4] * staged[threadIdx.y];
}
}
"""
GPU_SCALE = {
    "code": SCALE_CU,
    "source": "scale.cu",
    "entry": "mine::scale<float, FAULT>",
    "language": ["cuda", "hip"],
    "timeout": "2s",
    "parameters": {"BLOCK": [64, 2048], "FAULT": [0, 1, 2, 3, 4]},
    "launch": {
        "grid": ["ceil_div(N, 2 * BLOCK)", 1, 2],
        "block": [1, "BLOCK"],
        "shared": "4 * BLOCK",
    },
    "argument": [
        array("x"),
        array("factors", shape=[2], fill="i + 1", symbol=True),
        array("y", "inout"),
        COUNT,
    ],
    "reference": {"def": "def f(float(N) x, float(N) y) -> (y_out) { y_out(i) = y(i) + 2 * x(i) }"},
}


@on_both
def test_the_gpu_example_tunes_on_the_gpu_alone(cli, backend):
    cli.emulate(backend)
    words = (EXAMPLES / "matmul.toml", "--size=M=37,K=19,N=45")
    result = cli.result("tune", *words, "--trials=5")
    assert (result["hardware_class"]["backend"], result["trials"]) == (backend, 5)
    assert set(result["failures"]) <= {"timeout"}
    header = cli.run("emit", *words, "--format=header").stdout
    assert "cached configuration" in header
    assert "block ({BLOCK_X}, {BLOCK_Y}, 1)".format(**result["options"]) in header


@on_both
def test_each_failure_is_counted_and_what_cannot_launch_is_never_tried(cli, backend):
    cli.emulate(backend)
    result = cli.result("tune", write_template(cli, **GPU_SCALE))
    assert (result["options"], result["trials"]) == ({"BLOCK": 64, "FAULT": 0}, 5)
    kinds = ("compile_error", "device_error", "timeout", "wrong_result")
    assert result["failures"] == dict.fromkeys(kinds, 1)


def test_configurations_that_differ_only_in_their_launch_are_each_timed(cli):
    cli.emulate("cuda")
    code = """extern "C" __global__ void scale(const float* x, float* y, int n) {
      for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = 2 * x[i];
    }"""
    launch = {"grid": 1, "block": "THREADS"}
    write_template(cli, code, source="k.cu", parameters={"THREADS": [32, 64, 96]}, launch=launch)
    result = cli.result("tune", "t.toml")
    assert (result["trials"], result["failures"]) == (3, {})


def test_static_and_dynamic_shared_memory_may_pass_48_kib_only_together(cli):
    cli.emulate("cuda")
    code = """extern "C" __global__ void scale(const float* x, float* y, int n) {
      __shared__ float fixed[8192];
      extern __shared__ float more[];
      const int i = threadIdx.x;
      fixed[8191 - i] = x[i];
      more[8191 - i] = x[i];
      y[i] = fixed[8191 - i] + more[8191 - i];
    }"""
    launch = {"grid": 1, "block": "N", "shared": 32768}
    write_template(cli, code, source="k.cu", parameters={"UNUSED": [1]}, launch=launch)
    result = cli.result("tune", "t.toml")
    assert (result["confirmed"], result["failures"]) == (True, {})


def test_a_template_goes_only_to_devices_of_its_language(cli):
    write_template(cli, **GPU_SCALE | {"language": "hip"}, name="hip.toml")
    assert "the workload is for hip, and no device here" in cli.refusal("tune", "hip.toml")
    assert cli.json("check", "hip.toml")["space"][0]["values"] == [64, 2048]

    cli.emulate("cuda")
    _, address, _ = cli.start_coordinator("tcp://127.0.0.1:*")
    cli.start_worker(address)
    fleet = ("--coordinator", address, "--insecure")
    assert cli.result("tune", write_template(cli), *fleet)["hardware_class"]["backend"] == "cpu"
    complaint = cli.run("tune", "hip.toml", *fleet, "--wait-for-worker=1s", status=1).stderr
    assert "no worker has a hip device" in complaint
    cli.write("m.toml", '[[workload]]\nfile = "hip.toml"\n')
    (row,) = cli.json("sweep", "m.toml", *fleet)["results"]
    assert (row["status"], row["detail"]) == ("skipped", "it is for hip only")
