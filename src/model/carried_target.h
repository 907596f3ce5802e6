// A carried term at new points. An exact form gives its loads. Under another, the term is z' L^-1 A c with
// z = L^-1 K_u*, as smooth as the kernel is, plus a residual that grows beyond the points. A new level is all residual.
#ifndef SPARSEGP_MODEL_CARRIED_TARGET_H_
#define SPARSEGP_MODEL_CARRIED_TARGET_H_

#include <vector>

#include "model/conditioner.h"

namespace sparsegp {

class CarriedPredictor {
 public:
  // The term and the likelihood outlive it.
  CarriedPredictor(const CarriedTerm& term, Index inducing, const Likelihood& likelihood, const Executor& executor);

  // The term's posterior mean at a target that is not a sum.
  void add_mean(const Target& target, Vector& mean, const Executor& executor) const;
  // The prior variance of the rows that have a residual, and their covariance unless that is null.
  void add_prior(const Target& target, Vector& variance, Matrix* covariance, const Executor& executor) const;
  // Adds the term's columns to the batch, and takes what they explain out of its omega.
  void add_columns(const Target& target, Batch& batch) const;

  [[nodiscard]] const Cholesky& factor() const { return l_; }

 private:
  // Whether a new point can have a residual. One map has all its areas, and their covariance is slow to find.
  [[nodiscard]] bool has_prior() const { return !term_->areas || term_->areas->by; }
  // For rows of the target: their loads within their level under an exact form, and K_*u otherwise.
  [[nodiscard]] Matrix within_level(const Target& target, const int* rows, Index count) const;

  const CarriedTerm* term_;
  Index first_;  // Its first column of W, among the dense or the sparse ones.
  Cholesky l_;
  Matrix point_loads_;
  Matrix weights_;  // A row for each level, which within_level() multiplies to give the mean.
};

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_CARRIED_TARGET_H_
