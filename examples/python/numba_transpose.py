"""A Numba function that is tuned through Tuneyard."""

from typing import Any

import numba
import numpy as np

import tuneyard


def reference(source: Any, result: Any) -> None:
    result[...] = source.T


@tuneyard.autotune({"rows": [1, 8, 32, 128], "columns": [1024, 8, 32]}, reference=reference)
@numba.njit
def transpose(source: Any, result: Any, rows: int, columns: int) -> None:
    height, width = source.shape
    for top in range(0, height, rows):
        for left in range(0, width, columns):
            for i in range(top, min(top + rows, height)):
                for j in range(left, min(left + columns, width)):
                    result[j, i] = source[i, j]


if __name__ == "__main__":
    matrix = np.random.default_rng(0).random((1024, 1024), np.float32)
    transposed = np.empty_like(matrix)
    transpose(matrix, transposed)
    assert (transposed == matrix.T).all()
    print(transpose.winner)
