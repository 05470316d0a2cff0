"""transformers' `generate` on a compiled model."""

import gc
import sys
import weakref

import pytest
import torch
from test_models_common import IN_LIBRARY, in_library, regions, untuned
from torchao.quantization import Int8WeightOnlyConfig, quantize_
from transformers import DynamicCache, DynamicLayer, LlamaConfig, LlamaForCausalLM

import tuneyard as tt
from tuneyard.models import _by_dynamo

pytestmark = pytest.mark.filterwarnings("error:tuneyard")


@pytest.fixture
def model():
    torch.compiler.reset()
    sizes = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1}
    config = LlamaConfig(
        **sizes,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.5,
        eos_token_id=None,
    )
    return LlamaForCausalLM(config).eval()


def assert_generates_alike(compiled, model, prompt, count, **options):
    options |= {"max_new_tokens": count, "do_sample": False}
    ours, theirs = (
        each.generate(prompt, output_logits=True, return_dict_in_generate=True, **options)
        for each in (compiled, model)
    )
    assert ours.sequences.tolist() == theirs.sequences.tolist()
    torch.testing.assert_close(ours.logits, theirs.logits, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_it_gives_eagers_tokens_and_compiles_for_no_later_length(model, cache):
    compiled = tt.jit(model, config=untuned())
    assert_generates_alike(
        compiled, model, torch.randint(64, (1, 5)), 4, cache_implementation=cache
    )
    before = tt.last_report()["runs"]
    with torch.compiler.set_stance("fail_on_recompile"):
        # It outgrows the room that a growing cache has at first.
        assert_generates_alike(
            compiled, model, torch.randint(64, (1, 9)), 70, cache_implementation=cache
        )
    assert tt.last_report()["runs"] == before + 69
    assert not any("aten::clone" in each["ops"] for each in regions(tt.last_report()))


def test_it_follows_changes_to_int8_weights(model):
    quantize_(model, Int8WeightOnlyConfig())
    compiled, prompt = (
        tt.jit(model, config=in_library(freeze_weights=True)),
        torch.randint(64, (1, 5)),
    )
    assert_generates_alike(compiled, model, prompt, 3)
    model.lm_head.weight.qdata.neg_()
    assert_generates_alike(compiled, model, prompt, 3)
    model.lm_head.weight.scale = model.lm_head.weight.scale.flip(0)
    assert_generates_alike(compiled, model, prompt, 3)


@torch.no_grad()
def test_a_growing_cache_stays_where_it_is_unless_something_else_could_see_that(model):
    compiled = torch.compile(model, backend="tuneyard", dynamic=True, options=IN_LIBRARY)
    ours, theirs = DynamicCache(config=model.config), DynamicCache(config=model.config)

    def step(ids):
        logits = [f(ids, cache=x).logits for f, x in ((compiled, ours), (model, theirs))]
        torch.testing.assert_close(*logits, rtol=1e-4, atol=1e-4)
        torch.testing.assert_close(ours.layers[0].keys, theirs.layers[0].keys, rtol=1e-4, atol=1e-4)
        return ours.layers[0].keys.data_ptr()

    for length in (5, 1, 1):
        address = step(torch.randint(64, (1, length)))
    assert {step(torch.randint(64, (1, 1))) for _ in range(6)} == {address}
    kept = ours.layers[0].keys
    copy = kept.clone()
    for cache in (ours, theirs):
        cache.crop(-3)
    assert step(torch.randint(64, (1, 1))) != address
    assert torch.equal(kept, copy)


@torch.no_grad()
def test_a_cache_that_is_written_or_viewed_is_copied_and_frozen_weights_are_refreshed():
    class Odd(torch.nn.Linear):
        def forward(self, x, cache):
            old = cache.keys
            cache.keys = torch.cat([old, x + self.bias.exp()], 1).mul_(0.5)
            cache.values = torch.cat([cache.values, x], 1)
            return old, cache.keys.sum(), cache.values.view(-1, 4).sum(0)

    torch.compiler.reset()
    model, caches = Odd(4, 4).eval(), [DynamicLayer(), DynamicLayer()]
    compiled = tt.jit(model, config=in_library(freeze_weights=True))
    for cache in caches:
        cache.keys, cache.values = torch.ones(2, 3, 4), torch.ones(2, 3, 4)
    for _ in range(4):
        x = torch.randn(2, 1, 4)
        torch.testing.assert_close(compiled(x, caches[0]), model(x, caches[1]))
        model.bias.data.add_(1)
        compiled.refresh_weights()


@torch.no_grad()
def test_compile_takes_a_decoder_that_returns_its_cache(model):
    ids = torch.randint(64, (1, 6))
    compiled = tt.compile(model, (ids[:, :5],), in_library())
    cache = compiled(ids[:, :5]).past_key_values
    logits = model(ids[:, 5:], cache=cache).logits
    torch.testing.assert_close(logits, model(ids).logits[:, 5:], rtol=1e-4, atol=1e-4)


class Stepper(torch.nn.Module):
    """Quick to compile, and with each kind of state that TorchDynamo guards."""

    def __init__(self):
        super().__init__()
        self.inner, self.gain, self.seen = torch.nn.Linear(4, 4), 2, torch.zeros(2)

    def forward(self, x, cache):
        cache.keys = torch.cat([cache.keys, self.inner(x.to(self.inner.weight.dtype)).float()], 1)
        bonus = (cache.keys.shape[1] > 20) + 4 * self.inner.bias.requires_grad
        return cache.keys.sum(1) * self.gain + len(self.seen) + bonus


CHANGES = {
    "attribute": lambda model: setattr(model, "gain", 3),
    "hook": lambda model: model.inner.register_forward_hook(lambda _module, _x, y: -y),
    "module": lambda model: setattr(model, "inner", torch.nn.Linear(4, 4)),
    "type": lambda model: model.double(),
    "shape": lambda model: model.seen.resize_(3),
    "flag": lambda model: model.requires_grad_(False),
    "length": lambda _model: None,
}


@torch.no_grad()
@pytest.mark.parametrize("change", CHANGES)
def test_tokens_skip_the_guards_on_the_model_only_while_it_is_unchanged(change, monkeypatch):
    model, caches = Stepper().eval(), [DynamicLayer(), DynamicLayer()]
    compiled, walks = tt.jit(model, config=in_library()), []
    for cache in caches:
        cache.keys = torch.ones(2, 13 if change == "length" else 3, 4)
    settings = _by_dynamo._dynamo_settings
    monkeypatch.setattr(_by_dynamo, "_dynamo_settings", lambda: walks.append(1) or settings())

    def steps(count):
        walks.clear()
        for x in torch.randn(count, 2, 1, 4).unbind():
            torch.testing.assert_close(compiled(x.clone(), caches[0]), model(x, caches[1]))
        return len(walks)

    steps(5)
    assert steps(2) == (0 if sys.version_info < (3, 13) else 2)
    CHANGES[change](model)
    assert steps(2) > 0


@torch.no_grad()
def test_a_decoder_that_is_dropped_frees_its_weights():
    model, cache = Stepper().eval(), DynamicLayer()
    compiled, cache.keys = tt.jit(model, config=in_library()), torch.ones(2, 3, 4)
    for _ in range(5):
        compiled(torch.randn(2, 1, 4), cache)
    weight = weakref.ref(model.inner.weight)
    del model, compiled
    # Only the latest plan is kept, for its report.
    tt.jit(torch.sin, config=in_library())(torch.ones(1))
    torch.compile(torch.sin, backend="tuneyard", options=IN_LIBRARY)(torch.ones(1))
    for _ in range(3):
        gc.collect()
    assert weight() is None
