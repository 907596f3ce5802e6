// The inner loops, compiled once per instruction set. Only pointers and sizes cross this boundary.
#ifndef SPARSEGP_NUMERIC_BLOCK_OPS_H_
#define SPARSEGP_NUMERIC_BLOCK_OPS_H_

#include <vector>

#include "numeric/platform.h"
#include "numeric/profile.h"
#include "numeric/view.h"

namespace sparsegp {

// Columns of a matrix: those that `picks` names, or the first `count` when it is null.
struct Columns {
  const double* data;
  Index stride;
  const int* picks;
  Index count;
};

// A matrix or its transpose: element (i, j) is at data[i * row_step + j * column_step].
struct Stepped {
  const double* data;
  Index row_step;
  Index column_step;
};

// Small factors are padded to a multiple of this size, and kLower starts column j at row j - j % kPad.
constexpr Index kPad = 4;
// The widest vector, which is also a cache line.
constexpr Index kMostLanes = 8;
enum class Part : bool { kFull, kLower };

// Two of the widest vectors.
constexpr Index kShortRun = 16;

// The largest triangle that BlockOps::solve takes.
constexpr Index kMaxDepth = 256;

// Operations on matrices whose sides are multiples of kPad.
struct PaddedOps {
  // x = l^-1 x and x = l^-T x.
  void (*forward_substitute)(ConstView l, double* x);
  void (*back_substitute)(ConstView l, double* x);
};

struct BlockOps {
  const char* name;
  const PaddedOps* padded;
  // c += alpha a b
  void (*add_product)(View c, ConstView a, ConstView b, double alpha);
  // c += alpha a'b, for columns of the given length. kLower leaves the strict upper triangle unspecified.
  void (*add_inner)(View c, Columns a, Columns b, Index length, double alpha, Part part);
  // x = x t^-1, for the upper triangle of t when `upper` and the lower one otherwise.
  void (*solve)(View x, ConstView t, bool upper);
  // The profile between the rows of a and of b. kLower gives zeros above the band.
  void (*radial)(const Radial& radial, ConstView a, ConstView b, Part part, const RadialOutput& out);
  // moments[c] = sum_ij g_ij (a_ic - b_jc)^2
  void (*squared_moments)(const Radial& radial, ConstView g, ConstView a, ConstView b, Part part, double* moments);
  // a_pull_ic = sum_j g_ij (b_jc - a_ic) and b_pull_jc = sum_i g_ij (a_ic - b_jc)
  void (*pull)(ConstView g, ConstView a, ConstView b, Part part, View a_pull, View b_pull);
  // out = adjoint * slope by element; returns sum(adjoint * value).
  double (*weigh)(View out, ConstView adjoint, ConstView slope, ConstView value);
  // norms[i] = sum_j a_ij^2
  void (*row_norms)(ConstView a, double* norms);
  // out = diag(scale) a
  void (*scale_rows)(View out, ConstView a, const double* scale);
  // a = diag(scale) a - b
  void (*scale_rows_less)(View a, const double* scale, ConstView b);
  // out = a + b, where out may be either.
  void (*sum)(View out, ConstView a, ConstView b);
  // out = a'
  void (*transpose)(View out, ConstView a);
  // out = a weights, for columns of the given length.
  void (*combine)(double* out, Columns a, const double* weights, Index length);
  // The lower Cholesky factor of a padded matrix, in place. False unless it is positive definite.
  bool (*factor)(View a);
  // c += alpha a b, or c = alpha a b unless it `adds`, for operands that fit the cache.
  // kLower leaves the strict upper triangle unspecified.
  void (*small_product)(View c, Columns a, Stepped b, double alpha, Part part, bool adds);
  // x = x l^-T and x = x l^-1, for a padded lower triangle l.
  void (*whiten_small)(View x, ConstView l);
  void (*unwhiten_small)(View x, ConstView l);
  // out[i] = the least squared distance from row i of a to a row of b.
  void (*least_distances)(double* out, ConstView a, ConstView b);
  // The least squared distance between two boxes, each given by its lower corner and then its upper one.
  double (*box_distance)(const double* a, const double* b, Index dimensions);
  // The first i with values[i] < limit, or `length`.
  Index (*find_below)(const double* values, Index length, double limit);
  // x = exp(x) for x < 700, and u = log(1 + u) for u >= 0. The length is a multiple of kShortRun.
  void (*exponentials)(double* x, Index length);
  void (*logs_of_one_plus)(double* u, Index length);
};

extern const BlockOps kPortableOps;
#ifdef SPARSEGP_HAS_AVX
extern const PaddedOps kAvx2PaddedOps;
extern const BlockOps kAvx2Ops;
extern const BlockOps kAvx512Ops;
#endif

// Those that this processor can run, fastest first.
std::vector<const BlockOps*> supported_ops();
// The operations in use: the fastest, unless others were asked for.
const BlockOps& ops();
void use_ops(const BlockOps& wanted);

}  // namespace sparsegp

#endif  // SPARSEGP_NUMERIC_BLOCK_OPS_H_
