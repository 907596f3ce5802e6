#include <algorithm>
#include <vector>

#include "model/conditioner.h"

namespace sparsegp {

struct NeighborConditioner::Worker {
  Worker(const NeighborConditioner& owner, Index neighbors)
      : model(&owner.model()), k(neighbors), searcher(owner.search_), neighborhood(model->kernel, owner.columns_) {}

  void operator()(Batch& batch) {
    const Index first = batch.groups->starts[batch.which.start];
    for (Index group = batch.which.start; group < batch.which.end() && k > 0; ++group) {
      found.clear();
      searcher.add_neighbors(*batch.groups, group, k, found);
      // A large cell comes as several groups.
      if (found != rows) {
        rows = found;
        neighborhood.gather(rows.data(), static_cast<Index>(rows.size()), 0);
        neighborhood.factor_with_jitter(model->nugget);
      }
      const Range points = batch.groups->group(group);
      condition(batch, {points.start - first, points.size});
    }
    if (batch.joint != nullptr)
      scatter_rows(batch.joint->explained.leftCols(model->m()), batch.points, batch.e.leftCols(model->m()));
  }

  // b = R_NN^-1 R_N*, with R_N* = k_N* - V_N' v
  void condition(Batch& batch, Range points) {
    const Index size = neighborhood.size();
    const Index m = model->m();
    auto e = batch.e.middleRows(points.start, points.size);
    MatrixMap b = weights.shape_aligned(points.size, padded(size));
    b.rightCols(b.cols() - size).setZero();
    batch.target->covariance(b.leftCols(size), neighborhood.features(), points.start);
    MatrixMap columns = transposed_e.shape_aligned(neighborhood.width(), e.rows());
    copy_transposed(columns.topRows(m), e.leftCols(m));
    if (m > 0) neighborhood.subtract_inner(b.leftCols(size), columns.topRows(m));
    neighborhood.whiten(b);
    if (batch.omega.size() > 0) batch.omega.segment(points.start, points.size) -= row_norms(b);
    neighborhood.unwhiten(b);
    neighborhood.combine(columns, b);
    neighborhood.scatter(columns, -1, e, batch.sparse.begin() + points.start);
    for (Index i = 0; i < points.size && batch.joint != nullptr; ++i) {
      const int point = batch.points[points.start + i];
      std::copy(rows.begin(), rows.end(), &batch.joint->neighbors(0, point));
      batch.joint->weights.col(point).head(size) = b.row(i).head(size);
    }
  }

  const Model* model;
  Index k;
  SharedSearch::Searcher searcher;
  Neighborhood neighborhood;
  std::vector<int> found;
  std::vector<int> rows;
  Buffer weights;
  Buffer transposed_e;
};

NeighborConditioner::NeighborConditioner(const Model& model, const Cholesky& l, const Rows& rows,
                                         const Executor& executor)
    : Conditioner(model), x_(rows.x), search_(Embedding(model.kernel, model.factors, rows.x), rows.x, executor) {
  columns_.fill(model, l, rows, numbers_in({0, rows.n()}), executor);
}

// If every term is carried, the rows have nothing more to tell.
Index NeighborConditioner::usable(Index k) const { return model().kernel.terms().empty() ? 0 : std::min(k, x_.rows()); }

Conditioner::Step NeighborConditioner::step(Index k) const { return Worker(*this, usable(k)); }

JointParts NeighborConditioner::joint_parts(Index count, Index k) const {
  k = usable(k);
  JointParts parts = Conditioner::joint_parts(count, k);
  parts.neighbors.setZero(k, count);
  parts.weights.setZero(k, count);
  return parts;
}

// J runs over the new points and the training rows that any of them uses. K is made a strip at a time.
Matrix NeighborConditioner::conditioned_prior(const Target& target, const JointParts& joint,
                                              const Executor& executor) const {
  const Index count = joint.weights.cols();
  const Index k = joint.weights.rows();
  std::vector<int> used(joint.neighbors.data(), joint.neighbors.data() + k * count);
  std::sort(used.begin(), used.end());
  used.erase(std::unique(used.begin(), used.end()), used.end());
  const Range all{0, count + static_cast<Index>(used.size())};

  Matrix features(all.size, model().kernel.feature_count());
  features.topRows(count) = model().kernel.features(target.x);
  for (Index i = count; i < all.size; ++i) features.row(i) = columns_.features.col(used[i - count]).transpose();
  IndexMatrix members(k + 1, count);
  Matrix coefficients(k + 1, count);
  for (Index j = 0; j < count; ++j) {
    for (Index at = 0; at < k; ++at) {
      const auto found = std::lower_bound(used.begin(), used.end(), joint.neighbors(at, j));
      members(at, j) = static_cast<int>(count + (found - used.begin()));
      coefficients(at, j) = -joint.weights(at, j);
    }
    members(k, j) = static_cast<int>(j);
    coefficients(k, j) = 1;
  }
  // out = a J'
  const auto times_j = [&](MatrixRef out, const ConstMatrixRef& a) {
    for (Index j = 0; j < count; ++j) {
      ops().combine(&out(0, j), {a.data(), a.outerStride(), &members(0, j), k + 1}, &coefficients(0, j), a.rows());
    }
  };

  constexpr Index kStrip = 32;
  Matrix half(count, all.size);  // J K
  std::vector<KernelBlock> whole = executor.copies(KernelBlock(model().kernel));
  std::vector<KernelBlock> wanted = executor.copies(KernelBlock(target.kernel));
  std::vector<Buffer> buffers = executor.copies(Buffer());
  const auto add_strip = [&](Range strip, int worker) {
    MatrixMap both = buffers[worker].shape(strip.size, all.size + count);
    const auto down = features.middleRows(strip.start, strip.size);
    const Index with_target = strip.start < count ? all.size : count;
    wanted[worker].values(both.leftCols(with_target), down, features.topRows(with_target));
    if (strip.start >= count) {
      whole[worker].values(both.middleCols(count, all.size - count), down, features.bottomRows(all.size - count));
      for (Index i = strip.start; i < strip.end(); ++i) {
        both(i - strip.start, i) = both(i - strip.start, i) * (1 + model().nugget) + columns_.noise(used[i - count]);
      }
    }
    times_j(both.rightCols(count), both.leftCols(all.size));
    copy_transposed(half.middleCols(strip.start, strip.size), both.rightCols(count));
  };
  executor.for_blocks({0, count}, kStrip, add_strip);
  executor.for_blocks({count, all.size - count}, kStrip, add_strip);
  Matrix result(count, count);
  executor.for_blocks({0, count}, kStrip, [&](Range strip, int) {
    times_j(result.middleRows(strip.start, strip.size), half.middleRows(strip.start, strip.size));
  });
  return result;
}

LeftOut NeighborConditioner::left_out(const std::vector<int>& rows, Index k, const Likelihood& likelihood,
                                      const Executor& executor) const {
  const auto count = static_cast<Index>(rows.size());
  const PointGroups groups = search_.group(gather_rows(x_, rows.data(), count), k, executor);
  LeftOut result(count, likelihood);
  std::vector<Worker> workers = executor.copies(Worker(*this, k));
  executor.for_blocks({0, groups.count()}, groups_per_task(k), [&](Range some, int thread) {
    Worker& worker = workers[thread];
    for (Index group = some.start; group < some.end(); ++group) {
      const Range own = groups.group(group);
      worker.rows.clear();
      for (Index at = own.start; at < own.end(); ++at) worker.rows.push_back(rows[groups.points[at]]);
      worker.searcher.add_neighbors(groups, group, usable(k), worker.rows);
      std::rotate(worker.rows.begin(), worker.rows.begin() + own.size, worker.rows.end());
      worker.neighborhood.gather(worker.rows.data(), static_cast<Index>(worker.rows.size()), own.size);
      worker.neighborhood.factor_with_jitter(model().nugget);
      worker.neighborhood.leave_out(&groups.points[own.start], likelihood, result);
    }
  });
  return result;
}

}  // namespace sparsegp
