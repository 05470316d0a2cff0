#pragma once

static inline int block_end(int start, int size, int total) {
  return total - start < size ? total : start + size;
}
