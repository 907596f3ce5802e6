#include "numeric/parallel.h"

#include <atomic>
#include <exception>
#include <system_error>
#include <thread>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace sparsegp {
namespace {

// Factors of short-range kernels fill up with subnormal numbers, which many x86 processors take a hundred cycles over.
// R's own arithmetic must not see the changed mode, so it lasts for one task.
void run_flushing_subnormals(const std::function<void(Index, int)>& work, Index task, int worker) {
#ifdef __x86_64__
  const struct Mode {
    unsigned saved = _mm_getcsr();
    ~Mode() { _mm_setcsr(saved); }
  } mode;
  _mm_setcsr(mode.saved | _MM_FLUSH_ZERO_ON);
#endif
  work(task, worker);
}

}  // namespace

void Executor::run(Index tasks, const std::function<void(Index, int)>& work) const {
  std::atomic<Index> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  const auto drain = [&](int worker) {
    try {
      for (Index task = next++; task < tasks && !failed; task = next++) {
        run_flushing_subnormals(work, task, worker);
        if (worker == 0 && check_interrupt_ != nullptr) check_interrupt_();
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };

  std::vector<std::thread> helpers;
  helpers.reserve(threads_);
  for (int worker = 1; worker < std::min<Index>(threads_, tasks); ++worker) {
    try {
      helpers.emplace_back(drain, worker);
    } catch (const std::system_error&) {
      break;  // The threads that did start share the tasks.
    }
  }
  drain(0);
  for (std::thread& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
}

void Executor::for_blocks(Range rows, Index step, const std::function<void(Range, int)>& work) const {
  run(rows.pieces(step), [&](Index task, int worker) { work(rows.piece(task, step), worker); });
}

}  // namespace sparsegp
