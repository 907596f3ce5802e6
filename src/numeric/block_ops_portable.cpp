// Two lanes in the compiler's own vector types: SSE2 on x86, NEON on Arm.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <memory>

#include "numeric/block_ops.h"

namespace sparsegp {
namespace {

constexpr Index kLanes = 2;
using Vec = double __attribute__((vector_size(16)));
using Bits = std::uint64_t __attribute__((vector_size(16)));

inline Vec splat(double x) { return Vec{x, x}; }
inline Vec root(Vec x) { return Vec{std::sqrt(x[0]), std::sqrt(x[1])}; }
inline Vec load_part(const double* p, Index count) { return Vec{count > 0 ? *p : 0.0, 0.0}; }
inline void store_part(double* p, Vec x, Index count) {
  if (count > 0) *p = x[0];
}
inline Vec lane_sums(const Vec* x) { return Vec{x[0][0] + x[0][1], x[1][0] + x[1][1]}; }
inline Vec smaller(Vec a, Vec b) { return a < b ? a : b; }
inline bool any_below(Vec x, Vec limit) { return x[0] < limit[0] || x[1] < limit[1]; }

#include "numeric/simd/table.h"

#include "numeric/simd/padded.h"

}  // namespace

constexpr BlockOps kPortableOps = table("portable", &kPaddedOps);

}  // namespace sparsegp
