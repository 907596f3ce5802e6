// With E = K_ff - Z Z', taking row j appends z = E[, j] / sqrt(E_jj) to Z.
#include <cmath>

#include "inducing/selection.h"
#include "kernel/kernel_block.h"

namespace sparsegp {
namespace {

// The best of 59 random rows is in the top 5% with probability 0.95.
constexpr Index kCandidates = 59;
// A row with less than this share of its variance left repeats the rows already taken.
constexpr double kExhausted = 1e-12;
constexpr Index kRowsPerTask = 4 * kBlockRows;

class Selector {
 public:
  Selector(const Kernel& kernel, const Pool& pool, Rule rule, Index m, const Executor& executor)
      : rule_(rule),
        executor_(executor),
        blocks_(executor.copies(KernelBlock(kernel))),
        features_(kernel.features(pool.x)),
        prior_(kernel.diagonal(features_)),
        left_(prior_),
        noise_(pool.noise),
        z_(pool.x.rows(), m),
        p_(pool.x.rows(), rule == Rule::kLikelihood ? m : 0) {
    if (rule == Rule::kLikelihood) solved_ = pool.residual.cwiseQuotient(noise_);
  }

  // Takes one more row and returns it, or -1 if none adds anything.
  int take(Random& random) {
    std::vector<int> rows;
    for (Index i = 0; i < left_.size(); ++i) {
      if (left_(i) > kExhausted * prior_(i)) rows.push_back(static_cast<int>(i));
    }
    if (rows.empty()) return -1;
    if (rule_ == Rule::kVariance || rule_ == Rule::kEntropy) {
      // Variances that differ only by rounding error are ties.
      int best = rows[0];
      for (const int row : rows) best = left_(row) > left_(best) * (1 + 1e-9) ? row : best;
      rows.assign(1, best);
    } else {
      const Index count = std::min(kCandidates, static_cast<Index>(rows.size()));
      random.shuffle(rows, count);
      rows.resize(count);
    }

    const Matrix steps = candidate_steps(rows);
    Index best = 0;
    if (rule_ == Rule::kSgma) steps.colwise().squaredNorm().maxCoeff(&best);
    if (rule_ == Rule::kLikelihood) best = take_by_likelihood(steps);
    z_.col(taken_++) = steps.col(best);
    left_ -= steps.col(best).cwiseAbs2();
    // Under entropy a row keeps some variance once taken, and so do its repeats; none of them is wanted again.
    for (Index i = 0; i < left_.size(); ++i) {
      if (features_.row(i) == features_.row(rows[best])) left_(i) = 0;
    }
    return rows[best];
  }

 private:
  // A column z for each candidate.
  Matrix candidate_steps(const std::vector<int>& rows) {
    const auto count = static_cast<Index>(rows.size());
    Matrix points(count, features_.cols());
    Matrix known(taken_, count);
    Vector scale(count);
    for (Index c = 0; c < count; ++c) {
      points.row(c) = features_.row(rows[c]);
      known.col(c) = z_.row(rows[c]).head(taken_).transpose();
      scale(c) = 1 / std::sqrt(left_(rows[c]) + (rule_ == Rule::kEntropy ? noise_(rows[c]) : 0));
    }
    Matrix steps(features_.rows(), count);
    executor_.for_blocks({0, steps.rows()}, kRowsPerTask, [&](Range block, int worker) {
      auto out = steps.middleRows(block.start, block.size);
      blocks_[worker].values(out, features_.middleRows(block.start, block.size), points);
      add_product(out, z_.block(block.start, 0, block.size, taken_), known, -1);
      for (Index c = 0; c < count; ++c) out.col(c) *= scale(c);
    });
    return steps;
  }

  // C^-1 = diag(1 / s) - P P' for C = Z Z' + diag(s), and each step is a rank-one update of it.
  Index take_by_likelihood(const Matrix& steps) {
    Matrix projected = Matrix::Zero(taken_, steps.cols());
    const Range all{0, steps.rows()};
    executor_.add_tasks(projected, all.pieces(kRowsPerTask), [&](Index task, int) {
      const Range block = all.piece(task, kRowsPerTask);
      return inner(p_.block(block.start, 0, block.size, taken_), steps.middleRows(block.start, block.size));
    });
    Vector t(steps.cols());
    Vector gain(steps.cols());
    const Matrix pull = inner(steps, solved_);
    const Vector precision = noise_.cwiseInverse();
    for (Index c = 0; c < steps.cols(); ++c) {
      t(c) = 1 + std::max(steps.col(c).cwiseAbs2().dot(precision) - projected.col(c).squaredNorm(), 0.0);
      gain(c) = pull(c, 0) * pull(c, 0) / t(c) - std::log(t(c));
    }
    Index best = 0;
    gain.maxCoeff(&best);
    Vector direction = steps.col(best).cwiseProduct(precision);
    add_product(direction, p_.leftCols(taken_), projected.col(best), -1);
    p_.col(taken_) = direction / std::sqrt(t(best));
    solved_ -= direction * (pull(best, 0) / t(best));
    return best;
  }

  Rule rule_;
  Executor executor_;
  std::vector<KernelBlock> blocks_;
  Matrix features_;
  Vector prior_;
  Vector left_;  // The diagonal of E.
  Vector noise_;
  Matrix z_;
  Matrix p_;
  Vector solved_;  // C^-1 (y - H beta)
  Index taken_ = 0;
};

}  // namespace

std::vector<int> greedy_rows(const Kernel& kernel, const Pool& pool, Rule rule, Index m, Random& random,
                             const Executor& executor) {
  Selector selector(kernel, pool, rule, m, executor);
  std::vector<int> rows;
  while (static_cast<Index>(rows.size()) < m) {
    const int row = selector.take(random);
    if (row < 0) break;
    rows.push_back(row);
  }
  return rows;
}

}  // namespace sparsegp
