// A 5x5 box blur, in tiles. Each sums its window at once, or along rows and then along columns.
enum { kSide = 768, kPitch = kSide + 4 };

static inline void tile(const float* restrict in, float* restrict out) {
#if SEPARABLE
  float rows[HEIGHT + 4][WIDTH];
  for (int y = 0; y < HEIGHT + 4; ++y)
    for (int x = 0; x < WIDTH; ++x) {
      rows[y][x] = 0;
      for (int s = 0; s < 5; ++s) rows[y][x] += in[y * kPitch + x + s];
    }
#endif
  for (int y = 0; y < HEIGHT; y += ROWS)
    for (int x = 0; x < WIDTH; ++x)
      for (int i = y; i < y + ROWS; ++i) {
        float sum = 0;
        for (int r = 0; r < 5; ++r)
#if SEPARABLE
          sum += rows[i + r][x];
#else
          for (int s = 0; s < 5; ++s) sum += in[(i + r) * kPitch + x + s];
#endif
        out[i * kSide + x] = sum;
      }
}

void blur(const float* restrict in, float* restrict out) {
#if DOWNWARDS
  for (int x = 0; x < kSide; x += WIDTH)
    for (int y = 0; y < kSide; y += HEIGHT)
#else
  for (int y = 0; y < kSide; y += HEIGHT)
    for (int x = 0; x < kSide; x += WIDTH)
#endif
      tile(in + y * kPitch + x, out + y * kSide + x);
}
