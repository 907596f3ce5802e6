#include "model/posterior.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

namespace sparsegp {
namespace {

// The lower triangle of c += alpha a a'
void add_outer(Matrix& c, const ConstMatrixRef& a, double alpha, const Executor& executor) {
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
  Conditioner::Step condition;
  Buffer stacked;
};

// What the batches of one request share.
struct Posterior::Gathered {
  Vector carried_variance;  // See CarriedPredictor::add_prior().
  Matrix carried_covariance;
  Matrix sparse_draws;  // Of the sparse part of u given the rest, with a row for each draw.
  Matrix loadings;      // For a joint covariance, with each point's sparse columns.
  SparseRows sparse;
};

Posterior::Posterior(Model model, Sums sums, const Rows& rows, const Executor& executor)
    : model_(std::move(model)), rows_(rows), l_(inducing_factor(model_, executor)) {
  if (model_.method == Method::kExact) {
    auto dense = std::make_unique<DenseWhitening>(rows);
    sums = dense->sums(model_, executor);
    conditioner_ = std::make_unique<DenseConditioner>(model_, std::move(dense));
  } else {
    conditioner_ = model_.method == Method::kVecchia ? std::make_unique<NeighborConditioner>(model_, l_, rows, executor)
                                                     : std::make_unique<Conditioner>(model_);
  }
  // The fit has had room for this factor.
  const Likelihood& likelihood = likelihood_.emplace(std::move(sums), model_.m(), model_.carried, nullptr,
                                                     std::numeric_limits<double>::infinity(), executor);
  for (const CarriedTerm& term : model_.carried) carried_.emplace_back(term, model_.m(), likelihood, executor);
  expansion_ = conditioner_->expansion(likelihood, l_);
}

void Posterior::start_batch(const Request& request, const Gathered& gathered, Batch& batch) const {
  const Index m = model_.m();
  const Index p = likelihood_->p();
  auto v = batch.e.leftCols(m);
  if (m > 0) batch.target->covariance(v, model_.inducing);
  l_.whiten(v);
  batch.e.middleCols(m, model_.dense_count()).setZero();
  batch.e.middleCols(likelihood_->m(), p) = gather_rows(request.h, batch.points, v.rows());
  batch.e.rightCols(1).setZero();
  if (!request.variance) return;
  batch.omega = gather_rows(gathered.carried_variance, batch.points, v.rows());
  if (has_residual()) batch.omega += batch.target->variance() - row_norms(v);
  for (const int which : request.carried) carried_[which].add_columns(request.target, batch);
}

void Posterior::finish_batch(const Request& request, Batch& batch, Prediction& result, Gathered& gathered) const {
  likelihood_->eliminate(batch.e, batch.sparse);
  scatter_rows(result.mean, batch.points, -product(batch.e, likelihood_->q.col(0)));
  if (!request.variance) return;
  const Matrix own = likelihood_->loadings(batch.e, request.with_trend);
  const Vector omega = batch.omega.cwiseMax(0);
  Vector variance = omega + row_norms(own);
  if (model_.sparse_count() > 0) variance += likelihood_->sparse_factor().whitened(batch.sparse).squared_norms();
  scatter_rows(result.omega, batch.points, omega);
  scatter_rows(result.variance, batch.points, variance);
  if (request.normals.size() > 0) {
    Matrix draws = product(own, request.normals.topRows(own.cols()));
    add_product(draws, batch.sparse, gathered.sparse_draws);
    scatter_rows(result.draws, batch.points, draws);
  }
  if (!request.joint) return;
  scatter_rows(gathered.loadings, batch.points, own);
  for (Index i = 0; i < own.rows(); ++i) gathered.sparse[batch.points[i]] = std::move(batch.sparse[i]);
}

// A mean alone has no need of the carried terms' columns.
void Posterior::add_carried_means(const Request& request, Vector& mean, const Executor& executor) const {
  for (const int which : request.carried) carried_[which].add_mean(request.target, mean, executor);
}

Prediction Posterior::predict(const Request& request, const Executor& executor) const {
  const Index count = request.target.count();
  const Index m = likelihood_->m();
  const Index p = likelihood_->p();
  Prediction result;
  if (!request.variance && expansion_) {
    result.mean = Vector::Zero(count);
    if (expansion_->weights.size() > 0) {
      result.mean = covariance_times(request.target, *expansion_->features, expansion_->weights, executor);
    }
    add_product(result.mean, request.h, likelihood_->q.block(m, 0, p, 1), -1);
    add_carried_means(request, result.mean, executor);
    return result;
  }
  result.mean.resize(count);
  result.variance.resize(request.variance ? count : 0);
  result.omega.resize(result.variance.size());
  result.unconditioned.resize(result.variance.size());
  result.draws.setZero(count, request.normals.cols());
  const Index joint_count = request.joint ? count : 0;
  JointParts joint = conditioner_->joint_parts(joint_count, request.k);
  Gathered gathered{Vector::Zero(result.variance.size()), Matrix(), Matrix(),
                    Matrix(joint_count, m + (request.with_trend ? p : 0)), SparseRows(joint_count)};
  if (request.variance && request.with_omega && !request.carried.empty()) {
    gathered.carried_covariance.setZero(joint_count, joint_count);
    Matrix* covariance = request.joint ? &gathered.carried_covariance : nullptr;
    for (const int which : request.carried) {
      carried_[which].add_prior(request.target, gathered.carried_variance, covariance, executor);
    }
  }
  if (model_.sparse_count() > 0 && request.normals.size() > 0) {
    gathered.sparse_draws =
        likelihood_->sparse_factor().unwhitened(transposed(request.normals.bottomRows(model_.sparse_count())));
  }

  const PointGroups groups = request.target.is_sum() ? groups_of_sums(request.target)
                                                     : conditioner_->group(request.anchors, request.k, executor);
  const std::vector<Range> batches = batches_of(groups, conditioner_->groups_per_task(request.k));
  std::vector<Workspace> workspaces =
      executor.copies(Workspace{TargetBlock(request.target), conditioner_->step(request.k), {}});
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
                SparseRows(size),
                {},
                request.joint ? &joint : nullptr};
    start_batch(request, gathered, batch);
    scatter_rows(result.unconditioned, points, batch.omega);
    work.condition(batch);
    finish_batch(request, batch, result, gathered);
  });
  if (!request.variance) add_carried_means(request, result.mean, executor);
  if (!request.joint) return result;

  result.covariance = joint_covariance(request, joint, gathered, executor);
  result.covariance.diagonal() = result.variance;
  result.neighbors = std::move(joint.neighbors);
  return result;
}

Matrix Posterior::joint_covariance(const Request& request, const JointParts& joint, const Gathered& gathered,
                                   const Executor& executor) const {
  const Index count = request.target.count();
  Matrix result =
      has_residual() ? conditioner_->conditioned_prior(request.target, joint, executor) : Matrix::Zero(count, count);
  add_outer(result, joint.explained.rightCols(joint.explained.cols() - (has_residual() ? 0 : model_.m())), -1,
            executor);
  if (gathered.carried_covariance.size() > 0) result += gathered.carried_covariance;
  add_outer(result, gathered.loadings, 1, executor);
  if (model_.sparse_count() > 0) {
    const SparseCholesky::Whitened whitened = likelihood_->sparse_factor().whitened(gathered.sparse);
    add_outer(result, joint.sparse_explained, -1);
    add_outer(result, whitened.head, 1);
    add_outer(result, whitened.tail, 1, executor);
  }
  mirror(result);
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
  return residual_blocks(term, carried_[which].factor(), Embedding(term.kernel, {}, x), x, noise, plan, executor);
}

}  // namespace sparsegp
