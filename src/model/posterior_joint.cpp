#include <algorithm>
#include <vector>

#include "model/posterior_parts.h"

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

}  // namespace

// The prior covariance of f_* - A y, where the rows of A are the points' weights: J K J' for J = [I, -A], over the new
// points and the training rows that any of them uses. K is made a strip at a time.
Matrix Posterior::conditioned_prior(const Request& request, const Matrix& weights, const Executor& executor) const {
  const Index count = weights.cols();
  const Index k = weights.rows();
  std::vector<int> used(request.neighbors.data(), request.neighbors.data() + k * count);
  std::sort(used.begin(), used.end());
  used.erase(std::unique(used.begin(), used.end()), used.end());
  const Range all{0, count + static_cast<Index>(used.size())};

  Matrix features(all.size, model_.kernel.feature_count());
  features.topRows(count) = model_.kernel.features(request.target.x);
  for (Index i = count; i < all.size; ++i) features.row(i) = columns_.features.col(used[i - count]).transpose();
  IndexMatrix members(k + 1, count);
  Matrix coefficients(k + 1, count);
  for (Index j = 0; j < count; ++j) {
    for (Index at = 0; at < k; ++at) {
      const auto found = std::lower_bound(used.begin(), used.end(), request.neighbors(at, j));
      members(at, j) = static_cast<int>(count + (found - used.begin()));
      coefficients(at, j) = -weights(at, j);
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
  std::vector<KernelBlock> blocks = executor.copies(KernelBlock(model_.kernel));
  std::vector<Buffer> buffers = executor.copies(Buffer());
  executor.for_blocks(all, kStrip, [&](Range strip, int worker) {
    MatrixMap both = buffers[worker].shape(strip.size, all.size + count);
    blocks[worker].values(both.leftCols(all.size), features.middleRows(strip.start, strip.size), features);
    for (Index i = std::max(strip.start, count); i < strip.end(); ++i) {
      both(i - strip.start, i) = both(i - strip.start, i) * (1 + model_.nugget) + columns_.noise(used[i - count]);
    }
    times_j(both.rightCols(count), both.leftCols(all.size));
    copy_transposed(half.middleCols(strip.start, strip.size), both.rightCols(count));
  });
  Matrix result(count, count);
  executor.for_blocks({0, count}, kStrip, [&](Range strip, int) {
    times_j(result.middleRows(strip.start, strip.size), half.middleRows(strip.start, strip.size));
  });
  return result;
}

Matrix Posterior::joint_covariance(const Request& request, const Joint& joint, const Executor& executor) const {
  const Index count = request.target.x.rows();
  Matrix result;
  if (model_.method == Method::kVecchia) {
    result = conditioned_prior(request, joint.weights, executor);
  } else {
    result.setZero(count, count);
    if (model_.method != Method::kSr) {
      const Matrix features = model_.kernel.features(request.target.x);
      std::vector<KernelBlock> blocks = executor.copies(KernelBlock(model_.kernel));
      executor.for_blocks({0, count}, kBlockRows / 2, [&](Range strip, int worker) {
        blocks[worker].values(result.middleCols(strip.start, strip.size), features,
                              features.middleRows(strip.start, strip.size));
      });
    }
  }
  if (model_.method != Method::kSr) add_outer(result, joint.explained, -1, executor);
  add_outer(result, joint.loadings, 1, executor);
  mirror(result);
  return result;
}

}  // namespace sparsegp
