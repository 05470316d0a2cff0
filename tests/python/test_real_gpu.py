"""What only a real GPU can show."""

import gc

import pytest
import torch
from common import MATMUL, SUITE

import tuneyard.tc as tc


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
