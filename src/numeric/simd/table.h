// The block operations, written once for any vector width. Each block_ops_*.cpp defines Vec, kLanes and a few
// primitives, then includes this file inside its own unnamed namespace.
#include "numeric/simd/vector.h"

#include "numeric/simd/products.h"

#include "numeric/simd/elementwise.h"
#include "numeric/simd/radial.h"
#include "numeric/simd/triangular.h"

constexpr BlockOps table(const char* name) {
  return {name,     add_product,     add_inner, solve,     factor,     forward_substitute, back_substitute,
          radial,   squared_moments, weigh,     row_norms, scale_rows, scale_rows_less,    combine,
          add_pair, symmetric_outer, find_below};
}
