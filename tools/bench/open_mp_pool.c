/* The parallel_for that generated C is called with, on the threads that PyTorch uses too. */
#include <omp.h>

void parallel_for(void* pool, int threads, long tasks, void (*run)(void*, long, int), void* frame) {
  (void)pool;
#pragma omp parallel for num_threads(threads) schedule(dynamic)
  for (long task = 0; task < tasks; ++task) run(frame, task, omp_get_thread_num());
}
