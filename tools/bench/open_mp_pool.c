/* The parallel_for that generated C is called with, on the threads that PyTorch uses too. As in
 * Tuneyard, a thread has the same tasks at each call, whose data is then in its cache. */
#include <omp.h>

void parallel_for(void* pool, int threads, long tasks, void (*run)(void*, long, int), void* frame) {
  (void)pool;
#pragma omp parallel for num_threads(threads) schedule(static)
  for (long task = 0; task < tasks; ++task) run(frame, task, omp_get_thread_num());
}
