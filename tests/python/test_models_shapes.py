"""One plan serves a range of shapes."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from common import wait_until
from test_models_common import assert_matches, in_library, mlp, never_eagerly, regions, untuned
from torch import nn
from torch.export import Dim

import tuneyard as tt

pytestmark = pytest.mark.filterwarnings("error:tuneyard")


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(50, 32), nn.Embedding(80, 32)
        self.qkv, self.out, self.norm = nn.Linear(32, 96), nn.Linear(32, 32), nn.LayerNorm(32)

    def forward(self, ids, mask):
        batch, tokens = ids.shape
        x = self.words(ids) + self.places(torch.arange(tokens))
        q, k, v = self.qkv(x).view(batch, tokens, 3, 2, 16).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, mask[:, None, None, :])
        x = self.norm(x + F.gelu(self.out(mixed.transpose(1, 2).flatten(2))))
        return x.mean(1), x[:, -1], x.sum(1) / tokens**0.5


def request(batch, tokens):
    return torch.randint(50, (batch, tokens)), torch.arange(tokens).expand(batch, -1) % 5 != 4


def encoder_shapes():
    sizes = {0: Dim("batch", max=5), 1: Dim("tokens", min=2, max=80)}
    return sizes, sizes


def test_generated_kernels_serve_every_size_and_so_does_their_artifact(tmp_path):
    model = Encoder().eval()
    config = untuned(executors=["generated"], freeze_weights=True)
    compiled = tt.compile(model, request(2, 12), config, dynamic_shapes=encoder_shapes())
    # 2, 16 and 32 are fixed extents of the model too.
    sizes = [(2, 2), (3, 16), (5, 80), (2, 32), (4, 37), (2, 3), (5, 79)]
    for size in sizes:
        assert_matches(compiled, model, *request(*size))
    (report,) = compiled.reports()
    # No kernel has a fraction that follows from a size.
    assert [each["ops"] for each in regions(report, "torch")] == [["aten::div.Tensor"]]
    assert report["sizes"] == [
        {"name": "batch", "min": 2, "max": 5},
        {"name": "tokens", "min": 2, "max": 80},
    ]
    assert {
        "sizes": {"batch": 5, "tokens": 80},
        "calls": 1,
        "hot": False,
        "plan": "range",
    } in report["shapes"]
    assert "tokens is from 2 to 80" in compiled.explain()
    assert all("s1" in trace.text for trace in tt.last_traces(compiled)[2:])

    compiled.save(tmp_path / "artifact")
    loaded = tt.load_compiled(tmp_path / "artifact")
    for size in [*sizes, (1, 7), (1, 80)]:
        assert_matches(loaded, model, *request(*size))
    for each in (compiled, loaded):
        with pytest.raises(tt.InputError, match="'tokens' is 81, but must be from 2 to 80"):
            each(*request(2, 81))
        with pytest.raises(tt.InputError, match="is compiled for other arguments"):
            each(request(2, 9)[0], request(2, 8)[1])


SHAPED = {
    "cat": lambda x: torch.cat([x, x[:1] * 2, x]).relu(),
    "slices": lambda x: (x[1:] - x[:-1], x[::2].exp(), x[-1] * x.shape[0]),
    "square": lambda x: (x @ x.T).tril().softmax(-1) @ x,
    "flat": lambda x: x.T.flatten().cumsum(0).roll(3).tanh(),
    "windows": lambda x: F.max_pool2d(
        F.conv2d(x[None, None], torch.ones(4, 1, 3, 3), padding=1), 2
    ),
    "statistics": lambda x: (x.var(0), x.mean(), F.layer_norm(x.T, x.shape[:1]), x.argmax(0)),
    "padded": lambda x: F.pad(x, (0, 0, 1, 2)).flip(0) + torch.ones(x.shape[0] + 3, 1),
}


@pytest.mark.parametrize("name", SHAPED)
def test_numbers_that_follow_from_a_size_follow_it_in_every_call(name):
    function = SHAPED[name]
    rows = {0: Dim.DYNAMIC(min=5, max=70)}
    config = untuned(executors=["generated"])
    compiled = tt.compile(function, (torch.randn(9, 6),), config, dynamic_shapes=(rows,))
    for count in (5, 6, 8, 36, 37, 38, 69, 70):
        x = torch.randn(count, 6)
        torch.testing.assert_close(compiled(x), function(x), rtol=1e-4, atol=1e-4)
    (report,) = compiled.reports()
    assert report["runs"] == 8
    assert regions(report, "generated")


def test_a_number_that_follows_a_size_only_in_places_is_not_built_in():
    def function(x):
        rows = x.shape[0]
        return (
            (x.relu() / min(rows, 16)).tanh(),
            (x.exp().sum(0) / max(rows, 16)).tanh(),
            F.pad(x.abs(), (0, 0, 0, max(0, 16 - rows)), value=1.0).mean(0),
            (x @ x.T).tril(min(rows // 2, 4)).sum(0),
            torch.arange(min(rows, 32))[:, None] * x[0],
            x.sin() * (rows // 100 + rows % 37),
        )

    rows = {0: Dim.DYNAMIC(min=2, max=140)}
    config = untuned(executors=["generated"])
    compiled = tt.compile(function, (torch.randn(40, 6),), config, dynamic_shapes=(rows,))
    for count in (50, 5, 9, 17, 111, 140):
        x = torch.randn(count, 6)
        torch.testing.assert_close(compiled(x), function(x), rtol=1e-4, atol=1e-4)


def test_temporaries_count_at_the_widest_sizes():
    class Rows(nn.Module):
        def forward(self, x):
            return torch.log_softmax(x.exp(), 1).sum(0)

    x, peaks = torch.randn(8, 64), []
    for most in (64, 1 << 14):
        sizes = ({0: Dim("rows", min=2, max=most)},)
        config = untuned(executors=["generated"])
        compiled = tt.compile(Rows().eval(), (x,), config, dynamic_shapes=sizes)
        assert_matches(compiled, Rows(), x)
        peaks.append(compiled.report()["devices"][0]["peak_bytes"])
    assert peaks[1] - peaks[0] >= 4 * ((1 << 14) - 64)


def test_one_plan_takes_other_sizes_from_several_threads_at_once():
    model = mlp()
    sizes = ({0: Dim("rows", min=2, max=700)},)
    compiled = tt.compile(model, (torch.randn(9, 8),), untuned(), dynamic_shapes=sizes)

    @torch.no_grad()
    def serve(first):
        # More sizes than a plan keeps, so some are dropped while others run.
        for rows in range(first, 700, 2):
            x = torch.randn(rows, 8)
            torch.testing.assert_close(compiled(x), model(x))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(serve, (2, 3, 2, 3)))
    assert [each["runs"] for each in compiled.reports()] == [2 * 698]


def test_the_start_of_a_longer_row_may_vary():
    model, whole = mlp(), torch.randn(1, 50, 8)
    compiled = tt.compile(
        model, (whole[:, :9],), in_library(), dynamic_shapes=({1: Dim("n", max=50)},)
    )
    for length in (2, 20, 50):
        assert_matches(compiled, model, whole[:, :length])
    assert len(compiled.reports()) == 1


def test_jit_compiles_for_each_shape_if_a_symbolic_size_changes_the_result():
    def function(x):
        return x * (2 if isinstance(x.shape[0], int) else 3)

    jitted = tt.jit(function, config=in_library())
    assert_matches(jitted, function, torch.randn(3))
    with pytest.warns(UserWarning, match="compiles for each shape"):
        assert_matches(jitted, function, torch.randn(4))
    assert_matches(jitted, function, torch.randn(5))


def test_a_branch_on_a_size_is_compiled_again_and_never_answered_wrongly():
    def function(x):
        return x + 1 if x.shape[0] % 3 == 0 else x * 2 if x.shape[0] < 10 else -x

    compiled = tt.compile(
        function, (torch.randn(7),), in_library(), dynamic_shapes=({0: Dim("n", max=20)},)
    )
    for count in range(1, 21):
        assert_matches(compiled, function, torch.randn(count))
    assert len(compiled.reports()) == 4


def test_jit_lets_a_size_vary_once_it_has_differed():
    model = mlp()
    jitted = tt.jit(model, config=in_library())
    for rows in (4, *range(2, 40), 3000):
        assert_matches(jitted, model, torch.randn(rows, 8))
    fixed, ranged, wider = jitted.reports()
    assert "sizes" not in fixed
    assert (ranged["sizes"][0]["max"], wider["sizes"][0]["max"]) == (2048, 16384)


@torch.no_grad()
def test_torch_compile_has_one_plan_for_its_dynamic_shapes():
    model = Encoder().eval()
    torch.compiler.reset()
    compiled = torch.compile(
        model, backend="tuneyard", dynamic=True, options={"optimization_level": 0}
    )
    for size in [(3, 9), (2, 40), (4, 4), (7, 80)]:
        inputs = request(*size)
        torch.testing.assert_close(compiled(*inputs), model(*inputs))
    assert tt.last_report()["runs"] == 4


def test_gradients_are_those_of_each_calls_size():
    model = mlp()
    compiled = tt.compile(
        model, (torch.randn(4, 8),), in_library(), dynamic_shapes=({0: Dim("rows")},)
    )
    for rows in (3, 11):
        x = torch.randn(rows, 8, requires_grad=True)
        with never_eagerly():
            ours, theirs = (torch.autograd.grad(f(x).square().sum(), x) for f in (compiled, model))
        torch.testing.assert_close(ours, theirs)


def test_the_tuner_cuts_the_range_and_hot_shapes_get_plans_of_their_own():
    model = mlp(64)
    shapes = ({0: Dim("rows", min=2, max=64)},)
    config = tt.CompileConfig(time_budget=3, freeze_weights=True)
    compiled = tt.compile(model, (torch.randn(9, 64),), config, dynamic_shapes=shapes)
    ranges = compiled.report()["ranges"]
    assert ranges[0]["from"] == 0
    for below, above in zip(ranges, ranges[1:], strict=False):
        assert below["planned_at"]["rows"] < above["from"] <= above["planned_at"]["rows"]
    for each in ranges:
        assert each["source"] == "measured"
        assert_matches(compiled, model, torch.randn(max(each["from"], 2), 64))
        (shown,) = (x for x in compiled.report()["ranges"] if x["shown"])
        assert shown["from"] == each["from"]

    config.on_cache_miss = "background"
    compiled = tt.compile(model, (torch.randn(8, 64),), config, dynamic_shapes=shapes)
    assert compiled.report()["origin"] == "cached"
    x = torch.randn(13, 64)
    for rows in range(100):
        compiled(x if rows % 2 else torch.randn(2 + rows // 2, 64))
    wait_until(lambda: compiled.report()["shapes"][0]["plan"] == "own")
    assert_matches(compiled, model, x)
    assert [each["sizes"] for each in compiled.report()["shapes"] if each["hot"]] == [{"rows": 13}]
    assert not any(each["shown"] for each in compiled.report()["ranges"])
    with torch.no_grad():
        model[0].weight.mul_(2)
    for rows in (13, 2, 64):
        assert_matches(compiled, model, torch.randn(rows, 64))


UPDATES = {
    "index_copy": lambda cache, at, new: cache.index_copy_(1, at, new),
    "index_put": lambda cache, at, new: cache.__setitem__((slice(None), at), new),
    "slice": lambda cache, _, new: cache[:, -4::2].copy_(new),
    "select": lambda cache, _, new: cache[:, -2].add_(new.sum(1)),
}


@pytest.mark.parametrize("name", UPDATES)
def test_a_part_of_an_input_is_updated_in_place(name):
    def step(cache, at, new):
        before = cache.sum(1)
        UPDATES[name](cache, at, new * 2)
        return before, cache.square().sum(1)

    def inputs(length, is_turned=False):
        cache = torch.randn(3, length, 4)
        return (
            cache.mT.contiguous().mT if is_turned else cache,
            torch.tensor([4, 1]),
            torch.randn(3, 2, 4),
        )

    shapes = ({1: Dim("length", min=8, max=64)}, None, None)
    compiled = tt.compile(step, inputs(10), in_library(), dynamic_shapes=shapes)
    for given in (inputs(8), inputs(33), inputs(9, is_turned=True)):
        twin = [each.clone() for each in given]
        torch.testing.assert_close(compiled(*given), step(*twin))
        torch.testing.assert_close(given[0], twin[0])
