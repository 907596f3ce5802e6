// A small covariance matrix, from standard deviations and the correlations cov2cor(exp(S)). S is symmetric with a zero
// diagonal, and each correlation matrix has exactly one. Reordering the variables only reorders S, and between two
// variables its entry is Fisher's z.
#ifndef SPARSEGP_KERNEL_COVARIANCE_H_
#define SPARSEGP_KERNEL_COVARIANCE_H_

#include "kernel/leaf.h"

namespace sparsegp {

class Covariance {
 public:
  // `mixing` is the lower triangle of S, column by column.
  Covariance(Parameters sds, Parameters mixing);

  [[nodiscard]] Index size() const { return matrix_.rows(); }
  [[nodiscard]] const Matrix& matrix() const { return matrix_; }
  // root root' = matrix. It is not triangular, and stays accurate as the matrix becomes singular.
  [[nodiscard]] const Matrix& root() const { return root_; }

  // Adds the derivative of sum(adjoint * matrix) in the parameters.
  void add_gradient(const ConstMatrixRef& adjoint, Vector& gradient) const;

 private:
  Parameters sds_;
  Parameters mixing_;
  Matrix vectors_;  // The eigenvectors of S.
  Vector lambda_;   // Its eigenvalues less the largest, which leaves the correlations as they are.
  Vector norms_;    // The diagonal of exp(S).
  Vector scales_;   // sd / sqrt(norm)
  Matrix root_;
  Matrix matrix_;
};

}  // namespace sparsegp

#endif  // SPARSEGP_KERNEL_COVARIANCE_H_
