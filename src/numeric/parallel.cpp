#include "numeric/parallel.h"

#include <atomic>
#include <exception>
#include <system_error>
#include <thread>

namespace sparsegp {

void Executor::run(Index tasks, const std::function<void(Index, int)>& work) const {
  std::atomic<Index> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  const auto drain = [&](int worker) {
    try {
      for (Index task = next++; task < tasks && !failed; task = next++) {
        work(task, worker);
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
