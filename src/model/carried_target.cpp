#include "model/carried_target.h"

#include <algorithm>
#include <map>
#include <utility>

namespace sparsegp {
namespace {

ConstMatrixMap map_of(const Matrix& x) { return {x.data(), x.rows(), x.cols()}; }

Matrix gathered_directions(const Target& target, const int* rows, Index count) {
  return target.direction.size() > 0 ? gather_rows(target.direction, rows, count) : Matrix();
}

// The rows of x that a point of the target is made of.
Range rows_of(const Target& target, int point) {
  if (!target.is_sum()) return {point, 1};
  return {target.starts[point], target.starts[point + 1] - target.starts[point]};
}

}  // namespace

CarriedPredictor::CarriedPredictor(const CarriedTerm& term, Index inducing, const Likelihood& likelihood,
                                   const Executor& executor)
    : term_(&term), first_(term.first + (term.is_sparse ? 0 : inducing)), weights_(term.levels, term.m()) {
  const Index first = first_ + (term.is_sparse ? likelihood.q.rows() : 0);
  for (Index c = 0; c < term.size(); ++c) weights_(c / term.m(), c % term.m()) = -likelihood.q_at(first + c, 0);
  if (has_prior()) l_ = inducing_factor(term, executor);
  if (term.form->is_exact()) return;
  point_loads_ = point_loads(term);
  weights_ = product(weights_, transposed(point_loads_));
  l_.whiten(weights_);
  l_.unwhiten(weights_);
}

Matrix CarriedPredictor::within_level(const Target& target, const int* rows, Index count) const {
  Matrix x = gather_rows(target.x, rows, count);
  Matrix direction = gathered_directions(target, rows, count);
  for (const std::optional<int>& factor : {term_->factor, term_->areas ? term_->areas->by : std::nullopt}) {
    if (factor) x.col(*factor).setOnes();
    if (factor && direction.size() > 0) direction.col(*factor).setZero();
  }
  if (term_->form->is_exact()) {
    // The loads are at most quadratic, so a central difference is their slope.
    const auto loads = [&](const ConstMatrixRef& at) { return transposed(term_loads(*term_, at).values); };
    return direction.size() > 0 ? Matrix((loads(x + direction) - loads(x - direction)) / 2) : loads(x);
  }
  const Target own{term_->kernel, map_of(x), map_of(direction)};
  TargetBlock block(own);
  block.select(numbers_in({0, count}).data(), count);
  Matrix result(count, term_->m());
  block.covariance(result, term_->inducing);
  return result;
}

void CarriedPredictor::add_mean(const Target& target, Vector& mean, const Executor& executor) const {
  executor.for_blocks({0, mean.size()}, kBlockRows, [&](Range rows, int) {
    const Matrix values = within_level(target, numbers_in(rows).data(), rows.size);
    if (!term_->factor) return add_product(mean.segment(rows.start, rows.size), values, transposed(weights_));
    for (Index i = 0; i < rows.size; ++i) {
      const std::optional<int> level = level_of(*term_, target.x, rows.start + i);
      if (level) mean(rows.start + i) += values.row(i).dot(weights_.row(*level));
    }
  });
}

void CarriedPredictor::add_prior(const Target& target, Vector& variance, Matrix* covariance,
                                 const Executor& executor) const {
  std::vector<int> points;
  std::vector<int> rows;
  std::vector<int> starts{0};
  for (int point = 0; point < target.count() && has_prior(); ++point) {
    const Range own = rows_of(target, point);
    for (auto row = static_cast<int>(own.start); row < own.end(); ++row) {
      if (!term_->form->is_exact() || !level_of(*term_, target.x, row)) rows.push_back(row);
    }
    if (static_cast<int>(rows.size()) == starts.back()) continue;
    points.push_back(point);
    starts.push_back(static_cast<int>(rows.size()));
  }
  if (points.empty()) return;

  const Matrix x = gather_rows(target.x, rows.data(), starts.back());
  const Matrix direction = gathered_directions(target, rows.data(), starts.back());
  const Matrix weights = target.is_sum() ? gather_rows(target.weights, rows.data(), starts.back()) : Matrix();
  if (!target.is_sum()) starts.clear();
  const Target residual{term_->kernel, map_of(x), map_of(direction), {weights.data(), weights.size()}, starts};
  std::vector<TargetBlock> blocks = executor.copies(TargetBlock(residual));
  executor.for_blocks({0, residual.count()}, residual.is_sum() ? 1 : kBlockRows, [&](Range some, int worker) {
    blocks[worker].select(numbers_in(some).data(), some.size);
    const Vector own = blocks[worker].variance();
    for (Index i = 0; i < some.size; ++i) variance(points[some.start + i]) += own(i);
  });
  if (covariance == nullptr) return;
  const Matrix prior = prior_covariance(residual, executor);
  for (Index j = 0; j < prior.cols(); ++j) {
    for (Index i = 0; i < prior.rows(); ++i) (*covariance)(points[i], points[j]) += prior(i, j);
  }
}

void CarriedPredictor::add_columns(const Target& target, Batch& batch) const {
  // A part is what one point of the batch has of one level.
  std::vector<std::pair<int, int>> parts;
  std::vector<int> rows;
  std::vector<int> part_of_row;
  std::map<int, int> part_of_level;
  for (int i = 0; i < batch.e.rows(); ++i) {
    const Range own = rows_of(target, batch.points[i]);
    part_of_level.clear();
    for (auto row = static_cast<int>(own.start); row < own.end(); ++row) {
      const std::optional<int> level = level_of(*term_, target.x, row);
      if (!level) continue;
      const auto [part, is_new] = part_of_level.emplace(*level, static_cast<int>(parts.size()));
      if (is_new) parts.emplace_back(i, *level);
      rows.push_back(row);
      part_of_row.push_back(part->second);
    }
  }
  if (parts.empty()) return;

  Matrix values = Matrix::Zero(static_cast<Index>(parts.size()), term_->m());
  const Range all{0, static_cast<Index>(rows.size())};
  for (Index which = 0; which < all.pieces(kBlockRows); ++which) {
    const Range some = all.piece(which, kBlockRows);
    Matrix own = within_level(target, &rows[some.start], some.size);
    if (target.is_sum()) own = gather_rows(target.weights, &rows[some.start], some.size).col(0).asDiagonal() * own;
    for (Index c = 0; c < own.cols(); ++c) {
      for (Index i = 0; i < some.size; ++i) values(part_of_row[some.start + i], c) += own(i, c);
    }
  }

  // `place` gives the row for a point of the batch.
  const auto scatter = [&](MatrixRef dense, SparseRows& sparse, const auto& place) {
    for (Index c = 0; c < values.cols(); ++c) {
      for (Index part = 0; part < values.rows(); ++part) {
        const auto column = static_cast<int>(first_ + parts[part].second * term_->m() + c);
        if (term_->is_sparse) {
          sparse[place(parts[part].first)].push_back({column, values(part, c)});
        } else {
          dense(place(parts[part].first), column) = values(part, c);
        }
      }
    }
  };
  if (!term_->form->is_exact()) {
    l_.whiten(values);
    const Vector explained = row_norms(values);
    for (Index part = 0; part < values.rows(); ++part) batch.omega(parts[part].first) -= explained(part);
    if (batch.joint != nullptr) {
      scatter(batch.joint->explained, batch.joint->sparse_explained, [&](int i) { return batch.points[i]; });
    }
    l_.unwhiten(values);
    values = product(values, point_loads_);
  }
  scatter(batch.e, batch.sparse, [](int i) { return i; });
}

}  // namespace sparsegp
