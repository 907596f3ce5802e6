// What is predicted at new points: the function, some of its terms, its slope, or its weighted sums over runs of
// points. Each is linear in the function, so prediction needs only its covariance with the function and its own
// variance.
#ifndef SPARSEGP_MODEL_TARGET_H_
#define SPARSEGP_MODEL_TARGET_H_

#include <vector>

#include "kernel/kernel_block.h"
#include "numeric/parallel.h"

namespace sparsegp {

struct Target {
  Kernel kernel;  // With the terms that are wanted.
  ConstMatrixMap x;
  ConstMatrixMap direction;  // How x moves, for a slope; otherwise empty.
  // For sums, each row's weight, and where each run of rows starts and the last one ends. A run then counts as a point.
  ConstVectorMap weights{nullptr, 0};
  std::vector<int> starts{};

  [[nodiscard]] bool is_sum() const { return !starts.empty(); }
  [[nodiscard]] Index count() const { return is_sum() ? static_cast<Index>(starts.size()) - 1 : x.rows(); }
};

// One thread's view of a block of the points.
class TargetBlock {
 public:
  explicit TargetBlock(const Target& target) : target_(&target), block_(target.kernel) {}

  void select(const int* points, Index count) {
    if (target_->is_sum()) {
      runs_.assign(points, points + count);
      return;
    }
    features_ = target_->kernel.features(gather_rows(target_->x, points, count));
    if (is_slope()) tangents_ = target_->kernel.tangents(features_, gather_rows(target_->direction, points, count));
  }

  [[nodiscard]] Vector variance() {
    if (target_->is_sum()) return sum_variances();
    return is_slope() ? target_->kernel.slope_variance(features_, tangents_) : target_->kernel.diagonal(features_);
  }

  // The covariance of out.rows() points, from the block's `first`, with the function at the given features.
  void covariance(MatrixRef out, const ConstMatrixRef& features, Index first = 0) {
    if (target_->is_sum()) {
      for (Index i = 0; i < out.rows(); ++i) out.row(i) = sum_covariance(run(first + i), features).transpose();
      return;
    }
    const auto own = features_.middleRows(first, out.rows());
    if (is_slope()) {
      block_.slopes(out, own, tangents_.middleRows(first, out.rows()), features);
    } else {
      block_.values(out, own, features);
    }
  }

  // out += Cov(block, f) v for the function at many rows, a tile at a time.
  void add_covariance_times(MatrixRef out, const ConstMatrixRef& features, const ConstMatrixRef& v) {
    const Range all{0, features.rows()};
    for (Index which = 0; which < all.pieces(kMaxDepth); ++which) {
      const Range rows = all.piece(which, kMaxDepth);
      MatrixMap tile = tile_.shape(out.rows(), rows.size);
      covariance(tile, features.middleRows(rows.start, rows.size));
      add_product(out, tile, v.middleRows(rows.start, rows.size));
    }
  }

 private:
  [[nodiscard]] bool is_slope() const { return target_->direction.size() > 0; }

  struct Run {
    Matrix features;
    Vector weights;
  };
  [[nodiscard]] Run run(Index which) const;
  Vector sum_covariance(const Run& run, const ConstMatrixRef& features);
  Vector sum_variances();

  const Target* target_;
  std::vector<int> runs_;
  KernelBlock block_;
  Matrix features_;
  Matrix tangents_;
  Buffer tile_;
};

// Among the points, for a target that is not a slope.
Matrix prior_covariance(const Target& target, const Executor& executor);

// Cov(target, f at the features) v
Matrix covariance_times(const Target& target, const ConstMatrixRef& features, const ConstMatrixRef& v,
                        const Executor& executor);

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_TARGET_H_
