// The prior of a carried term's coefficients c. At its points the term is A c, where A holds their loads, and has the
// covariance L L'. So L^-1 A c is standard normal for each level.
#ifndef SPARSEGP_MODEL_CARRIED_PRIOR_H_
#define SPARSEGP_MODEL_CARRIED_PRIOR_H_

#include <optional>

#include "model/carried.h"
#include "numeric/sparse_cholesky.h"

namespace sparsegp {

// A
Matrix point_loads(const CarriedTerm& term);
// A^-1 L, a root of one level's covariance. A smooth term's is too near singular to invert, so a dense term's columns
// are multiplied by this, and its prior is then that of v.
Matrix prior_root(const CarriedTerm& term, const Executor& executor);

// Adds to the gradient, given the sum over levels of the posterior second moments of L^-1 A c. Returns their trace.
double add_whitened_gradient(const CarriedTerm& term, Matrix moments, Vector& gradient, const Executor& executor);

// A sparse term's prior is added to the sums as a precision.
class SparsePrior {
 public:
  // The posterior second moment of two of the sparse columns.
  using Moment = std::function<double(int, int)>;

  // `earlier` may be null; see SparseCholesky.
  SparsePrior(const CarriedTerm& term, const SparsePrior* earlier, double most_bytes, const Executor& executor);

  // Of the covariance.
  [[nodiscard]] double log_determinant() const { return log_determinant_; }
  void add_precision(const CarriedTerm& term, SymmetricEntries& entries) const;
  // Returns the trace of the precision times the moments.
  double add_gradient(const CarriedTerm& term, const Moment& moment, Vector& gradient, const Executor& executor) const;

 private:
  double add_areas_gradient(const CarriedTerm& term, const Moment& moment, Vector& gradient,
                            const Executor& executor) const;

  Matrix whitener_;  // L^-1 A
  std::optional<SparseCholesky> areas_;
  double log_determinant_;
};

// For each row of x, the prior variance of what the loads miss of the term.
Vector interpolation_error(const CarriedTerm& term, const ConstMatrixRef& x, const Executor& executor);

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_CARRIED_PRIOR_H_
