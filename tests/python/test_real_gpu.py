"""What only a real GPU can show."""

import gc
import threading

import pytest
import torch
import torch.nn.functional as F
from common import MATMUL, SUITE, run_python
from test_models_common import in_library, mlp, never_eagerly, regions, untuned
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

import tuneyard as tt
import tuneyard.tc as tc

MIXED = {"overrides": {"0/linear": {"executor": "torch"}, "2/linear": {"executor": "generated"}}}
PLANS = pytest.mark.parametrize(
    "config", [untuned(executors=["generated"]), in_library(), untuned(**MIXED)]
)
LONG_WAIT = 10**9  # cycles


def test_a_call_keeps_its_place_on_the_current_stream():
    a = torch.zeros(256, 256, device="cuda")
    matmul = tc.compile(MATMUL, "matmul", "best", a, a)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        c = matmul(a.fill_(1), a)
        assert c.eq(256).all()


@pytest.mark.parametrize("options", ["best", "naive"])
def test_a_graph_replays_a_call_after_its_executor_has_gone(options):
    x = torch.randn(64, 301, device="cuda")[:, 1:]
    softmax = tc.compile(SUITE, "softmax", options, x)
    softmax(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = softmax(x)
    del softmax
    gc.collect()
    x.normal_()
    graph.replay()
    torch.testing.assert_close(y, x.softmax(1))


def test_the_current_device_stays_and_host_tensors_are_refused():
    a = torch.ones(8, 8, device=torch.device("cuda", torch.cuda.device_count() - 1))
    matmul = tc.compile(MATMUL, "matmul", "best", a, a)
    assert matmul(a, a).device == a.device
    assert torch.cuda.current_device() == 0
    with pytest.raises(tc.InputError, match="'B' is on cpu"):
        matmul(a, a.cpu().pin_memory())


def compiled_mlp(config):
    model, x = mlp().cuda().requires_grad_(False), torch.randn(32, 8, device="cuda")
    compiled = tt.compile(model, (x,), config)
    compiled(x)
    return model, compiled, x


@PLANS
def test_a_model_is_queued_on_the_current_stream_and_waits_for_nothing(config):
    model, compiled, x = compiled_mlp(config)
    with torch.cuda.stream(side := torch.cuda.Stream()):
        compiled(x.normal_())
        torch.cuda.synchronize()
        torch.cuda._sleep(LONG_WAIT)
        y = compiled(x.normal_())
        assert not side.query()
        torch.testing.assert_close(y, model(x))


@PLANS
def test_a_model_is_captured_and_replayed_on_new_data_and_new_weights(config):
    model, compiled, x = compiled_mlp(config)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = compiled(x)
    x.normal_()
    graph.replay()
    torch.testing.assert_close(y, model(x))
    model.load_state_dict(mlp().state_dict())
    graph.replay()
    torch.testing.assert_close(y, model(x))


@PLANS
@pytest.mark.parametrize("is_recorded", [False, True])
def test_no_other_call_overwrites_a_result_that_a_side_stream_still_reads(config, is_recorded):
    model, compiled, x = compiled_mlp(config)
    side, other = torch.cuda.Stream(), torch.randn_like(x)
    with torch.cuda.stream(torch.cuda.current_stream() if is_recorded else side):
        y = compiled(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(LONG_WAIT)
        kept = y.clone()
    if is_recorded:
        y.record_stream(side)
    del y
    thread = threading.Thread(target=lambda: [compiled(other) for _ in range(8)])
    thread.start()
    thread.join()
    torch.cuda.synchronize()
    torch.testing.assert_close(kept, model(x))


@PLANS
def test_a_call_takes_its_memory_from_pytorch_and_gives_it_back(config):
    _, compiled, x = compiled_mlp(config)
    before = torch.cuda.memory_allocated()
    y = compiled(x)
    assert torch.cuda.memory_allocated() >= before + y.nbytes
    del y
    assert torch.cuda.memory_allocated() == before


def test_many_short_operators_are_replayed_as_a_graph_from_any_stream():
    layers = [each for _ in range(12) for each in (nn.Linear(64, 64), nn.LayerNorm(64))]
    model = nn.Sequential(*layers).eval().cuda().requires_grad_(False)
    inputs = torch.randn(6, 16, 64, device="cuda")
    compiled = tt.compile(model, (inputs[0],), tt.CompileConfig(time_budget=3, executors=["torch"]))
    assert compiled.report()["replayed"], compiled.explain()
    torch.cuda.synchronize()
    results = []
    for x in inputs:
        with torch.cuda.stream(torch.cuda.Stream()):
            results.append(compiled(x))
    torch.cuda.synchronize()
    torch.testing.assert_close(torch.stack(results), model(inputs), atol=1e-4, rtol=1e-4)


def test_cudnns_tf32_passes_a_workers_check():
    assert torch.backends.cudnn.allow_tf32
    model = nn.Sequential(nn.Conv2d(64, 64, 3), nn.ReLU(), nn.Conv2d(64, 64, 3)).eval().cuda()
    x = torch.randn(16, 64, 32, 32, device="cuda")
    report = tt.compile(model, (x,), tt.CompileConfig(time_budget=2, executors=["torch"])).report()
    assert report["source"] == "measured"
    assert {step["source"] for step in regions(report)} == {"measured"}


def test_a_worker_can_run_cudnns_attention():
    def attend(q):
        return torch.ops.aten._scaled_dot_product_cudnn_attention(q, q, q, None, False)[0]

    q = torch.randn(2, 8, 256, 64, device="cuda", dtype=torch.float16)
    compiled = tt.compile(attend, (q,), tt.CompileConfig(time_budget=2))
    assert compiled.report()["source"] == "measured"
    torch.testing.assert_close(compiled(q), attend(q))


def test_an_embedding_with_a_bad_index_ends_in_an_error_of_the_device():
    script = """
        import tuneyard as tt
        ids = torch.tensor([1, 2], device="cuda")
        config = tt.CompileConfig(optimization_level=0, executors=["generated"])
        compiled = tt.compile(torch.nn.Embedding(3, 4).eval().cuda(), (ids,), config)
        try:
            compiled(ids + 1).cpu()
        except RuntimeError as error:
            print(error, flush=True)
        os._exit(0)
    """
    assert " error" in run_python(script)


def test_images_keep_their_channels_last():
    model = nn.Sequential(nn.Conv2d(16, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3)).eval().half()
    x = torch.randn(4, 16, 12, 12, dtype=torch.float16)
    model, x = (each.to("cuda", memory_format=torch.channels_last) for each in (model, x))
    with torch.no_grad():
        y, wanted = tt.compile(model, (x,), untuned(executors=["generated"]))(x), model(x)
    torch.testing.assert_close(y, wanted, atol=2e-3, rtol=2e-3, check_stride=True)


def gradients_of(f, model, x):
    torch.manual_seed(1)
    model.zero_grad()
    f(x).square().sum().backward()
    return [each.grad for each in model.parameters()]


class Attention(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.project, self.dropout = nn.Linear(64, 3 * 64), dropout

    def forward(self, x):
        return F.scaled_dot_product_attention(*self.project(x).chunk(3, -1), dropout_p=self.dropout)


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("dropout", [0, 0.25])
@pytest.mark.parametrize("kernel", ["EFFICIENT", "FLASH", "CUDNN"])
def test_each_fused_attention_trains(kernel, dropout, level):
    model, x = Attention(dropout).cuda().half(), torch.randn(2, 4, 72, 64, device="cuda").half()
    f = tt.jit(model, config=tt.CompileConfig(optimization_level=level))
    is_planned = kernel != "EFFICIENT" or dropout == 0
    with sdpa_kernel(getattr(SDPBackend, f"{kernel}_ATTENTION")):
        with never_eagerly() if is_planned else pytest.warns(match="memory-efficient attention"):
            ours = gradients_of(f, model, x)
        torch.testing.assert_close(ours, gradients_of(model, model, x), atol=0.05, rtol=0.01)
    assert [each["runs"] > 0 for each in f.reports()] == [True, True] * is_planned


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_masked_attention_of_odd_length_trains_where_a_gradient_cancels(dtype):
    class Masked(nn.Module):
        def __init__(self):
            super().__init__()
            self.key, self.mask = nn.Linear(64, 64), nn.Buffer(torch.randn(77, 77))

        def forward(self, x):
            return F.scaled_dot_product_attention(x, self.key(x), x, self.mask)

    model, x = Masked().to("cuda", dtype), torch.randn(2, 4, 77, 64, device="cuda", dtype=dtype)
    f = tt.jit(model, config=untuned(executors=["generated"]))
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION), never_eagerly():
        ours, theirs = (gradients_of(each, model, x)[0] for each in (f, model))
    assert (ours - theirs).norm() < (1e-5 if dtype == torch.float32 else 2e-2) * theirs.norm()
    assert [each["runs"] > 0 for each in f.reports()] == [True, True]


def test_a_difference_is_traced_through_an_operator_that_no_cpu_has():
    def attend(q):
        return torch.ops.aten._scaled_dot_product_flash_attention(q, q, q)[0].float().exp().sum(-1)

    q = torch.randn(2, 8, 256, 64, device="cuda", dtype=torch.float16)
    with pytest.raises(tt.NumericsError, match=r"region 1 .*sum"):
        tt.compile(attend, (q,), untuned(executors=["generated"], rtol=1e-12, atol=1e-12))


@pytest.mark.parametrize("allows_tf32", [False, True])
def test_a_tuned_function_convolves_as_precisely_as_its_caller(allows_tf32):
    def exactly(x, filters):
        return F.conv2d(x.double(), filters.double()).float()

    @tt.autotune({"rows": [4, 16]}, reference=exactly)
    def convolve(x, filters, rows):
        return torch.cat([F.conv2d(part, filters) for part in x.split(rows)])

    x, filters = torch.randn(16, 64, 32, 32, device="cuda"), torch.randn(64, 64, 3, 3).cuda()
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=allows_tf32):
        convolve(x, filters)
    assert (convolve.winner.origin, convolve.winner.faults) == ("tuned", ())


@pytest.mark.parametrize("freezes", [False, True])
def test_weights_beyond_the_budget_are_streamed_to_the_gpu(freezes):
    model = nn.Sequential(*(nn.Linear(1024, 1024) for _ in range(8))).eval().requires_grad_(False)
    inputs = torch.randn(4, 16, 1024)
    config = untuned(vram_budget_bytes=16 << 20, allow_cpu=False, freeze_weights=freezes)
    compiled = tt.compile(model, (inputs[0],), config)
    assert compiled.report()["devices"][1]["streamed_bytes"] >= 16 << 20
    torch.testing.assert_close(torch.stack([compiled(x) for x in inputs]), model(inputs))
