#include "numeric/sparse_cholesky.h"

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <algorithm>
#include <cmath>
#include <utility>

namespace sparsegp {
namespace {

// How many times faster arithmetic is in the dense factor than in the lists.
constexpr double kDenseSpeed = 30;
// For an entry of a list, and for one of the dense factor with what its inverse takes.
constexpr double kListBytes = 20;
constexpr double kDenseBytes = 24;

using Graph = Eigen::SparseMatrix<double, Eigen::ColMajor, int>;

// Column k lists the indices up to k that it shares an entry with, once each index is moved to its position.
Graph earlier_neighbors(const SymmetricEntries& entries, const std::vector<int>& position) {
  std::vector<Eigen::Triplet<double, int>> triplets;
  triplets.reserve(entries.rows.size());
  for (std::size_t k = 0; k < entries.rows.size(); ++k) {
    const int i = position[entries.rows[k]];
    const int j = position[entries.columns[k]];
    triplets.emplace_back(std::min(i, j), std::max(i, j), 1);
  }
  const auto size = static_cast<Index>(position.size());
  Graph graph(size, size);
  graph.setFromTriplets(triplets.begin(), triplets.end());
  return graph;
}

// Calls visit(row, column) for each entry of L below the diagonal in the first `columns` columns, row by row. A row's
// entries are the paths up the elimination tree from its neighbours. Returns each column's parent in that tree, or -1.
template <typename Visit>
std::vector<int> visit_factor(const Graph& graph, int columns, const Visit& visit) {
  std::vector<int> parent(graph.cols(), -1);
  std::vector<int> last_row(graph.cols(), -1);
  for (int row = 0; row < graph.cols(); ++row) {
    last_row[row] = row;
    for (Graph::InnerIterator entry(graph, row); entry; ++entry) {
      for (int column = entry.index(); column < columns && last_row[column] != row; column = parent[column]) {
        if (parent[column] < 0) parent[column] = row;
        last_row[column] = row;
        visit(row, column);
      }
    }
  }
  return parent;
}

// The number of leading columns that makes the least work, given the lengths of all.
int cheapest_head(const std::vector<int>& lengths) {
  const auto size = static_cast<int>(lengths.size());
  const auto dense_work = [&](int head) { return std::pow(size - head, 3) / (3 * kDenseSpeed); };
  int best = 0;
  double least = dense_work(0);
  double work = 0;
  for (int head = 1; head <= size; ++head) {
    work += std::pow(lengths[head - 1], 2);
    if (work + dense_work(head) > least) continue;
    least = work + dense_work(head);
    best = head;
  }
  return best;
}

// to += alpha from
void add_scaled(double* to, const double* from, double alpha, Index length) {
  for (Index i = 0; i < length; ++i) to[i] += alpha * from[i];
}

}  // namespace

SparsePattern::SparsePattern(Index size, const SymmetricEntries& entries, double most_bytes)
    : size_(size), entry_rows_(entries.rows), entry_columns_(entries.columns), position_(numbers_in({0, size})) {
  const auto count = static_cast<int>(size);
  Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, int> least_degree;
  Eigen::AMDOrdering<int>()(earlier_neighbors(entries, position_), least_degree);
  for (int k = 0; k < count; ++k) position_[least_degree.indices()(k)] = k;

  std::vector<int> lengths(size, 1);
  double bytes = 0;
  const std::vector<int> parent = visit_factor(earlier_neighbors(entries, position_), count, [&](int, int column) {
    ++lengths[column];
    if ((bytes += kListBytes) > most_bytes) throw FactorTooLarge();
  });

  // Any order that has each column before its parent gives the same lengths. This one has the long columns last.
  std::vector<int> longest_below = lengths;
  for (int k = 0; k < count; ++k) {
    if (parent[k] >= 0) longest_below[parent[k]] = std::max(longest_below[parent[k]], longest_below[k]);
  }
  std::vector<int> order = numbers_in({0, size});
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return longest_below[a] < longest_below[b]; });
  std::vector<int> moved(size);
  std::vector<int> sorted_lengths(size);
  for (int k = 0; k < count; ++k) {
    moved[order[k]] = k;
    sorted_lengths[k] = lengths[order[k]];
  }
  for (int& position : position_) position = moved[position];

  head_ = cheapest_head(sorted_lengths);
  starts_.assign(head_ + 1, 0);
  for (int k = 0; k < head_; ++k) starts_[k + 1] = starts_[k] + sorted_lengths[k];
  if (kListBytes * static_cast<double>(starts_.back()) + kDenseBytes * std::pow(tail_size(), 2) > most_bytes) {
    throw FactorTooLarge();
  }
  rows_.resize(starts_.back());
  std::vector<Index> next(starts_.begin(), starts_.end() - 1);
  for (int k = 0; k < head_; ++k) rows_[next[k]++] = k;
  visit_factor(earlier_neighbors(entries, position_), head_, [&](int row, int column) { rows_[next[column]++] = row; });
}

Index SparsePattern::find(int row, int column) const {
  return std::lower_bound(rows_.begin() + starts_[column], rows_.begin() + starts_[column + 1], row) - rows_.begin();
}

// Calls visit(a, b, entry) for each two places a >= b below the diagonal of a leading column. `entry` is where their
// rows meet in a matrix that is laid out as L is.
template <typename Visit>
void SparseCholesky::for_pairs(int column, std::vector<double>& head, MatrixRef tail, const Visit& visit) const {
  const SparsePattern& pattern = *pattern_;
  const int* rows = pattern.rows_.data();
  const Index end = pattern.starts_[column + 1];
  for (Index b = pattern.starts_[column] + 1; b < end; ++b) {
    if (rows[b] >= pattern.head_) {
      double* dense = &tail(0, rows[b] - pattern.head_);
      for (Index a = b; a < end; ++a) visit(a, b, dense[rows[a] - pattern.head_]);
      continue;
    }
    for (Index a = b, at = pattern.starts_[rows[b]]; a < end; ++a, ++at) {
      if (rows[at] != rows[a]) at = std::lower_bound(rows + at, rows + pattern.starts_[rows[b] + 1], rows[a]) - rows;
      visit(a, b, head[at]);
    }
  }
}

SparseCholesky::SparseCholesky(Index size, const SymmetricEntries& entries, const SparseCholesky* earlier,
                               double most_bytes, const Executor& executor)
    : pattern_(earlier != nullptr && earlier->pattern_->serves(size, entries)
                   ? earlier->pattern_
                   : std::make_shared<const SparsePattern>(size, entries, most_bytes)),
      values_(pattern_->rows_.size()),
      tail_(pattern_->tail_size()) {
  const SparsePattern& pattern = *pattern_;
  MatrixRef tail = tail_.matrix();
  for (std::size_t k = 0; k < entries.values.size(); ++k) {
    const auto [column, row] = std::minmax(pattern.position_[entries.rows[k]], pattern.position_[entries.columns[k]]);
    (column < pattern.head_ ? values_[pattern.find(row, column)] : tail(row - pattern.head_, column - pattern.head_)) +=
        entries.values[k];
  }
  for (int column = 0; column < pattern.head_; ++column) {
    const Index first = pattern.starts_[column];
    if (!(values_[first] > 0)) throw NotPositiveDefinite();
    const double scale = 1 / std::sqrt(values_[first]);
    for (Index at = first; at < pattern.starts_[column + 1]; ++at) values_[at] *= scale;
    for_pairs(column, values_, tail, [l = values_.data()](Index a, Index b, double& entry) { entry -= l[a] * l[b]; });
  }
  tail_.factor(executor);
}

double SparseCholesky::log_determinant() const {
  double sum = 0;
  for (int column = 0; column < pattern_->head_; ++column) sum += std::log(values_[pattern_->starts_[column]]);
  return 2 * sum + tail_.log_determinant();
}

Matrix SparseCholesky::whitened(const ConstMatrixRef& x) const {
  const SparsePattern& pattern = *pattern_;
  const Index height = x.rows();
  Matrix result(height, size());
  for (Index j = 0; j < size(); ++j) std::copy_n(x.col(j).data(), height, &result(0, pattern.position_[j]));
  for (int column = 0; column < pattern.head_; ++column) {
    double* own = &result(0, column);
    const double scale = 1 / values_[pattern.starts_[column]];
    for (Index i = 0; i < height; ++i) own[i] *= scale;
    for (Index at = pattern.starts_[column] + 1; at < pattern.starts_[column + 1]; ++at) {
      add_scaled(&result(0, pattern.rows_[at]), own, -values_[at], height);
    }
  }
  tail_.whiten(result.rightCols(pattern.tail_size()));
  return result;
}

Matrix SparseCholesky::unwhitened(Matrix x) const {
  const SparsePattern& pattern = *pattern_;
  const Index height = x.rows();
  tail_.unwhiten(x.rightCols(pattern.tail_size()));
  for (int column = pattern.head_ - 1; column >= 0; --column) {
    double* own = &x(0, column);
    for (Index at = pattern.starts_[column] + 1; at < pattern.starts_[column + 1]; ++at) {
      add_scaled(own, &x(0, pattern.rows_[at]), -values_[at], height);
    }
    const double scale = 1 / values_[pattern.starts_[column]];
    for (Index i = 0; i < height; ++i) own[i] *= scale;
  }
  Matrix result(height, size());
  for (Index j = 0; j < size(); ++j) std::copy_n(&x(0, pattern.position_[j]), height, &result(0, j));
  return result;
}

// A row reaches only the columns on the paths up the elimination tree from its own.
SparseCholesky::Whitened SparseCholesky::whitened(const SparseRows& x) const {
  const SparsePattern& pattern = *pattern_;
  const auto count = static_cast<Index>(x.size());
  Whitened result{SparseRows(count), Matrix::Zero(count, pattern.tail_size())};
  std::vector<double> work(pattern.head_);
  std::vector<bool> is_reached(pattern.head_);
  std::vector<int> reached;
  for (Index i = 0; i < count; ++i) {
    const auto at = [&](int column) -> double& {
      return column < pattern.head_ ? work[column] : result.tail(i, column - pattern.head_);
    };
    reached.clear();
    for (const SparseEntry& entry : x[i]) {
      int column = pattern.position_[entry.column];
      at(column) += entry.value;
      while (column < pattern.head_ && !is_reached[column]) {
        is_reached[column] = true;
        reached.push_back(column);
        const Index below = pattern.starts_[column] + 1;
        column = below < pattern.starts_[column + 1] ? pattern.rows_[below] : pattern.head_;
      }
    }
    std::sort(reached.begin(), reached.end());
    for (const int column : reached) {
      const double solved = std::exchange(work[column], 0) / values_[pattern.starts_[column]];
      is_reached[column] = false;
      result.head[i].push_back({column, solved});
      for (Index k = pattern.starts_[column] + 1; k < pattern.starts_[column + 1]; ++k) {
        at(pattern.rows_[k]) -= values_[k] * solved;
      }
    }
  }
  tail_.whiten(result.tail);
  return result;
}

Vector SparseCholesky::Whitened::squared_norms() const {
  Vector norms = row_norms(tail);
  for (Index i = 0; i < norms.size(); ++i) {
    for (const SparseEntry& entry : head[i]) norms(i) += entry.value * entry.value;
  }
  return norms;
}

// With d the diagonal of column j, and l what is below it in the rows S: Z_Sj = -Z_SS l / d, Z_jj = (1/d - l'Z_Sj) / d.
void SparseCholesky::invert(const Executor& executor) {
  const SparsePattern& pattern = *pattern_;
  inverse_tail_ = tail_.inverse(executor);
  inverse_values_.assign(values_.size(), 0);
  const double* l = values_.data();
  double* z = inverse_values_.data();
  for (int column = pattern.head_ - 1; column >= 0; --column) {
    for_pairs(column, inverse_values_, inverse_tail_, [=](Index a, Index b, const double& entry) {
      z[a] -= entry * l[b];
      if (a != b) z[b] -= entry * l[a];
    });
    const Index first = pattern.starts_[column];
    const double scale = 1 / l[first];
    z[first] = scale;
    for (Index at = first + 1; at < pattern.starts_[column + 1]; ++at) {
      z[at] *= scale;
      z[first] -= l[at] * z[at];
    }
    z[first] *= scale;
  }
}

double SparseCholesky::inverse(int i, int j) const {
  const SparsePattern& pattern = *pattern_;
  const auto [column, row] = std::minmax(pattern.position_[i], pattern.position_[j]);
  if (column >= pattern.head_) return inverse_tail_(row - pattern.head_, column - pattern.head_);
  return inverse_values_[pattern.find(row, column)];
}

}  // namespace sparsegp
