"""A Triton kernel that is tuned through Tuneyard. Without a GPU, run it with TRITON_INTERPRET=1."""

import torch
import triton
import triton.language as tl

import tuneyard.triton


def reference(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
    c.copy_(a.float() @ b.float())


@tuneyard.triton.autotune(
    {"ROWS": [32, 64], "COLUMNS": [32, 64], "DEPTH": [32], "num_warps": [4]},
    key=["M", "N", "K"],
    reference=reference,
)
@triton.jit
def product(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    M: tl.tensor,
    N: tl.tensor,
    K: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(0, K, DEPTH):
        steps = first + tl.arange(0, DEPTH)
        left = tl.load(a + rows * K + steps[None, :], (rows < M) & (steps[None, :] < K), 0.0)
        right = tl.load(b + steps[:, None] * N + columns, (steps[:, None] < K) & (columns < N), 0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * N + columns, total, (rows < M) & (columns < N))


def matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    (M, K), N = a.shape, b.shape[1]
    c = a.new_empty(M, N)
    product[lambda meta: (triton.cdiv(M, meta["ROWS"]), triton.cdiv(N, meta["COLUMNS"]))](
        a, b, c, M, N, K
    )
    return c


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x, y = (
        torch.randn(shape, dtype=torch.float16, device=device) for shape in ((70, 40), (40, 50))
    )
    print("largest error:", float((matmul(x, y) - x @ y).abs().max()))
    print(tuneyard.triton.last_winner(product))
