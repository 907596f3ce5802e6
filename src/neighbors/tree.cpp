#include "neighbors/tree.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

namespace sparsegp {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr Index kSampledRows = 63;
// A node with more leaves than this is cut at the median of a sample.
constexpr Index kLeavesCutExactly = 32;

std::uint64_t make_key(double distance, int number) {
  const auto rounded = static_cast<float>(distance < 1e37 ? distance : 1e37);
  std::uint32_t bits = 0;
  std::memcpy(&bits, &rounded, sizeof bits);
  return std::uint64_t{bits} << 32U | static_cast<std::uint32_t>(number);
}

double key_distance(std::uint64_t key) {
  const auto bits = static_cast<std::uint32_t>(key >> 32U);
  float rounded = 0;
  std::memcpy(&rounded, &bits, sizeof rounded);
  return rounded;
}

int key_number(std::uint64_t key) { return static_cast<int>(key & 0xFFFFFFFFU); }

// Quickselect, with partitions that do not branch. It overwrites the `values`.
template <typename Value>
Value order_statistic(std::vector<Value>& values, Index rank, std::vector<Value>& spare) {
  spare.resize(values.size());
  Value* from = values.data();
  Value* other = spare.data();
  auto size = static_cast<Index>(values.size());
  while (true) {
    const Value pivot =
        std::clamp(from[size / 2], std::min(from[0], from[size - 1]), std::max(from[0], from[size - 1]));
    Index below = 0;
    Index above = 0;
    for (Index i = 0; i < size; ++i) {
      const Value value = from[i];
      from[below] = value;
      other[above] = value;
      below += static_cast<Index>(value < pivot);
      above += static_cast<Index>(value > pivot);
    }
    if (rank < below) {
      size = below;
    } else if (rank < size - above) {
      return pivot;
    } else {
      rank -= size - above;
      size = above;
      std::swap(from, other);
    }
  }
}

// Cuts a node's rows in two and keeps their order, so that the result is the same under every standard library.
class Cutter {
 public:
  Cutter(const Matrix& points, Index leaf_size) : points_(&points), leaf_size_(leaf_size) {}

  // Returns the size of the left part.
  Index cut(int* rows, Index size) {
    const Index axis = widest_axis(rows, size);
    values_.resize(size);
    for (Index i = 0; i < size; ++i) values_[i] = (*points_)(axis, rows[i]);
    const Index leaves = (size + leaf_size_ - 1) / leaf_size_;
    if (leaves > kLeavesCutExactly) {
      sorted_.resize(kSampledRows);
      for (Index i = 0; i < kSampledRows; ++i) sorted_[i] = values_[i * size / kSampledRows];
      const double median = order_statistic(sorted_, kSampledRows / 2, spare_values_);
      // Equal values stay together where that leaves a fair cut.
      const Index below = count_below(median);
      const Index through = below + std::count(values_.begin(), values_.end(), median);
      const Index left = std::abs(2 * below - size) <= std::abs(2 * through - size) ? below : through;
      if (std::min(left, size - left) >= size / 8) return partition(rows, median, left - below);
    }
    const Index left = leaves / 2 * leaf_size_;
    sorted_ = values_;
    const double threshold = order_statistic(sorted_, left, spare_values_);
    return partition(rows, threshold, left - count_below(threshold));
  }

 private:
  Index widest_axis(const int* rows, Index size) {
    const Index count = std::min(size, kSampledRows);
    const Index dimensions = points_->rows();
    sum_.setZero(dimensions);
    squares_.setZero(dimensions);
    const double* origin = points_->col(rows[0]).data();
    for (Index i = 1; i < count; ++i) {
      const double* point = points_->col(rows[count == size ? i : i * size / kSampledRows]).data();
      for (Index c = 0; c < dimensions; ++c) {
        sum_(c) += point[c] - origin[c];
        squares_(c) += (point[c] - origin[c]) * (point[c] - origin[c]);
      }
    }
    Index widest = 0;
    double most = -1;
    for (Index c = 0; c < dimensions; ++c) {
      const double scatter = squares_(c) - sum_(c) * sum_(c) / static_cast<double>(count);
      if (scatter > most * (1 + 1e-6)) {
        widest = c;
        most = scatter;
      }
    }
    return widest;
  }

  [[nodiscard]] Index count_below(double threshold) const {
    Index count = 0;
    for (const double value : values_) count += static_cast<Index>(value < threshold);
    return count;
  }

  // The rows below the threshold go left, with the first `ties` of those that equal it.
  Index partition(int* rows, double threshold, Index ties) {
    spare_rows_.resize(values_.size());
    Index left = 0;
    Index right = 0;
    for (Index i = 0; i < static_cast<Index>(values_.size()); ++i) {
      const auto is_tied = static_cast<Index>(values_[i] == threshold);
      const Index goes_left = static_cast<Index>(values_[i] < threshold) | (is_tied & static_cast<Index>(ties > 0));
      ties -= is_tied;
      const int row = rows[i];
      rows[left] = row;
      spare_rows_[right] = row;
      left += goes_left;
      right += 1 - goes_left;
    }
    std::copy_n(spare_rows_.begin(), right, rows + left);
    return left;
  }

  const Matrix* points_;
  Index leaf_size_;
  std::vector<double> values_;
  std::vector<double> sorted_;
  std::vector<double> spare_values_;
  std::vector<int> spare_rows_;
  Vector sum_;
  Vector squares_;
};

}  // namespace

KdTree::KdTree(const Matrix& points, Index leaf_size, const Executor& executor)
    : dimensions_(points.rows()), order_(points.cols()) {
  std::iota(order_.begin(), order_.end(), 0);
  grow(points, leaf_size, executor);
  for (int node = 0; node < static_cast<int>(nodes_.size()); ++node) {
    if (nodes_[node].left < 0) leaves_.push_back(node);
  }
  std::sort(leaves_.begin(), leaves_.end(), [&](int a, int b) { return nodes_[a].begin < nodes_[b].begin; });
  fill_boxes(points, executor);
}

void KdTree::grow(const Matrix& points, Index leaf_size, const Executor& executor) {
  nodes_ = {{0, static_cast<int>(size())}};
  std::vector<Cutter> cutters = executor.copies(Cutter(points, leaf_size));
  for (Range level{0, 1}; level.size > 0; level = {level.end(), static_cast<Index>(nodes_.size()) - level.end()}) {
    std::vector<int> middles(level.size, -1);
    const Index step = std::max<Index>(level.size * 8192 / std::max<Index>(size(), 1), 1);
    executor.for_blocks(level, step, [&](Range some, int worker) {
      for (Index node = some.start; node < some.end(); ++node) {
        const Range rows = nodes_[node].rows();
        if (rows.size <= leaf_size) continue;
        middles[node - level.start] =
            static_cast<int>(rows.start + cutters[worker].cut(&order_[rows.start], rows.size));
      }
    });
    for (Index node = level.start; node < level.end(); ++node) {
      const int middle = middles[node - level.start];
      if (middle < 0) continue;
      const Node parent = nodes_[node];
      nodes_[node].left = static_cast<int>(nodes_.size());
      nodes_.push_back({parent.begin, middle});
      nodes_.push_back({middle, parent.end});
    }
  }
}

void KdTree::fill_boxes(const Matrix& points, const Executor& executor) {
  const Index d = dimensions_;
  coordinates_.resize(size() * d);
  boxes_.resize(2 * d, static_cast<Index>(nodes_.size()));
  executor.for_blocks({0, leaf_count()}, 512, [&](Range some, int) {
    for (Index which = some.start; which < some.end(); ++which) {
      const Range rows = leaf(which);
      Eigen::Map<Matrix> values(coordinates_.data() + rows.start * d, rows.size, d);
      for (Index i = 0; i < rows.size; ++i) values.row(i) = points.col(order_[rows.start + i]).transpose();
      for (Index c = 0; c < d; ++c) {
        boxes_(c, leaves_[which]) = values.col(c).minCoeff();
        boxes_(d + c, leaves_[which]) = values.col(c).maxCoeff();
      }
    }
  });
  for (auto node = static_cast<Index>(nodes_.size()) - 1; node >= 0; --node) {
    const int left = nodes_[node].left;
    if (left < 0) continue;
    boxes_.col(node).head(d) = boxes_.col(left).head(d).cwiseMin(boxes_.col(left + 1).head(d));
    boxes_.col(node).tail(d) = boxes_.col(left).tail(d).cwiseMax(boxes_.col(left + 1).tail(d));
  }
}

// Sorting by the reversed path from the root takes a leaf from each half, then from each quarter, and so on.
std::vector<int> KdTree::coarse_to_fine() const {
  std::vector<double> keys(nodes_.size(), 0);
  std::vector<double> steps(nodes_.size(), 1);
  for (std::size_t node = 0; node < nodes_.size(); ++node) {
    const int left = nodes_[node].left;
    if (left < 0) continue;
    keys[left] = keys[node];
    keys[left + 1] = keys[node] + steps[node];
    steps[left] = steps[left + 1] = 2 * steps[node];
  }
  std::vector<int> result(leaves_.size());
  std::iota(result.begin(), result.end(), 0);
  std::stable_sort(result.begin(), result.end(), [&](int a, int b) { return keys[leaves_[a]] < keys[leaves_[b]]; });
  return result;
}

void KdTree::set_turns(const std::vector<int>& turn_of_row) {
  turns_.resize(order_.size());
  std::transform(order_.begin(), order_.end(), turns_.begin(), [&](int row) { return turn_of_row[row]; });
  for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
    node->first_turn = node->left < 0 ? *std::min_element(turns_.begin() + node->begin, turns_.begin() + node->end)
                                      : std::min(nodes_[node->left].first_turn, nodes_[node->left + 1].first_turn);
  }
}

// Nodes wait in the order of their distance from the centre of the points.
void KdTree::Searcher::push(const TreeQuery& query, int node) {
  if (tree_->nodes_[node].first_turn >= query.before) return;
  const Index d = tree_->dimensions_;
  const auto lower = tree_->boxes_.col(node).head(d);
  const auto upper = tree_->boxes_.col(node).tail(d);
  if (query.orthant != nullptr) {
    unsigned below = query.orthant->below;
    for (const Index c : query.orthant->axes) {
      if ((below & 1U) != 0 ? lower(c) >= center_(c) : upper(c) < center_(c)) return;
      below >>= 1U;
    }
  }
  const double least = ops().box_distance(lower.data(), box_.data(), d);
  if (!(least < limit_)) return;
  const double priority = query.points.rows == 1 ? least : ops().box_distance(lower.data(), center_.data(), d);
  waiting_.emplace_back(make_key(priority, node), least);
  std::push_heap(waiting_.begin(), waiting_.end(), std::greater<>());
}

void KdTree::Searcher::prune(Index count) {
  selected_ = found_;
  const std::uint64_t last = order_statistic(selected_, count - 1, spare_);
  std::size_t kept = 0;
  for (const std::uint64_t key : found_) {
    found_[kept] = key;
    kept += static_cast<std::size_t>(key <= last);
  }
  found_.resize(kept);
  limit_ = key_distance(last) * (1 + 1e-6);
}

void KdTree::Searcher::scan(const TreeQuery& query, const Node& leaf) {
  const ConstView tile = tree_->tile(leaf);
  distances_.resize(tile.rows);
  ops().least_distances(distances_.data(), tile, query.points);
  if (query.orthant != nullptr) {
    unsigned below = query.orthant->below;
    for (const Index c : query.orthant->axes) {
      for (Index i = 0; i < tile.rows; ++i) {
        if ((tile.data[c * tile.stride + i] < center_(c)) != ((below & 1U) != 0)) distances_[i] = kInfinity;
      }
      below >>= 1U;
    }
  }
  const bool checks_turns = query.before != kAnyTurn;
  for (Index i = 0; i < tile.rows; ++i) {
    i += ops().find_below(distances_.data() + i, tile.rows - i, limit_);
    if (i == tile.rows || (checks_turns && tree_->turns_[leaf.begin + i] >= query.before)) continue;
    found_.push_back(make_key(distances_[i], tree_->order_[leaf.begin + i]));
  }
  const Index spare = limit_ == kInfinity ? 0 : query.count / 2;
  if (static_cast<Index>(found_.size()) >= query.count + spare) prune(query.count);
}

double KdTree::Searcher::nearest(const TreeQuery& query, std::vector<int>& rows) {
  rows.clear();
  if (query.count == 0) return 0;
  const Eigen::Map<const Matrix, 0, Eigen::OuterStride<>> points(
      query.points.data, query.points.rows, query.points.cols, Eigen::OuterStride<>(query.points.stride));
  box_.resize(2 * points.cols());
  center_.resize(box_.size());
  box_ << points.colwise().minCoeff().transpose(), points.colwise().maxCoeff().transpose();
  center_ << points.colwise().mean().transpose(), points.colwise().mean().transpose();
  found_.clear();
  waiting_.clear();
  limit_ = kInfinity;
  push(query, 0);
  for (Index effort = query.effort; !waiting_.empty() && (effort > 0 || limit_ == kInfinity);) {
    std::pop_heap(waiting_.begin(), waiting_.end(), std::greater<>());
    const auto [key, least] = waiting_.back();
    waiting_.pop_back();
    const Node& node = tree_->nodes_[key_number(key)];
    if (!(least < limit_)) continue;
    if (node.left < 0) {
      scan(query, node);
      effort -= node.rows().size;
    } else {
      push(query, node.left);
      push(query, node.left + 1);
    }
  }
  if (static_cast<Index>(found_.size()) > query.count) prune(query.count);
  std::sort(found_.begin(), found_.end());
  for (const std::uint64_t key : found_) rows.push_back(key_number(key));
  return found_.empty() ? kInfinity : key_distance(found_.back());
}

bool KdTree::Searcher::has_within(const Vector& point, double distance, Index count) {
  const Index d = tree_->dimensions_;
  stack_.assign(1, 0);
  while (!stack_.empty() && count > 0) {
    const int at = stack_.back();
    stack_.pop_back();
    const Node& node = tree_->nodes_[at];
    const auto before = tree_->boxes_.col(at).head(d).array() - point.array();
    const auto after = point.array() - tree_->boxes_.col(at).tail(d).array();
    if (before.max(after).max(0).square().sum() > distance) continue;
    if (before.min(after).square().sum() <= distance) {
      count -= node.rows().size;
    } else if (node.left >= 0) {
      stack_.insert(stack_.end(), {node.left, node.left + 1});
    } else {
      distances_.resize(node.rows().size);
      ops().least_distances(distances_.data(), tree_->tile(node), {point.data(), 1, d, 1});
      count -= std::count_if(distances_.begin(), distances_.end(), [&](double to_row) { return to_row <= distance; });
    }
  }
  return count <= 0;
}

}  // namespace sparsegp
