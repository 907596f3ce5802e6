// Seeded choices that leave R's generator alone, and are the same under every standard library.
#ifndef SPARSEGP_NUMERIC_RANDOM_H_
#define SPARSEGP_NUMERIC_RANDOM_H_

#include <cstdint>
#include <random>
#include <utility>
#include <vector>

#include "numeric/block_ops.h"

namespace sparsegp {

class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  double uniform() { return static_cast<double>(engine_() >> 11U) * 0x1p-53; }
  Index below(Index limit) { return static_cast<Index>(engine_() % static_cast<std::uint64_t>(limit)); }

  // Moves a random `count` of the items to the front.
  void shuffle(std::vector<int>& items, Index count) {
    const auto size = static_cast<Index>(items.size());
    for (Index i = 0; i < count; ++i) std::swap(items[i], items[i + below(size - i)]);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace sparsegp

#endif  // SPARSEGP_NUMERIC_RANDOM_H_
