#include "model/posterior.h"

#include <utility>
#include <vector>

#include "model/posterior_parts.h"

namespace sparsegp {

Posterior::Posterior(Model model, const Sums& sums, const Rows& rows, const Executor& executor)
    : model_(std::move(model)),
      training_rows_(rows.n()),
      l_(inducing_factor(model_, executor)),
      dense_(model_.method == Method::kExact ? std::make_unique<DenseWhitening>(rows) : nullptr),
      likelihood_(dense_ ? dense_->sums(model_, executor) : sums, model_.m(), false, executor) {
  if (dense_) {
    mean_weights_ = product(dense_->solved(), likelihood_.q.col(0));
  } else if (model_.method == Method::kVecchia) {
    columns_.fill(model_, l_, rows, executor);
  } else {
    Matrix u = -transposed(likelihood_.q.topLeftCorner(model_.m(), 1));
    l_.unwhiten(u);
    mean_weights_ = transposed(u);
  }
}

void Posterior::condition_on_all(const Request& request, Range points, Workspace& work, MatrixRef e, Prediction& result,
                                 Joint& joint) const {
  MatrixMap k = work.cross.shape(points.size, training_rows_);
  work.target.covariance(k, dense_->features());
  add_product(e, k, dense_->solved(), -1);
  dense_->factor().whiten(k);
  result.omega.segment(points.start, points.size) -= row_norms(k);
  if (request.joint) joint.explained.middleRows(points.start, points.size) = k;
  if (request.residuals.size() > 0) {
    dense_->factor().unwhiten(k);
    add_product(result.draws.middleRows(points.start, points.size), k, request.residuals, -1);
  }
}

void Posterior::condition_on_neighbors(const Request& request, Range points, Workspace& work, MatrixRef e,
                                       Prediction& result, Joint& joint) const {
  const Index m = model_.m();
  const Index k = request.neighbors.rows();
  Neighborhood& neighborhood = work.neighborhood;
  Vector w(e.cols());
  for (Index i = 0; i < points.size && k > 0; ++i) {
    const Index point = points.start + i;
    neighborhood.select(request.neighbors.data() + point * k, k);
    const Index size = neighborhood.size();
    MatrixMap cross = work.cross.shape(1, size);
    work.target.covariance(cross, neighborhood.gather(), i);
    // A neighbourhood larger than the fit's may need more jitter than the fit did.
    for (double nugget = model_.nugget; !neighborhood.factor(nugget); nugget = std::max(100 * nugget, 1e-14)) {
      if (nugget > 1e-4) throw NotPositiveDefinite();
    }

    // b = R_NN^-1 R_N*, with R_N* = k_N* - V_N' v
    double* b = neighborhood.zeros();
    for (Index at = 0; at < size; ++at) b[at] = cross(0, at);
    w = e.row(i).transpose();
    ops().add_inner({b, size, 1, size}, neighborhood.w(), {w.data(), m, nullptr, 1}, m, -1, Part::kFull);
    neighborhood.forward_substitute(b);
    result.omega(point) -= ConstVectorMap(b, size).squaredNorm();
    neighborhood.back_substitute(b);
    ops().combine(w.data(), neighborhood.w(), b, w.size());
    e.row(i) -= w.transpose();

    if (request.joint) joint.weights.col(point).head(size) = ConstVectorMap(b, size);
    for (Index at = 0; at < size && request.residuals.size() > 0; ++at) {
      result.draws.row(point) -= b[at] * request.residuals.row(neighborhood.rows()[at]);
    }
  }
}

void Posterior::predict_block(const Request& request, Range points, Workspace& work, Prediction& result,
                              Joint& joint) const {
  const Index m = model_.m();
  const Index p = likelihood_.p();
  const auto h = request.h.middleRows(points.start, points.size);
  auto mean = result.mean.segment(points.start, points.size);
  work.target.select(points);
  if (!request.variance && model_.method != Method::kVecchia) {
    add_product(mean, h, likelihood_.q.block(m, 0, p, 1), -1);
    work.target.add_covariance_times(mean, dense_ ? dense_->features() : model_.inducing, mean_weights_);
    return;
  }

  MatrixMap e = work.stacked.shape(points.size, m + p + 1);
  work.target.covariance(e.leftCols(m), model_.inducing);
  l_.whiten(e.leftCols(m));
  e.middleCols(m, p) = h;
  e.col(m + p).setZero();
  auto omega = result.omega.segment(points.start, points.size);
  if (model_.method != Method::kSr) omega = work.target.variance() - row_norms(e.leftCols(m));
  if (dense_) condition_on_all(request, points, work, e, result, joint);
  if (model_.method == Method::kVecchia) condition_on_neighbors(request, points, work, e, result, joint);
  omega = omega.cwiseMax(0);
  add_product(mean, e, likelihood_.q.col(0), -1);
  if (!request.variance) return;

  const Matrix loadings = likelihood_.loadings(e, request.with_trend);
  result.variance.segment(points.start, points.size) = omega + row_norms(loadings);
  if (request.normals.size() > 0) {
    add_product(result.draws.middleRows(points.start, points.size), loadings, request.normals.topRows(loadings.cols()));
  }
  if (request.joint) {
    joint.loadings.middleRows(points.start, points.size) = loadings;
    if (!dense_) joint.explained.middleRows(points.start, points.size) = e.leftCols(m);
  }
}

Prediction Posterior::predict(const Request& request, const Executor& executor) const {
  const Index count = request.target.x.rows();
  const Index m = model_.m();
  Prediction result{Vector::Zero(count), Vector::Zero(request.variance ? count : 0), Vector::Zero(count), Matrix(),
                    Matrix::Zero(count, request.normals.cols())};
  Joint joint;
  if (request.joint) {
    joint = {Matrix(count, m + (request.with_trend ? likelihood_.p() : 0)), Matrix(count, dense_ ? training_rows_ : m),
             Matrix::Zero(request.neighbors.rows(), count)};
  }
  const Index step = model_.method == Method::kVecchia ? neighborhood_block(request.neighbors.rows(), m)
                     : dense_                          ? kBlockRows / 2
                                                       : kBlockRows;
  std::vector<Workspace> workspaces = executor.copies(Workspace(request.target, model_, columns_));
  executor.for_blocks({0, count}, step, [&](Range points, int worker) {
    predict_block(request, points, workspaces[worker], result, joint);
  });
  if (request.joint) {
    result.covariance = joint_covariance(request, joint, executor);
    result.covariance.diagonal() = result.variance;
  }
  return result;
}

Matrix covariance_times(const Target& target, const ConstMatrixRef& features, const ConstMatrixRef& v,
                        const Executor& executor) {
  Matrix result = Matrix::Zero(target.x.rows(), v.cols());
  std::vector<TargetBlock> blocks = executor.copies(TargetBlock(target));
  executor.for_blocks({0, result.rows()}, kBlockRows / 2, [&](Range points, int worker) {
    blocks[worker].select(points);
    blocks[worker].add_covariance_times(result.middleRows(points.start, points.size), features, v);
  });
  return result;
}

Matrix unexplained_variance(const Model& model, const ConstMatrixRef& x, const Executor& executor) {
  const Cholesky l = inducing_factor(model, executor);
  Matrix result(x.rows(), 2);
  std::vector<KernelBlock> blocks = executor.copies(KernelBlock(model.kernel));
  executor.for_blocks({0, x.rows()}, kBlockRows, [&](Range rows, int worker) {
    const Matrix features = model.kernel.features(x.middleRows(rows.start, rows.size));
    Matrix v(rows.size, model.m());
    blocks[worker].values(v, features, model.inducing);
    l.whiten(v);
    auto out = result.middleRows(rows.start, rows.size);
    out.col(0) = model.kernel.diagonal(features);
    out.col(1) = (out.col(0) - row_norms(v)).cwiseMax(0);
  });
  return result;
}

}  // namespace sparsegp
