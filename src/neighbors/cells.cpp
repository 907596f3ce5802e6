#include "neighbors/cells.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

namespace sparsegp {
namespace {

// Rows meet their cells in no order, so each cell is asked for this many rows early.
constexpr Index kAhead = 24;

// By these, a missing value equals itself, and -0 equals 0.
std::uint64_t bits_of(double value) {
  value += 0.0;
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

std::uint64_t mix(std::uint64_t hash, std::uint64_t bits) {
  const std::uint64_t mixed = (hash ^ bits ^ (bits >> 32U)) * 0x9E3779B97F4A7C15U;
  return mixed ^ (mixed >> 29U);
}

// `are_equal` settles it for rows with equal hashes.
template <typename Equal>
std::vector<int> number_rows(const std::vector<std::uint64_t>& hashes, const Equal& are_equal) {
  const auto n = static_cast<int>(hashes.size());
  std::vector<int> first_rows(16, -1);
  const auto home = [&](Index row) { return hashes[row] & (first_rows.size() - 1); };
  const auto slot_of = [&](int row) -> int& {
    const auto differs = [&](int other) { return hashes[other] != hashes[row] || !are_equal(other, row); };
    std::size_t slot = home(row);
    while (first_rows[slot] >= 0 && differs(first_rows[slot])) slot = (slot + 1) & (first_rows.size() - 1);
    return first_rows[slot];
  };
  std::vector<int> cells(n);
  std::size_t count = 0;
  for (int i = 0; i < n; ++i) {
    // The table stays small where rows repeat, and otherwise reaches its full size in a few steps.
    if (2 * count >= first_rows.size()) {
      std::size_t slots = 2 * first_rows.size();
      while (slots < std::min(128 * count, 2 * (count + n - i))) slots *= 2;
      for (const int row : std::exchange(first_rows, std::vector<int>(slots, -1))) {
        if (row >= 0) slot_of(row) = row;
      }
    }
    __builtin_prefetch(&first_rows[home(std::min<Index>(i + kAhead, n - 1))]);
    int& first = slot_of(i);
    if (first < 0) first = i;
    cells[i] = first == i ? static_cast<int>(count++) : cells[first];
  }
  return cells;
}

// A mean is its cell's first value plus the mean shift from that.
void set_column_means(const CellRows& rows, Index column, double* means, Index count) {
  struct Sum {
    double first = NAN;
    double shift = 0;
    double weight = 0;
  };
  const Index n = rows.values.rows();
  const double* values = rows.values.col(column).data();
  if (std::all_of(values, values + n, [&](double value) { return value == values[0]; })) {
    std::fill_n(means, count, values[0]);
    return;
  }
  std::vector<Sum> sums(count);
  for (Index i = 0; i < n; ++i) {
    __builtin_prefetch(&sums[rows.cell(std::min(i + kAhead, n - 1))]);
    Sum& sum = sums[rows.cell(i)];
    sum.first = std::isnan(sum.first) ? values[i] : sum.first;
    sum.shift += rows.weight(i) * (values[i] - sum.first);
    sum.weight += rows.weight(i);
  }
  std::transform(sums.begin(), sums.end(), means, [](const Sum& sum) { return sum.first + sum.shift / sum.weight; });
}

}  // namespace

std::vector<int> equal_rows(const ConstMatrixRef& x) {
  std::vector<std::uint64_t> hashes(x.rows(), 0);
  for (Index c = 0; c < x.cols(); ++c) {
    for (Index i = 0; i < x.rows(); ++i) hashes[i] = mix(hashes[i], bits_of(x(i, c)));
  }
  return number_rows(hashes, [&](int a, int b) {
    Index c = 0;
    while (c < x.cols() && bits_of(x(a, c)) == bits_of(x(b, c))) ++c;
    return c == x.cols();
  });
}

// Mixing can be undone, so equal hashes are equal keys.
std::vector<int> equal_keys(std::vector<std::uint64_t> keys) {
  for (std::uint64_t& key : keys) key = mix(0, mix(0, key));
  return number_rows(keys, [](int, int) { return true; });
}

void cell_means(const CellRows& rows, Eigen::Ref<Vector> totals, MatrixRef means, const Executor& executor) {
  const Index n = rows.values.rows();
  // Threads would take longer to start than a few rows take.
  const Executor& used = n * means.cols() > 100'000 ? executor : Executor();
  used.run(means.cols() + 1, [&](Index column, int) {
    if (column < means.cols()) return set_column_means(rows, column, means.col(column).data(), means.rows());
    totals.setZero();
    for (Index i = 0; i < n; ++i) totals(rows.cell(i)) += rows.weight(i);
  });
}

Deviations& Deviations::operator+=(const Deviations& other) {
  scatter += other.scatter;
  count += other.count;
  log_weights += other.log_weights;
  return *this;
}

Deviations cell_deviations(const CellRows& rows, const ConstMatrixRef& means, const ConstVectorMap& precision,
                           const Executor& executor) {
  const Index width = rows.values.cols();
  const Deviations zero{Matrix::Zero(width, width)};
  const Index step = std::clamp<Index>(65536 / std::max<Index>(width, 1), kBlockRows, 8192);
  return executor.sum_blocks(zero, {0, rows.values.rows()}, step, [&](Deviations& part, Range some, int) {
    Vector weights(some.size);
    for (Index i = 0; i < some.size; ++i)
      weights(i) = rows.weight(some.start + i) * precision(rows.cell(some.start + i));
    Matrix deviations(some.size, width);
    for (Index c = 0; c < width; ++c) {
      for (Index i = 0; i < some.size; ++i) deviations(i, c) = means(rows.cell(some.start + i), c);
    }
    deviations = weights.cwiseSqrt().asDiagonal() * (rows.values.middleRows(some.start, some.size) - deviations);
    add_inner(part.scatter, deviations, deviations);
    part.count += static_cast<double>((weights.array() > 0).count());
    part.log_weights += (weights.array() > 0).select(weights.array(), 1).log().sum();
  });
}

}  // namespace sparsegp
