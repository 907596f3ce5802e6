#include "model/target.h"

#include <vector>

namespace sparsegp {
namespace {

// Where each run of equal rows starts.
std::vector<int> run_starts(const ConstMatrixRef& x) {
  std::vector<int> starts;
  for (Index i = 0; i < x.rows(); ++i) {
    if (i == 0 || x.row(i) != x.row(i - 1)) starts.push_back(static_cast<int>(i));
  }
  return starts;
}

// The gradient of k(x, features) v in each row of x, for one column v.
Matrix input_gradients(const Kernel& kernel, KernelBlock& block, const ConstMatrixRef& x,
                       const ConstMatrixRef& features, const ConstMatrixRef& v) {
  const Matrix own = kernel.features(x);
  Matrix pull = Matrix::Zero(own.rows(), own.cols());
  Vector unused = Vector::Zero(kernel.parameter_count());
  const Range all{0, features.rows()};
  for (Index which = 0; which < all.pieces(kBlockRows); ++which) {
    const Range rows = all.piece(which, kBlockRows);
    const auto tile = features.middleRows(rows.start, rows.size);
    const Matrix adjoint = v.middleRows(rows.start, rows.size).replicate(1, own.rows());
    block.prepare(tile, own);
    block.contract(adjoint, tile, own, unused, &pull);
  }
  return kernel.input_adjoint(own, pull);
}

// covariance_times() for slopes whose points come in runs, each of which needs one gradient for all its directions.
Matrix slopes_in_runs(const Target& target, const std::vector<int>& starts, const ConstMatrixRef& features,
                      const ConstMatrixRef& v, const Executor& executor) {
  Matrix result(target.x.rows(), 1);
  const auto runs = static_cast<Index>(starts.size());
  std::vector<KernelBlock> blocks = executor.copies(KernelBlock(target.kernel));
  executor.for_blocks({0, runs}, kBlockRows / 2, [&](Range some, int worker) {
    const Matrix x = gather_rows(target.x, &starts[some.start], some.size);
    const Matrix gradients = input_gradients(target.kernel, blocks[worker], x, features, v);
    for (Index run = some.start; run < some.end(); ++run) {
      const Index size = (run + 1 < runs ? starts[run + 1] : result.rows()) - starts[run];
      result.middleRows(starts[run], size) =
          target.direction.middleRows(starts[run], size).lazyProduct(gradients.row(run - some.start).transpose());
    }
  });
  return result;
}

}  // namespace

TargetBlock::Run TargetBlock::run(Index which) const {
  const Index start = target_->starts[runs_[which]];
  const Index size = target_->starts[runs_[which] + 1] - start;
  return {target_->kernel.features(target_->x.middleRows(start, size)), target_->weights.segment(start, size)};
}

Vector TargetBlock::sum_covariance(const Run& run, const ConstMatrixRef& features) {
  constexpr Index kWidth = 16;  // So that a tile stays in the first-level cache.
  const Range down{0, features.rows()};
  const Range across{0, run.weights.size()};
  Vector result = Vector::Zero(down.size);
  for (Index i = 0; i < down.pieces(kMaxDepth); ++i) {
    const Range rows = down.piece(i, kMaxDepth);
    for (Index j = 0; j < across.pieces(kWidth); ++j) {
      const Range points = across.piece(j, kWidth);
      MatrixMap tile = tile_.shape(rows.size, points.size);
      block_.values(tile, features.middleRows(rows.start, rows.size),
                    run.features.middleRows(points.start, points.size));
      add_small_product(result.segment(rows.start, rows.size), tile,
                        as_is(run.weights.segment(points.start, points.size)));
    }
  }
  return result;
}

Vector TargetBlock::sum_variances() {
  Vector result(runs_.size());
  for (Index i = 0; i < result.size(); ++i) {
    const Run own = run(i);
    result(i) = own.weights.dot(sum_covariance(own, own.features));
  }
  return result;
}

Matrix prior_covariance(const Target& target, const Executor& executor) {
  const Matrix features = target.kernel.features(target.x);
  Matrix result(features.rows(), features.rows());
  std::vector<KernelBlock> blocks = executor.copies(KernelBlock(target.kernel));
  executor.for_blocks({0, features.rows()}, kBlockRows / 2, [&](Range strip, int worker) {
    blocks[worker].values(result.middleCols(strip.start, strip.size), features,
                          features.middleRows(strip.start, strip.size));
  });
  return result;
}

Matrix covariance_times(const Target& target, const ConstMatrixRef& features, const ConstMatrixRef& v,
                        const Executor& executor) {
  if (target.direction.size() > 0 && v.cols() == 1 && !target.kernel.terms().empty()) {
    const std::vector<int> starts = run_starts(target.x);
    if (2 * static_cast<Index>(starts.size()) <= target.x.rows()) {
      return slopes_in_runs(target, starts, features, v, executor);
    }
  }
  Matrix result = Matrix::Zero(target.x.rows(), v.cols());
  std::vector<TargetBlock> blocks = executor.copies(TargetBlock(target));
  executor.for_blocks({0, result.rows()}, kBlockRows / 2, [&](Range points, int worker) {
    blocks[worker].select(numbers_in(points).data(), points.size);
    blocks[worker].add_covariance_times(result.middleRows(points.start, points.size), features, v);
  });
  return result;
}

}  // namespace sparsegp
