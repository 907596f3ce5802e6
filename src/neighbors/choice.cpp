#include "neighbors/choice.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace sparsegp {

void NeighborChoice::Conditioning::start(const ConstMatrixRef& lower, const ConstMatrixRef& explained, Index most) {
  MatrixMap given = covariance.shape_aligned(lower.rows(), lower.rows());
  given = lower;
  add_small_product(given, explained, as_transposed(explained), -1, Part::kLower);
  factor.shape_aligned(given.rows(), most);
  rank = 0;
  left = given.diagonal();
  weights.resize(most);
}

void NeighborChoice::Conditioning::add(Index pivot) {
  if (!(left(pivot) > 0)) return;
  MatrixMap l = factor.get();
  weights.head(rank) = l.row(pivot).head(rank);
  auto column = l.col(rank);
  ops().combine(column.data(), columns_of(l.leftCols(rank)), weights.data(), l.rows());
  const MatrixMap lower = covariance.get();
  const Index below = lower.rows() - pivot;
  const double scale = 1 / std::sqrt(left(pivot));
  column.head(pivot) = (lower.row(pivot).head(pivot).transpose() - column.head(pivot)) * scale;
  column.tail(below) = (lower.col(pivot).tail(below) - column.tail(below)) * scale;
  left -= column.cwiseAbs2();
  ++rank;
}

// The members are the nearest candidates that are taken for sure, the block, and then the other candidates.
bool NeighborChoice::start(const int* rows, Index size, Index sure, Index count, const std::vector<int>& candidates) {
  // Keeps variances above rounding error, where the rows have no noise.
  constexpr double kNugget = 1e-10;
  members_.assign(candidates.begin(), candidates.end());
  members_.insert(members_.begin() + sure, rows, rows + size);
  const auto all = static_cast<Index>(members_.size());
  MatrixMap features = gathered_.shape(all, features_->rows());
  for (Index i = 0; i < all; ++i) features.row(i) = features_->col(members_[i]).transpose();
  MatrixMap joint = joint_.shape_aligned(all, all);
  block_.values(joint, features, features, Part::kLower);
  for (Index i = 0; i < all; ++i) joint(i, i) = joint(i, i) * (1 + kNugget) + (*noise_)(members_[i]);
  if (!ops().factor(view(joint.leftCols(sure + size)))) return false;

  const Index rest = all - sure - size;
  const auto by_sure = joint.block(sure + size, 0, rest, sure);
  const auto by_block = joint.block(sure + size, sure, rest, size);
  alone_.start(joint.bottomRightCorner(rest, rest), by_sure, count - sure);
  with_block_.start(alone_.covariance.get(), by_block, count - sure);
  return true;
}

// A candidate lowers the block's log determinant by as much as the block lowers the candidate's log variance.
double NeighborChoice::choose(const int* rows, Index size, Index count, std::vector<int>& candidates, bool by_gain) {
  if (static_cast<Index>(candidates.size()) <= count) return 0;
  // The factor takes a whole number of pads.
  const Index sure = padded(std::max<Index>(count / 2 - kPad + 1, 0) + size) - size;
  const bool factors = sure < count && start(rows, size, sure, count, candidates);
  candidates.resize(factors ? sure : count);
  double fall = 0;
  while (static_cast<Index>(candidates.size()) < count) {
    int* others = &members_[sure + size];
    gains_ = alone_.left.cwiseQuotient(with_block_.left.cwiseMax(1e-300));
    // Of gains that differ only by rounding error, the nearest candidate's counts.
    const double enough = by_gain ? gains_.maxCoeff() * (1 - 1e-9) : 0;
    Index best = 0;
    while (best < gains_.size() && !(others[best] >= 0 && gains_(best) >= enough)) ++best;
    if (best == gains_.size()) break;
    candidates.push_back(std::exchange(others[best], -1));
    fall += std::log(gains_(best));
    alone_.add(best);
    with_block_.add(best);
    alone_.left(best) = -1;
  }
  return fall;
}

}  // namespace sparsegp
