#include "kernel/covariance.h"

#include <Eigen/Eigenvalues>
#include <cmath>
#include <utility>

namespace sparsegp {

Covariance::Covariance(Parameters sds, Parameters mixing) : sds_(std::move(sds)), mixing_(std::move(mixing)) {
  const auto q = static_cast<Index>(sds_.size());
  check_spec(q >= 1 && static_cast<Index>(mixing_.size()) == q * (q - 1) / 2);
  Matrix s = Matrix::Zero(q, q);
  auto entry = mixing_.begin();
  for (Index j = 0; j < q; ++j) {
    for (Index i = j + 1; i < q; ++i) s(i, j) = s(j, i) = (entry++)->value;
  }
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(s);
  vectors_ = solver.eigenvectors();
  lambda_ = solver.eigenvalues().array() - solver.eigenvalues().maxCoeff();
  root_ = vectors_ * (lambda_ / 2).array().exp().matrix().asDiagonal();
  norms_ = root_.rowwise().squaredNorm();
  scales_.resize(q);
  for (Index i = 0; i < q; ++i) scales_(i) = sds_[i].value / std::sqrt(norms_(i));
  root_ = scales_.asDiagonal() * root_;
  matrix_ = root_.lazyProduct(root_.transpose());
}

// With S = Q diag(lambda) Q', d exp(S) = Q (G * Q' dS Q) Q' by element, where G holds the divided differences of exp.
void Covariance::add_gradient(const ConstMatrixRef& adjoint, Vector& gradient) const {
  const Matrix symmetric = (adjoint + adjoint.transpose()) / 2;
  const Vector by_scale = 2 * symmetric.cwiseProduct(matrix_).rowwise().sum();
  for (Index i = 0; i < size(); ++i) gradient(sds_[i].at) += by_scale(i);

  Matrix exp_adjoint = scales_.asDiagonal() * symmetric * scales_.asDiagonal();
  exp_adjoint.diagonal() -= by_scale.cwiseQuotient(2 * norms_);
  Matrix rotated = inner(vectors_, product(exp_adjoint, vectors_));
  for (Index j = 0; j < size(); ++j) {
    for (Index i = 0; i < size(); ++i) {
      const double gap = -std::abs(lambda_(i) - lambda_(j));
      rotated(i, j) *= std::exp(std::max(lambda_(i), lambda_(j))) * (gap == 0 ? 1 : std::expm1(gap) / gap);
    }
  }
  const Matrix s_adjoint = product(product(vectors_, rotated), transposed(vectors_));
  auto entry = mixing_.begin();
  for (Index j = 0; j < size(); ++j) {
    for (Index i = j + 1; i < size(); ++i) gradient((entry++)->at) += 2 * s_adjoint(i, j);
  }
}

}  // namespace sparsegp
