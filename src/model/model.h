// The model at given parameters, the rows it is fitted to, and the additive quantities that pass between them.
//
// n rows, m inducing points, p basis columns. L L' = K_uu + jitter, V = L^-1 K_uf, and Cov(y) = V'V + Lambda.
// Row i contributes w_i = (v_i, h_i, y_i), of length m + p + 1. `exact` is the case m = 0 with a dense Lambda.
//
// A carried term (see carried.h) adds columns to W. Those of the dense terms follow v, and those of the sparse ones
// follow y. The columns up to y are the dense ones, and those of v, h and y alone are the plain ones.
#ifndef SPARSEGP_MODEL_MODEL_H_
#define SPARSEGP_MODEL_MODEL_H_

#include <optional>
#include <vector>

#include "kernel/kernel.h"
#include "model/forms.h"
#include "numeric/cholesky.h"
#include "numeric/sparse.h"

namespace sparsegp {

enum class Method : unsigned char { kSr, kPp, kVfe, kFic, kVecchia, kExact };

// A kernel with points that span it, or some of it.
struct Spanned {
  Kernel kernel;
  Matrix inducing;  // The points' features.
  double jitter;    // On K_uu, relative to its mean diagonal.

  [[nodiscard]] Index m() const { return inducing.rows(); }
};

// L
Cholesky inducing_factor(const Spanned& spanned, const Executor& executor);

// The levels of a term as areas, whose precision is (rho (D - A) + (1 - rho) I) / sd^2 (Leroux et al. 2000).
struct Areas {
  Index count;  // In one map. There is a map for each level of the column `by`, one after another.
  std::optional<int> by;
  std::vector<int> from;  // The two ends of each edge.
  std::vector<int> to;
  Parameter sd;
  Parameter rho;  // Its gradient is in the logit.
};

// A term as a function in some form for each level of a factor, times a number. Its points are of the first level.
struct CarriedTerm : Spanned {
  int term;  // Its position among all terms.
  FormPointer form;
  Matrix points;
  std::optional<int> factor;  // Columns of x.
  std::optional<int> multiplier;
  Index levels;
  std::optional<Areas> areas;  // Without these, the levels are independent.
  bool is_sparse;
  Index first;  // Its first column among those of the dense terms, or of the sparse ones.

  [[nodiscard]] Index size() const { return levels * m(); }
};

// Its own kernel has the terms that are not carried.
struct Model : Spanned {
  Kernel whole;
  std::vector<CarriedTerm> carried;  // The dense ones first.
  Method method;
  double sigma;
  double nugget;  // On K_ff, relative to each k_ii, where Lambda is not diagonal.
  bool moves_inducing;
  std::vector<int> factors;  // The columns of x whose levels get a share of the neighbours.

  // The columns of the dense carried terms, and of the sparse ones.
  [[nodiscard]] Index dense_count() const;
  [[nodiscard]] Index sparse_count() const;
  // Under sr, pp and vfe, Lambda is the noise alone.
  [[nodiscard]] bool has_noise_only() const { return method <= Method::kVfe; }
};

// What pooling takes out of rows: the contrasts within cells, which are noise alone.
struct Contrasts {
  Matrix scatter;  // Of [H y] about the cells' means, weighted.
  double count = 0;
  double log_det = 0;  // Of their covariance when sigma is 1.
};

// Views of the caller's memory.
struct Rows {
  ConstMatrixMap x;
  ConstMatrixMap r;        // [H y]
  ConstVectorMap weights;  // Empty when all are 1.
  Contrasts contrasts{};

  [[nodiscard]] Index n() const { return x.rows(); }
  // s_i = sigma^2 / weight_i
  [[nodiscard]] Vector noise(double sigma, Range rows) const;
};

// All that the rows contribute to the likelihood.
struct Sums {
  Matrix s;            // W' Lambda^-1 W, in the dense columns.
  double log_det = 0;  // log|Lambda|
  double penalty = 0;  // sum(omega_i / s_i), for vfe
  double n = 0;
  Matrix cross{};  // The same between the dense columns and the sparse ones, and among the sparse ones.
  SymmetricEntries sparse{};

  static Sums zero(Index size) { return {Matrix::Zero(size, size)}; }
  // For sums without sparse columns.
  Sums& operator+=(const Sums& other);
};

// All that the rows contribute to the gradient of the negative log likelihood, in the log parameters.
struct Gradient {
  Vector kernel;
  double sigma = 0;
  Matrix inducing;  // In the features of the inducing points; empty unless they move.
  Matrix spread;    // The rows' share of -2 L' (d/dK_uu) L; empty where they have none.

  static Gradient zero(const Model& model, bool with_spread);
  Gradient& operator+=(const Gradient& other);
  Matrix* inducing_or_null() { return inducing.size() > 0 ? &inducing : nullptr; }
};

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_MODEL_H_
