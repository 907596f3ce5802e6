#include "model/conditioner.h"

namespace sparsegp {

PointGroups Conditioner::group(const ConstMatrixRef& x, Index /*k*/, const Executor& /*executor*/) const {
  PointGroups groups;
  groups.add(numbers_in({0, x.rows()}).data(), x.rows(), Vector());
  return groups;
}

Conditioner::Step Conditioner::step(Index /*k*/) const {
  return [m = model().m()](Batch& batch) {
    if (batch.joint != nullptr) scatter_rows(batch.joint->explained.leftCols(m), batch.points, batch.e.leftCols(m));
  };
}

std::optional<Expansion> Conditioner::expansion(const Likelihood& likelihood, const Cholesky& l) const {
  Matrix u = -transposed(likelihood.q.topLeftCorner(model().m(), 1));
  l.unwhiten(u);
  return Expansion{&model().inducing, transposed(u)};
}

JointParts Conditioner::joint_parts(Index count, Index /*k*/) const {
  return {Matrix::Zero(count, model().m() + model().dense_count()), SparseRows(count), {}, {}};
}

Matrix Conditioner::conditioned_prior(const Target& target, const JointParts& /*joint*/,
                                      const Executor& executor) const {
  return prior_covariance(target, executor);
}

Conditioner::Step DenseConditioner::step(Index /*k*/) const {
  return [&dense = *whitening_, buffer = Buffer()](Batch& batch) mutable {
    MatrixMap k = buffer.shape(batch.e.rows(), dense.rows().n());
    batch.target->covariance(k, dense.features());
    add_product(batch.e, k, dense.solved(), -1);
    if (batch.omega.size() == 0) return;
    dense.factor().whiten(k);
    batch.omega -= row_norms(k);
    if (batch.joint != nullptr) scatter_rows(batch.joint->explained, batch.points, k);
  };
}

std::optional<Expansion> DenseConditioner::expansion(const Likelihood& likelihood, const Cholesky& /*l*/) const {
  return Expansion{&whitening_->features(), product(whitening_->solved(), likelihood.q.col(0))};
}

JointParts DenseConditioner::joint_parts(Index count, Index /*k*/) const {
  return {Matrix(count, whitening_->rows().n()), {}, {}, {}};
}

}  // namespace sparsegp
