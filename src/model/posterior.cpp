#include "model/posterior.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "model/carried.h"

namespace sparsegp {
namespace {

// The lower triangle of c += alpha a a'
void add_outer(Matrix& c, const Matrix& a, double alpha, const Executor& executor) {
  const Matrix columns = transposed(a);
  executor.for_blocks({0, c.rows()}, kBlockRows / 2, [&](Range rows, int) {
    add_inner(c.block(rows.start, 0, rows.size, rows.end()), columns.middleCols(rows.start, rows.size),
              columns.leftCols(rows.end()), alpha);
  });
}

// Runs of at most `most` groups, with about kBlockRows points.
std::vector<Range> batches_of(const PointGroups& groups, Index most) {
  std::vector<Range> batches;
  for (Index group = 0; group < groups.count(); ++group) {
    if (batches.empty() || batches.back().size == most ||
        groups.starts[group] - groups.starts[batches.back().start] >= kBlockRows) {
      batches.push_back({group, 0});
    }
    ++batches.back().size;
  }
  return batches;
}

// The sums of a target, so many at a time that they hold some thousands of points.
PointGroups groups_of_sums(const Target& target) {
  const Range all{0, target.count()};
  const Index step = std::max<Index>(8192 * all.size / target.x.rows(), 1);
  PointGroups groups;
  for (Index which = 0; which < all.pieces(step); ++which) {
    const Range some = all.piece(which, step);
    groups.add(numbers_in(some).data(), some.size, Vector());
  }
  return groups;
}

// Blocks over the inputs, for the residual that `l` and the spanned points leave.
BlockFactor residual_blocks(const Spanned& spanned, const Cholesky& l, const Embedding& embedding,
                            const ConstMatrixMap& x, const Vector& noise, const BlockPlan& plan,
                            const Executor& executor) {
  RowColumns columns;
  columns.fill(spanned, l, {x, {nullptr, x.rows(), 0}, {nullptr, 0}}, numbers_in({0, x.rows()}), executor);
  columns.noise = noise;
  return {spanned.kernel, 0, columns, arrange_blocks(embedding, x, Vector(), plan, executor), executor};
}

}  // namespace

struct Posterior::Workspace {
  TargetBlock target;
  std::vector<TargetBlock> carried;
  Conditioner::Step condition;
  Buffer stacked;
};

Posterior::Posterior(Model model, const Sums& sums, const Rows& rows, const Executor& executor)
    : model_(std::move(model)), rows_(rows), l_(inducing_factor(model_, executor)) {
  if (model_.method == Method::kExact) {
    auto dense = std::make_unique<DenseWhitening>(rows);
    likelihood_.emplace(dense->sums(model_, executor), 0, false, executor);
    conditioner_ = std::make_unique<DenseConditioner>(model_, std::move(dense));
  } else {
    likelihood_.emplace(sums, model_.m(), false, executor);
    conditioner_ = model_.method == Method::kVecchia ? std::make_unique<NeighborConditioner>(model_, l_, rows, executor)
                                                     : std::make_unique<Conditioner>(model_);
  }
  for (const CarriedTerm& term : model_.carried) carried_factors_.push_back(inducing_factor(term, executor));
  expansion_ = conditioner_->expansion(*likelihood_, l_);
}

void Posterior::start_batch(const Request& request, Batch& batch) const {
  const Index m = model_.m();
  const Index p = likelihood_->p();
  auto v = batch.e.leftCols(m);
  if (m > 0) batch.target->covariance(v, model_.inducing);
  l_.whiten(v);
  batch.e.middleCols(likelihood_->m(), p) = gather_rows(request.h, batch.points, v.rows());
  batch.e.rightCols(1).setZero();
  if (!request.variance) return;
  batch.omega = model_.method == Method::kSr ? Vector::Zero(v.rows()) : Vector(batch.target->variance() - row_norms(v));
}

// A point's columns are sd K_uu^-1 k_u*, which at a carried point is sd in that point's column.
void Posterior::add_carried(std::vector<TargetBlock>& targets, Batch& batch) const {
  Index at = model_.m();
  for (std::size_t which = 0; which < targets.size(); ++which) {
    const CarriedTerm& term = model_.carried[which];
    const double sd = carried_sd(term);
    auto z = batch.e.middleCols(at, term.m());
    targets[which].select(batch.points, z.rows());
    targets[which].covariance(z, term.inducing);
    if (term.is_independent) {
      z /= sd;
    } else {
      carried_factors_[which].whiten(z);
    }
    if (batch.omega.size() > 0) batch.omega += targets[which].variance() - row_norms(z);
    if (batch.joint != nullptr) scatter_rows(batch.joint->explained.middleCols(at, term.m()), batch.points, z);
    if (!term.is_independent) {
      carried_factors_[which].unwhiten(z);
      z *= sd;
    }
    at += term.m();
  }
}

void Posterior::finish_batch(const Request& request, const Batch& batch, Prediction& result, Matrix& loadings) const {
  scatter_rows(result.mean, batch.points, -product(batch.e, likelihood_->q.col(0)));
  if (!request.variance) return;
  const Matrix own = likelihood_->loadings(batch.e, request.with_trend);
  const Vector omega = batch.omega.cwiseMax(0);
  scatter_rows(result.omega, batch.points, omega);
  scatter_rows(result.variance, batch.points, omega + row_norms(own));
  if (request.normals.size() > 0)
    scatter_rows(result.draws, batch.points, product(own, request.normals.topRows(own.cols())));
  if (request.joint) scatter_rows(loadings, batch.points, own);
}

Prediction Posterior::predict(const Request& request, const Executor& executor) const {
  const Index count = request.target.count();
  const Index m = likelihood_->m();
  const Index p = likelihood_->p();
  Prediction result;
  if (!request.variance && expansion_) {
    result.mean = covariance_times(request.target, *expansion_->features, expansion_->weights, executor);
    add_product(result.mean, request.h, likelihood_->q.block(m, 0, p, 1), -1);
    return result;
  }
  result.mean.resize(count);
  result.variance.resize(request.variance ? count : 0);
  result.omega.resize(result.variance.size());
  result.unconditioned.resize(result.variance.size());
  result.draws.setZero(count, request.normals.cols());
  JointParts joint = conditioner_->joint_parts(request.joint ? count : 0, request.k);
  Matrix loadings(request.joint ? count : 0, m + (request.with_trend ? p : 0));

  const PointGroups groups = request.target.is_sum() ? groups_of_sums(request.target)
                                                     : conditioner_->group(request.anchors, request.k, executor);
  const std::vector<Range> batches = batches_of(groups, conditioner_->groups_per_task(request.k));
  std::vector<Workspace> workspaces =
      executor.copies(Workspace{TargetBlock(request.target),
                                std::vector<TargetBlock>(request.carried.begin(), request.carried.end()),
                                conditioner_->step(request.k),
                                {}});
  executor.run(static_cast<Index>(batches.size()), [&](Index task, int worker) {
    Workspace& work = workspaces[worker];
    const Range which = batches[task];
    const int* points = &groups.points[groups.starts[which.start]];
    const Index size = groups.starts[which.end()] - groups.starts[which.start];
    work.target.select(points, size);
    Batch batch{&groups,
                which,
                points,
                &work.target,
                work.stacked.shape(size, m + p + 1),
                {},
                request.joint ? &joint : nullptr};
    start_batch(request, batch);
    add_carried(work.carried, batch);
    scatter_rows(result.unconditioned, points, batch.omega);
    work.condition(batch);
    finish_batch(request, batch, result, loadings);
  });
  if (!request.joint) return result;

  if (model_.method == Method::kSr) {
    result.covariance.setZero(count, count);
  } else {
    result.covariance = conditioner_->conditioned_prior(request.target, joint, executor);
    for (const Target& term : request.carried) result.covariance += prior_covariance(term, executor);
    add_outer(result.covariance, joint.explained, -1, executor);
  }
  add_outer(result.covariance, loadings, 1, executor);
  mirror(result.covariance);
  result.covariance.diagonal() = result.variance;
  result.neighbors = std::move(joint.neighbors);
  return result;
}

// Under vecchia a block is conditioned on training rows and earlier points alike. Under exact, all training rows are
// taken out first, as if they were inducing points with noise.
BlockFactor Posterior::residual_factor(const ConstMatrixRef& x, const ConstVectorMap& noise, BlockPlan plan,
                                       const Executor& executor) const {
  plan.given = given_rows();
  const Index count = plan.given + x.rows();
  Matrix inputs(count, x.cols());
  if (plan.given > 0) inputs.topRows(plan.given) = rows_.x;
  inputs.bottomRows(x.rows()) = x;

  Vector all_noise(count);
  all_noise << rows_.noise(model_.sigma, {0, plan.given}), noise;
  if (model_.nugget > 0 && plan.given > 0) {
    all_noise.head(plan.given) += model_.nugget * model_.kernel.diagonal(model_.kernel.features(rows_.x));
  }
  const auto* dense = dynamic_cast<const DenseConditioner*>(conditioner_.get());
  const Spanned spanned{model_.kernel, dense != nullptr ? dense->whitening().features() : model_.inducing, 0};
  return residual_blocks(spanned, dense != nullptr ? dense->whitening().factor() : l_,
                         Embedding(model_.kernel, model_.factors, inputs), {inputs.data(), count, x.cols()}, all_noise,
                         plan, executor);
}

BlockFactor Posterior::carried_residual_factor(Index which, const ConstMatrixMap& x, const ConstVectorMap& noise,
                                               const BlockPlan& plan, const Executor& executor) const {
  const CarriedTerm& term = model_.carried.at(which);
  return residual_blocks(term, carried_factors_[which], Embedding(term.kernel, {}, x), x, noise, plan, executor);
}

}  // namespace sparsegp
