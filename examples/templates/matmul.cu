// C = A B, in source that is both CUDA and HIP. A block stages slices of A and B in shared memory,
// and each of its threads sums TILE_Y by TILE_X results.
__global__ void __launch_bounds__(BLOCK_X * BLOCK_Y)
    matmul(const float* __restrict__ A, const float* __restrict__ B, float* __restrict__ C, int m,
           int k, int n) {
  constexpr int kRows = BLOCK_Y * TILE_Y;
  constexpr int kColumns = BLOCK_X * TILE_X;
  __shared__ float a[kRows][DEPTH + 1];
  __shared__ float b[DEPTH][kColumns];
  const int top = blockIdx.y * kRows;
  const int left = blockIdx.x * kColumns;
  const int thread = threadIdx.y * BLOCK_X + threadIdx.x;

  float sums[TILE_Y][TILE_X] = {};
  for (int start = 0; start < k; start += DEPTH) {
    for (int i = thread; i < kRows * DEPTH; i += BLOCK_X * BLOCK_Y) {
      const int row = top + i / DEPTH;
      const int inner = start + i % DEPTH;
      a[i / DEPTH][i % DEPTH] = row < m && inner < k ? A[(long)row * k + inner] : 0;
    }
    for (int i = thread; i < DEPTH * kColumns; i += BLOCK_X * BLOCK_Y) {
      const int inner = start + i / kColumns;
      const int column = left + i % kColumns;
      b[i / kColumns][i % kColumns] = inner < k && column < n ? B[(long)inner * n + column] : 0;
    }
    __syncthreads();
    for (int inner = 0; inner < DEPTH; ++inner)
      for (int y = 0; y < TILE_Y; ++y)
        for (int x = 0; x < TILE_X; ++x)
          sums[y][x] += a[threadIdx.y + y * BLOCK_Y][inner] * b[inner][threadIdx.x + x * BLOCK_X];
    __syncthreads();
  }

  for (int y = 0; y < TILE_Y; ++y) {
    for (int x = 0; x < TILE_X; ++x) {
      const int row = top + threadIdx.y + y * BLOCK_Y;
      const int column = left + threadIdx.x + x * BLOCK_X;
      if (row < m && column < n) C[(long)row * n + column] = sums[y][x];
    }
  }
}
