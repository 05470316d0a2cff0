"""Derived gradients, against finite differences and against PyTorch's."""

import runpy
from pathlib import Path

import pytest
import torch

import tuneyard.tc as tc

SUITE = Path(__file__).resolve().parents[2] / "examples/suite"


def leaf(*shape, dtype=torch.double):
    return torch.randn(shape, dtype=dtype).requires_grad_()


def kernel(parameters, body, outputs="Y"):
    return tc.define(f"def f({parameters}) -> ({outputs}) {{ {body} }}").f


def assert_same_gradients(ours, theirs, inputs, **tolerances):
    results = [each(*inputs) for each in (ours, theirs)]
    results = [each if isinstance(each, tuple) else (each,) for each in results]
    seeds = [torch.randn_like(each) for each in results[1]]
    leaves = [each for each in inputs if getattr(each, "requires_grad", False)]
    found = [torch.autograd.grad(each, leaves, seeds) for each in results]
    torch.testing.assert_close(*found, **tolerances)


SUBSCRIPTS = {
    "a strided, dilated window": "Y(h) +=! X(2*h + 3*k) * W(k)",
    "a padded window": "Y(h) +=! h+k >= 1 && h+k <= N ? X(h+k-1) * W(k) : 0 where h in 0:N",
    "backwards": "Y(i) = X(8 - 2*i) * W(1)",
    "a quotient and a remainder": "Y(i) = X(i/2) * W((i-4) % 3) where i in 0:17",
    "an index twice": "T(i,j) = X(i) * X(j+1) * W(0)  Y(i) = T(i,i) + T(i/2,i%2) where i in 0:5",
    "an index that nothing reads": "Y(i) +=! X(i) * W(2) where k in 0:4",
    "a part of a tensor, and a fold": "Y(i) = X(i)  Y(i) += W(k) * Y(i) where i in 2:5",
    "clamped, from a temporary": "T(i) = X(i) * W(0)  Y(i) = T(min(i*i, N-1)) where i in 0:5",
    "to no axes": "Y() +=! X(i) * W(k)",
}


@pytest.mark.parametrize("name", SUBSCRIPTS)
def test_every_kind_of_subscript_has_its_gradient(name):
    f = kernel("double(N) X, double(K) W", SUBSCRIPTS[name])
    assert torch.autograd.gradcheck(f, (leaf(11), leaf(3)), check_batched_grad=False)


def test_every_function_has_its_slope():
    calls = "acos asin asinh atan atanh cbrt ceil cos cosh cospi cyl_bessel_i0 cyl_bessel_i1 erf "
    calls += "erfc erfcinv erfcx erfinv exp exp10 exp2 expm1 fabs floor j0 j1 log log10 log1p log2 "
    calls += "logb normcdf normcdfinv rcbrt round rsqrt sin sinh sinpi sqrt tan tanh trunc y0 y1"
    pairs = "atan2 copysign fdim fdivide fmax fmin fmod hypot pow remainder rhypot min max"
    terms = [f"{name}(a)" for name in calls.split()] + [f"{x}(a, b)" for x in pairs.split()]
    terms += [
        "acosh(1 + a)",
        "fma(a, b, a)",
        "norm3d(a, b, 1)",
        "rnorm3d(b, 1, a)",
        "a % b",
        "a / b",
    ]
    terms += ["norm4d(1, a, 2, b)", "rnorm4d(a, 1, b, 2)", "a < b ? -a : a - b"]
    # Each has elements of its own, so that no two errors can cancel.
    cases = "".join(f"k == {k} ? ({term}) : " for k, term in enumerate(terms))
    f = kernel("double(K,N) A, double(K,N) B", f"Y(k,i) = {cases} 0 where a = A(k,i), b = B(k,i)")
    a, b = (torch.tensor(x).double().repeat(len(terms), 1) for x in ([0.3, 0.8], [0.7, 0.35]))
    found = torch.autograd.grad(f(a.requires_grad_(), b.requires_grad_()).sum(), (a, b))
    step = 1e-6
    with torch.no_grad():
        slopes = f(a + step, b) - f(a - step, b), f(a, b + step) - f(a, b - step)
    torch.testing.assert_close(found, [each / (2 * step) for each in slopes], atol=1e-7, rtol=1e-6)


def test_a_function_without_a_derivative_says_so():
    f = kernel("double(N) X, double(N) W", "Y(i) = lgamma(X(i)) * W(i)")
    x, w = leaf(3), leaf(3)
    with pytest.raises(tc.InputError, match="lgamma has no derivative"):
        f(x, w).sum().backward()
    f(x.detach(), w).sum().backward()
    torch.testing.assert_close(w.grad, x.detach().lgamma())


def test_ties_and_zeros_count_as_in_pytorch():
    body = "A(n) max=! X(n,d)  B(n) min=! X(n,d)  C(n) *=! X(n,d)  D(n,d) = max(X(n,d), 2)"
    x = torch.tensor([[3.0, 3, 2], [0, 2, 5], [0, 0, 1]], dtype=torch.double, requires_grad=True)
    assert_same_gradients(
        kernel("double(N,M) X", body, "A, B, C, D"),
        lambda x: (x.amax(1), x.amin(1), x.prod(1), x.maximum(x.new_tensor(2))),
        (x,),
    )


def test_a_gather_scatters_its_gradient_and_only_where_it_has_read():
    f = kernel(
        "double(V,D) T, int64(B,L) I, double s",
        "Y(b,d) +=! I(b,l) >= 0 ? T(I(b,l), d) * s : 0 where d in 0:D",
    )
    ids = torch.tensor([[4, 4, -7], [0, 4, 2]])
    inputs = leaf(5, 3), ids, leaf()
    assert torch.autograd.gradcheck(f, inputs, check_batched_grad=False)
    assert torch.autograd.gradgradcheck(f, inputs, check_batched_grad=False)


def test_narrow_types_scalars_and_outputs_that_are_unused_or_given(device):
    f = kernel(
        "half(M,K) A, half(K,N) B, float alpha, int32 n",
        "Y(m,j) +=! A(m,k) * B(k,j) * alpha  Z(m) = A(m,n) * 2  W(m) = int32(A(m,0))",
        "Y, Z, W",
    )
    a, b = (leaf(*shape, dtype=torch.half).to(device) for shape in ((4, 6), (6, 5)))
    assert_same_gradients(
        lambda a, b: f(a, b, 0.5, 1)[0].half(),
        lambda a, b: a @ b * 0.5,
        (a, b),
        atol=1e-2,
        rtol=1e-2,
    )
    y, z, w = f(a.detach(), b.detach(), 0.5, 1)
    room = z.new_zeros(2, 4)
    f(a, b, 0.5, 3, outputs=(y, room[1], w))
    (found,) = torch.autograd.grad(room.sum(), a)
    assert found.tolist() == [[0, 0, 0, 2, 0, 0]] * 4


@pytest.mark.parametrize(
    ("entry", "shapes"),
    [
        ("attention", [(2, 9, 8)] * 3),
        ("padded_conv_relu", [(2, 3, 6, 7), (4, 3, 3, 3)]),
        ("group_norm", [(2, 3, 2, 4, 5), (3, 2), (3, 2)]),
    ],
)
def test_the_suites_kernels_have_pytorchs_gradients(entry, shapes):
    ours = getattr(tc.define((SUITE / "kernels.tc").read_text()), entry)
    theirs = runpy.run_path(str(SUITE / "torch_equivalents.py"))[entry]
    inputs = [leaf(*shape, dtype=torch.float) for shape in shapes]
    assert_same_gradients(ours, theirs, inputs, atol=1e-4, rtol=1e-4)


def test_an_operator_is_differentiated_under_torch_compile():
    source = "def f(double(N,D) X, int32 k) -> (Y) { Y(n) +=! tanh(X(n,d)) * k }"
    f = tc.custom_op("gradients_test::f", source, "f")
    compiled = torch.compile(lambda x: f(x, 3).sin(), backend="aot_eager", fullgraph=True)
    x = leaf(3, 4)
    assert_same_gradients(compiled, lambda x: (x.tanh().sum(1) * 3).sin(), (x,))
    assert torch.autograd.gradgradcheck(lambda x: f(x, 3), (x,), check_batched_grad=False)
