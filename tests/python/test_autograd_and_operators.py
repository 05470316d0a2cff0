import copy
import io

import pytest
import torch
from common import GATHER, LAYER, MATMUL, SUITE
from torch.fx.experimental.proxy_tensor import make_fx

import tuneyard.tc as tc

SCALE = """
def scale(double s, int step, double(N) X) -> (Y) { Y(i) = s * X(step * i) }
def scale_grad(double s, int step, double(N) X, double(M) dY) -> (dX) {
  dX(j) +=! j == step * i ? s * dY(i) : 0.0 where j in 0:N
}
"""
layer_op = tc.custom_op("tuneyard_tests::layer", LAYER, "layer", backward="layer_grad")
scale_op = tc.custom_op("tuneyard_tests::scale", SCALE, "scale", "naive", backward="scale_grad")
LOSS = """
def loss(double s, double(N) X) -> (L) { L +=! s * X(i) }
def loss_grad(double s, double(N) X, double dL) -> (dS, dX) {
  dS +=! dL * X(i)
  dX(i) = dL * s where i in 0:N
}
"""
loss_op = tc.custom_op("tuneyard_tests::loss", LOSS, "loss", backward="loss_grad")
tc.custom_op("tuneyard_tests::moments", SUITE, "moments")


@pytest.fixture
def leaves(device):
    shapes = (4, 3), (5, 3), (5,)
    return [
        torch.randn(each, dtype=torch.double, device=device, requires_grad=True) for each in shapes
    ]


def make_layer():
    defs = tc.define(LAYER, tc.make_naive_options_factory())
    return tc.make_autograd(defs.layer, defs.layer_grad)


class Model(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer
        self.hidden = torch.nn.Linear(2, 16, dtype=torch.double)
        self.last = torch.nn.Linear(16, 1, dtype=torch.double)

    def forward(self, x):
        return self.last(self.layer(x.sin(), self.hidden.weight, self.hidden.bias))


def test_a_layer_passes_gradcheck(leaves):
    assert torch.autograd.gradcheck(make_layer(), leaves)


def test_a_layer_trains_a_model_as_pytorchs_own_does(device):
    x = torch.randn(64, 2, dtype=torch.double, device=device)
    y = x.sin().prod(1, keepdim=True)
    ours = Model(make_layer()).to(device)
    theirs = copy.deepcopy(ours)
    theirs.layer = lambda *inputs: torch.nn.functional.linear(*inputs).tanh()
    first = (ours(x) - y).square().mean()
    for model in (ours, theirs):
        optimiser = torch.optim.Adam(model.parameters(), lr=0.03)
        for _ in range(150):
            optimiser.zero_grad()
            (model(x) - y).square().mean().backward()
            optimiser.step()
    assert (ours(x) - y).square().mean() < first / 50
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-5, rtol=1e-5)


def test_numbers_and_integer_tensors_need_no_gradient(leaves, device):
    defs = tc.define(SCALE + GATHER)
    scale = tc.make_autograd(defs.scale, defs.scale_grad)
    assert torch.autograd.gradcheck(lambda x: scale(1.5, 2, x), leaves[2])

    table, ids = (
        torch.ones(3, device=device, requires_grad=True),
        torch.tensor([2, 2, 0], device=device),
    )
    gather = tc.make_autograd(
        defs.gather, lambda t, i, grad: torch.zeros_like(t).index_add(0, i, grad)
    )
    gather(table, ids).sum().backward()
    assert table.grad.tolist() == [1, 0, 2]
    with pytest.raises(tc.InputError, match="3 gradients for 1"):
        tc.make_autograd(defs.gather, lambda *all_three: all_three)(table, ids).sum().backward()


def test_a_bare_kernel_has_gradients_however_it_is_called(device):
    defs = tc.define(SCALE)
    x = torch.randn(2, dtype=torch.double, device=device, requires_grad=True)
    layer = tc.make_autograd(defs.scale, defs.scale_grad)
    (slope,) = torch.autograd.grad(layer(1.5, 2, x).sum(), x, create_graph=True)
    given = x.new_empty(1)
    defs.scale(1.5, 2, x, outputs=given)
    for result in (defs.scale(1.5, 2, x), defs.scale(1.5, 2, x, unchecked=True), given):
        assert torch.autograd.grad(result.sum(), x)[0].tolist() == [1.5, 0]
    assert torch.autograd.grad((slope * x).sum(), x)[0].tolist() == [1.5, 0]
    with torch.no_grad():
        assert not defs.scale(1.5, 2, x).requires_grad


def test_a_factory_is_asked_once_for_each_kind_of_inputs(device):
    asked = []

    def factory(source, entry, *inputs):
        asked.append((entry, len(inputs[0])))
        return tc.MappingOptions("naive")

    defs = tc.define(MATMUL + MATMUL.replace("matmul", "tc"), factory)
    b = torch.randn(4, 5, device=device)
    for rows in (2, 3, 2):
        a, c = torch.randn(rows, 4, device=device), torch.empty(rows, 5, device=device)
        defs.matmul(a, b, outputs=(c,))
        torch.testing.assert_close((c, defs.tc(a, b)), (a @ b, a @ b))
    assert asked == [("matmul", 2), ("tc", 2), ("matmul", 3), ("tc", 3)]
    with pytest.raises(AttributeError, match="no def called 'other'"):
        defs.other(b)


def test_operators_pass_pytorchs_own_checks(leaves):
    for operator, inputs in [
        (torch.ops.tuneyard_tests.layer, leaves),
        (torch.ops.tuneyard_tests.scale, (torch.tensor(1.5).double(), 2, leaves[2])),
        (torch.ops.tuneyard_tests.moments, (leaves[0].detach().float().t(),)),
    ]:
        assert set(torch.library.opcheck(operator, tuple(inputs)).values()) == {"SUCCESS"}
    assert torch.autograd.gradcheck(torch.ops.tuneyard_tests.layer, leaves)


def test_an_operator_works_inside_torch_compile(device):
    model = Model(layer_op).to(device)
    compiled = torch.compile(model, fullgraph=True)
    for batch in (8, 5):
        x = torch.randn(batch, 2, dtype=torch.double, device=device)
        ours, theirs = (
            torch.autograd.grad(f(x).square().sum(), list(model.parameters()))
            for f in (compiled, model)
        )
        torch.testing.assert_close(ours, theirs)


def test_an_operator_is_exported_and_saved(device):
    model = Model(layer_op).to(device)
    x = torch.randn(8, 2, dtype=torch.double, device=device)
    file = io.BytesIO()
    torch.export.save(torch.export.export(model, (x,)), file)
    loaded = torch.export.load(file)
    assert torch.ops.tuneyard_tests.layer.default in [node.target for node in loaded.graph.nodes]
    torch.testing.assert_close(loaded.module()(-x), model(-x))


def test_an_operators_scalars_are_numbers_or_have_gradients(leaves):
    s, x = torch.tensor(2.0, dtype=torch.double, requires_grad=True), leaves[2]
    compiled = torch.compile(
        lambda s, x: loss_op(s, scale_op(0.5, 1, x)), fullgraph=True, backend="aot_eager"
    )
    gradients = torch.autograd.grad(compiled(s, x), (s, x))
    torch.testing.assert_close(gradients, (x.sum().cpu() / 2, torch.ones_like(x)))


def test_a_tracer_takes_an_operator_and_is_refused_an_executor(leaves):
    x = leaves[2].detach()
    torch.testing.assert_close(make_fx(lambda x: loss_op(2.0, x))(x)(3 * x), 6 * x.sum())
    loss = tc.compile(LOSS, "loss", "naive", 2.0, x)
    with pytest.raises(tc.InputError, match="custom_op"):
        make_fx(lambda x: loss(2.0, x))(x)
