// Transposes a matrix a block at a time, so that both sides stay in the cache.
#include "blocks.h"

void transpose(const float* restrict in, float* restrict out, int rows, int columns) {
  for (int top = 0; top < rows; top += BLOCK_ROWS) {
    for (int left = 0; left < columns; left += BLOCK_COLUMNS) {
      const int bottom = block_end(top, BLOCK_ROWS, rows);
      const int right = block_end(left, BLOCK_COLUMNS, columns);
#if WRITE_IN_ORDER
      for (int column = left; column < right; ++column)
        for (int row = top; row < bottom; ++row)
#else
      for (int row = top; row < bottom; ++row)
        for (int column = left; column < right; ++column)
#endif
          out[(long)column * rows + row] = in[(long)row * columns + column];
    }
  }
}
