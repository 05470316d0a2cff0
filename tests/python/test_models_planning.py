"""Policies, overrides, budgets, and what a miss in the cache does."""

import pytest
import torch
from common import MATMUL, wait_until
from test_models_common import assert_matches, in_library, mlp, regions, untuned

import tuneyard as tt


def planned(config):
    model, x = mlp(), torch.randn(2, 8)
    compiled = tt.compile(model, (x,), config)
    assert_matches(compiled, model, x)
    return compiled.report()


def groups(report, kind):
    return [step["operators"] for step in regions(report, kind)]


def test_policies():
    assert planned(untuned(policy="library_only"))["lowered"] == 0
    assert planned(in_library())["lowered"] == 0
    apart = planned(untuned(policy="no_fusion", executors=["generated"]))
    assert groups(apart, "generated") == [["0/linear"], ["1/relu"], ["2/linear"]]
    fused = planned(untuned(policy="fuse_all"))
    assert fused["lowered"] == 3
    assert len(regions(fused)) < 3


def test_overrides():
    report = planned(untuned(policy="fuse_all", overrides={"2/linear": {"executor": "torch"}}))
    assert groups(report, "generated") == [["0/linear", "1/relu"]]
    assert groups(report, "torch") == [["2/linear"]]
    overrides = {"0/linear": {"fusion_break": True, "device": "cpu"}}
    first = regions(planned(untuned(executors=["generated"], overrides=overrides)))[0]
    assert (first["operators"], first["device"]) == (["0/linear"], "cpu")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": "fastest"}, "fastest"),
        ({"objective": "speed"}, "speed"),
        ({"executors": ["triton"]}, "triton"),
        ({"overrides": {"9/linear": {"executor": "torch"}}}, "9/linear"),
        ({"overrides": {"0/linear": {"executer": "torch"}}}, "executer"),
        ({"overrides": {"0/linear": {"device": "cuda:63"}}}, "cuda:63"),
        ({"overrides": {"0/linear": {"options": {"no_such_knob": 1}}}}, "no_such_knob"),
        ({"allow_cpu": False, "allow_gpu": False}, "allow_"),
        ({"objective": "weighted", "objective_weights": {"latency": -1}}, "weight"),
        ({"optimization_level": 6}, "optimization_level"),
        ({"on_cache_miss": "retry"}, "retry"),
        ({"time_budget": float("nan")}, "config"),
    ],
)
def test_a_wrong_config_is_refused(options, message):
    with pytest.raises(tt.InputError, match=message):
        planned(tt.CompileConfig(**{"optimization_level": 0} | options))


def test_an_unknown_option_of_torch_compile_is_refused():
    torch.compiler.reset()
    with pytest.raises(Exception, match="there is no option 'level'"):
        torch.compile(mlp(), backend="tuneyard", options={"level": 0})(torch.ones(2, 8))


def test_a_budget_just_above_and_just_below_the_need():
    def peak(report):
        return next(each["peak_bytes"] for each in report["devices"] if each["name"] == "cpu")

    need = peak(planned(in_library(allow_gpu=False, objective="memory")))
    assert peak(planned(in_library(allow_gpu=False, ram_budget_bytes=need))) <= need
    with pytest.raises(tt.Error, match="budget"):
        planned(in_library(allow_gpu=False, ram_budget_bytes=need - 1))


def test_what_a_miss_does(monkeypatch):
    model, x = mlp(), torch.randn(2, 8)
    with pytest.raises(tt.CacheMiss):
        tt.compile(model, (x,), tt.CompileConfig(on_cache_miss="error"))
    with monkeypatch.context() as patch:
        patch.setenv("TUNEYARD_ON_CACHE_MISS", "error")
        with pytest.raises(tt.CacheMiss):
            tt.jit(model)(x)
    report = planned(tt.CompileConfig(on_cache_miss="default"))
    assert (report["origin"], report["trials"]) == ("default", 0)

    compiled = tt.compile(model, (x,), tt.CompileConfig(on_cache_miss="background", time_budget=2))
    assert_matches(compiled, model, x)
    wait_until(lambda: compiled.report()["origin"] == "cached")
    assert_matches(compiled, model, x)
    assert planned(tt.CompileConfig(on_cache_miss="error"))["origin"] == "cached"


def test_jit_searches_only_for_its_first_signature():
    model = mlp()
    jitted = tt.jit(model, config=tt.CompileConfig(time_budget=2))
    for size in (2, 3):
        assert_matches(jitted, model, torch.randn(size, 8))
    first, second = jitted.reports()
    assert (first["origin"], second["origin"], second["trials"]) == ("tuned", "adapted", 0)


def test_query_takes_a_kernel_too():
    inputs = (torch.ones(2, 3), torch.ones(3, 4))
    answer = tt.query(MATMUL, inputs)
    assert not answer.found
    assert answer.miss
    with pytest.raises(tt.InputError, match="its inputs' device"):
        tt.query(MATMUL, inputs, tt.CompileConfig(target="cuda"))
