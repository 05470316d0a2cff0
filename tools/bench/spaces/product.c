// A matrix product in cache blocks and register tiles, which the compiler vectorises.
#define LEAST(a, b) ((a) < (b) ? (a) : (b))

static inline void tile(const float* restrict a, const float* restrict b, float* restrict c,
                        int first) {
  float sums[ROWS][COLUMNS] = {0};
  for (int k = 0; k < DEPTH; ++k)
    for (int i = 0; i < ROWS; ++i)
      for (int j = 0; j < COLUMNS; ++j) sums[i][j] += a[i * SIDE + k] * b[k * SIDE + j];
  for (int i = 0; i < ROWS; ++i)
    for (int j = 0; j < COLUMNS; ++j) c[i * SIDE + j] = sums[i][j] + (first ? 0 : c[i * SIDE + j]);
}

void product(const float* restrict a, const float* restrict b, float* restrict c) {
  for (int k = 0; k < SIDE; k += DEPTH)
    for (int left = 0; left < SIDE; left += WIDTH)
#if ROWS_INSIDE
      for (int j = left; j < LEAST(left + WIDTH, SIDE); j += COLUMNS)
        for (int i = 0; i < SIDE; i += ROWS)
#else
      for (int i = 0; i < SIDE; i += ROWS)
        for (int j = left; j < LEAST(left + WIDTH, SIDE); j += COLUMNS)
#endif
          tile(a + i * SIDE + k, b + k * SIDE + j, c + i * SIDE + j, k == 0);
}
