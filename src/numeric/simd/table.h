// The block operations, written once for any vector width. Each block_ops_*.cpp defines Vec, kLanes and a few
// primitives, then includes this file inside its own unnamed namespace, and padded.h after it if the width allows.
#include "numeric/simd/vector.h"

#include "numeric/simd/products.h"

#include "numeric/simd/elementwise.h"
#include "numeric/simd/radial.h"
#include "numeric/simd/small.h"
#include "numeric/simd/triangular.h"

constexpr BlockOps table(const char* name, const PaddedOps* padded) {
  return {name,         padded,          add_product,  add_inner,       solve,
          radial,       squared_moments, pull,         weigh,           row_norms,
          scale_rows,   scale_rows_less, sum,          transpose,       combine,
          factor,       small_product,   whiten_small, unwhiten_small,  least_distances,
          box_distance, find_below,      exponentials, logs_of_one_plus};
}
