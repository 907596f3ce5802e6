// With all rows at hand, a box of the grid is cut only until the function's variation among its rows is slight beside
// the noise of their mean. The first cuts deal the rows into buckets, each of which fits the processor's cache.
#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>

#include "neighbors/cells.h"
#include "neighbors/grid.h"
#include "numeric/random.h"

namespace sparsegp {
namespace {

// The limit on a cell's loss, and on its share for each contrast. See loss_limit().
constexpr double kMostLoss = 0.1;
// Fewer cells than this would save no time.
constexpr double kLeastCells = 2000;
constexpr int kBucketCuts = 9;
constexpr Index kRowsPerTask = 65536;
constexpr Index kRowsAtOnce = 1024;
// About so many rows are checked for structure within their cells.
constexpr Index kCheckedRows = 300'000;

struct Entry {
  Key key;
  int row;
  float y;  // In units of sigma.
};

// Sums over the rows of some cells, taken in the order of the cuts.
struct Checks {
  double within = 0;    // Squares of the responses about their cell's mean.
  double adjacent = 0;  // Squares of the contrasts between adjacent rows.
  double loss = 0;
  double count = 0;     // Of the contrasts.
  double distinct = 0;  // Of those between rows that differ.

  // The parameters may be far from the truth, and pooling must not hide finer structure from the search. If there is
  // any, the responses scatter more within cells than between adjacent rows, by more than the kernel expects.
  [[nodiscard]] bool show_structure() const { return within > adjacent * (1.01 + loss / count + 3 / std::sqrt(count)); }
};

// The cells of some buckets that hold more than one row.
struct Pooled {
  std::vector<std::pair<int, float>> blurs;  // With the cell's first row.
  Index contrasts = 0;
  Checks checks;

  Pooled& operator+=(const Pooled& other) {
    blurs.insert(blurs.end(), other.blurs.begin(), other.blurs.end());
    contrasts += other.contrasts;
    checks = {checks.within + other.checks.within, checks.adjacent + other.checks.adjacent,
              checks.loss + other.checks.loss, checks.count + other.checks.count,
              checks.distinct + other.checks.distinct};
    return *this;
  }
};

class Pooler {
 public:
  Pooler(const Grid& grid, const NearRows& rows, double mean_weight, const Executor& executor)
      : grid_(&grid),
        rows_(&rows),
        mean_weight_(mean_weight),
        bucket_cuts_(std::min(kBucketCuts, grid.depth())),
        entries_(new Entry[rows.x.rows()]),  // Left unset, so that the threads share the first touch of its memory.
        first_rows_(rows.x.rows()) {
    fill_buckets(executor);
  }

  // Sets the first row of each row's cell, at this limit on the loss.
  Pooled pool(double limit, const Executor& executor) {
    limit_ = limit;
    Pooled total;
    executor.add_tasks(total, Index{1} << bucket_cuts_, [&](Index bucket, int) {
      Pooled part;
      Vector sums(grid_->inputs());
      divide(&entries_[starts_[bucket]], starts_[bucket + 1] - starts_[bucket], bucket_cuts_, sums, part);
      return part;
    });
    return total;
  }

  std::vector<int>& first_rows() { return first_rows_; }

 private:
  // Calls visit(task, row, key, bucket) for all rows, those of each task in order.
  template <typename Visit>
  void for_keys(const Executor& executor, const Visit& visit) const {
    executor.for_blocks({0, rows_->x.rows()}, kRowsPerTask, [&](Range task, int) {
      std::vector<Key> keys(kRowsAtOnce);
      std::vector<Key> buckets(kRowsAtOnce);
      for (Index which = 0; which < task.pieces(kRowsAtOnce); ++which) {
        const Range some = task.piece(which, kRowsAtOnce);
        grid_->set_keys(keys.data(), rows_->x.middleRows(some.start, some.size));
        std::fill(buckets.begin(), buckets.end(), 0);
        for (int cut = 0; cut < bucket_cuts_; ++cut) {
          const int place = __builtin_ctzll(grid_->bit(cut));
          for (Index i = 0; i < kRowsAtOnce; ++i) buckets[i] = 2 * buckets[i] + ((keys[i] >> place) & 1U);
        }
        for (Index i = 0; i < some.size; ++i) {
          visit(task.start / kRowsPerTask, some.start + i, keys[i], static_cast<Index>(buckets[i]));
        }
      }
    });
  }

  void fill_buckets(const Executor& executor) {
    IndexMatrix places = IndexMatrix::Zero(Index{1} << bucket_cuts_, Range{0, rows_->x.rows()}.pieces(kRowsPerTask));
    for_keys(executor, [&](Index task, Index, Key, Index bucket) { ++places(bucket, task); });
    int next = 0;
    for (Index bucket = 0; bucket < places.rows(); ++bucket) {
      starts_.push_back(next);
      for (Index task = 0; task < places.cols(); ++task) next += std::exchange(places(bucket, task), next);
    }
    starts_.push_back(next);
    const double scale = 1 / rows_->sigma;
    for_keys(executor, [&](Index task, Index row, Key key, Index bucket) {
      const double y = std::clamp(rows_->y(row) * scale, -1e30, 1e30);
      entries_[places(bucket, task)++] = {key, static_cast<int>(row), static_cast<float>(y)};
    });
  }

  [[nodiscard]] double weight(const Entry& entry) const {
    return rows_->weights.size() > 0 ? rows_->weights(entry.row) / mean_weight_ : 1;
  }

  // Splits the rows at the first cut from `cut` on that parts them, and moves past it. Returns the size of the left
  // part, or 0 if their keys are equal.
  Index split(Entry* rows, Index size, int& cut) const {
    Key differ = 0;
    for (Index i = 1; i < size && (cut == grid_->depth() || (differ & grid_->bit(cut)) == 0); ++i) {
      differ |= rows[i].key ^ rows[0].key;
    }
    if (differ == 0) return 0;
    while ((differ & grid_->bit(cut)) == 0) ++cut;
    const Key bit = grid_->bit(cut++);
    Index left = 0;
    for (Index i = 0; i < size; ++i) {
      const Entry entry = rows[i];
      rows[i] = rows[left];
      rows[left] = entry;
      left += static_cast<Index>((entry.key & bit) == 0);
    }
    return left;
  }

  // The cuts part whole numbers, but a code may be any number.
  [[nodiscard]] bool share_codes(const Entry* rows, Index size) const {
    return std::all_of(rows_->codes.begin(), rows_->codes.end(), [&](int code) {
      const auto column = rows_->x.col(code);
      return std::all_of(rows, rows + size, [&](const Entry& entry) { return column(entry.row) == column(rows->row); });
    });
  }

  // The loss of the rows as one cell, or -1 if they are too many or too far apart for that.
  double loss_as_cell(const Entry* rows, Index size, Vector& sums) const {
    sums.setZero();
    double total = weight(rows[0]);
    double squares = 0;
    // More rows only add to the loss, so a large box fails after a few.
    for (Index i = 1, next_check = 4; i < size; ++i) {
      const double own = weight(rows[i]);
      total += own;
      for (Index c = 0; c < sums.size(); ++c) {
        const double offset = grid_->offset(rows[0].key, rows[i].key, c);
        sums(c) += own * offset;
        squares += own * offset * offset;
      }
      if (i < next_check && i + 1 < size) continue;
      next_check *= 4;
      const double loss = grid_->loss(total, std::max(squares - sums.squaredNorm() / total, 0.0));
      const bool is_heavy = total * kLeastCells > static_cast<double>(rows_->x.rows());
      // Rows with equal keys may still differ.
      if (is_heavy || !(loss + grid_->box_loss(total, grid_->depth()) <= limit_)) return -1;
      if (i + 1 == size && loss <= kMostLoss * static_cast<double>(i) && share_codes(rows, size)) return loss;
    }
    return -1;
  }

  void divide(Entry* rows, Index size, int cut, Vector& sums, Pooled& pooled) {
    if (size == 1) first_rows_[rows->row] = rows->row;
    if (size <= 1) return;
    const double loss = loss_as_cell(rows, size, sums);
    if (loss >= 0) return add_cell(rows, size, cut, loss, pooled);
    const Index left = split(rows, size, cut);
    if (left == 0) return add_replicates(rows, size);
    divide(rows, left, cut, sums, pooled);
    divide(rows + left, size - left, cut, sums, pooled);
  }

  void add_cell(Entry* rows, Index size, int cut, double loss, Pooled& pooled) {
    int first = rows[0].row;
    for (Index i = 1; i < size; ++i) first = std::min(first, rows[i].row);
    for (Index i = 0; i < size; ++i) first_rows_[rows[i].row] = first;
    pooled.blurs.emplace_back(first, loss / static_cast<double>(size - 1));
    pooled.contrasts += size - 1;
    if (first % (rows_->x.rows() / kCheckedRows + 1) != 0) return;
    sort(rows, size, cut);
    check(rows, size, pooled.checks);
    pooled.checks.loss += loss;
  }

  // Of rows with one key, only equal ones pool.
  void add_replicates(const Entry* rows, Index size) {
    std::vector<int> numbers(size);
    std::transform(rows, rows + size, numbers.begin(), [](const Entry& entry) { return entry.row; });
    std::sort(numbers.begin(), numbers.end());
    const std::vector<int> cells = equal_rows(gather_rows(rows_->x, numbers.data(), size));
    std::vector<int> firsts;
    for (Index i = 0; i < size; ++i) {
      if (cells[i] == static_cast<int>(firsts.size())) firsts.push_back(numbers[i]);
      first_rows_[numbers[i]] = firsts[cells[i]];
    }
  }

  void sort(Entry* rows, Index size, int cut) const {
    const Index left = size > 1 ? split(rows, size, cut) : 0;
    if (left == 0) return;
    sort(rows, left, cut);
    sort(rows + left, size - left, cut);
  }

  void check(const Entry* rows, Index size, Checks& checks) const {
    double mean = rows[0].y;
    double total = weight(rows[0]);
    for (Index i = 1; i < size; ++i) {
      const double own = weight(rows[i]);
      const double y = rows[i].y;
      checks.adjacent += std::pow(y - rows[i - 1].y, 2) / (1 / own + 1 / weight(rows[i - 1]));
      checks.within += std::pow(y - mean, 2) / (1 / own + 1 / total);
      checks.distinct += static_cast<double>(rows[i].key != rows[i - 1].key);
      total += own;
      mean += (y - mean) * own / total;
    }
    checks.count += static_cast<double>(size - 1);
  }

  const Grid* grid_;
  const NearRows* rows_;
  double mean_weight_;
  int bucket_cuts_;
  std::unique_ptr<Entry[]> entries_;  // NOLINT(modernize-avoid-c-arrays)
  std::vector<int> starts_;           // Of the buckets, and then the end.
  std::vector<int> first_rows_;
  double limit_ = 0;
};

// Whether enough rows have another within a box that could be a cell. If half of them do, a random 16 sqrt(n) rows
// hold about 64 such pairs.
bool has_near_rows(const Grid& grid, const ConstMatrixRef& x, double limit) {
  constexpr int kLeastPairs = 16;
  std::vector<int> sample(static_cast<std::size_t>(16 * std::sqrt(x.rows())));
  Random random(1);
  for (int& row : sample) row = static_cast<int>(random.below(x.rows()));
  std::vector<Key> keys(sample.size());
  grid.set_keys(keys.data(), gather_rows(x, sample.data(), static_cast<Index>(sample.size())));
  const auto count = [&] {
    const std::vector<int> cells = equal_keys(keys);
    return *std::max_element(cells.begin(), cells.end());
  };
  const int distinct = count();
  int cuts = 0;
  while (cuts < grid.depth() && grid.box_loss(2, cuts) > 2 * limit) ++cuts;
  const Key mask = grid.bits_before(cuts);
  for (Key& key : keys) key &= mask;
  return distinct - count() >= kLeastPairs;
}

// Cells from the first row of each row's cell.
Cells numbered_cells(std::vector<int> first_rows, const Pooled& pooled) {
  int count = 0;
  for (int i = 0; i < static_cast<int>(first_rows.size()); ++i) {
    first_rows[i] = first_rows[i] == i ? count++ : first_rows[first_rows[i]];
  }
  std::vector<double> blur(count, 0);
  for (const auto& [first, own] : pooled.blurs) blur[first_rows[first]] = own;
  return {std::move(first_rows), std::move(blur)};
}

}  // namespace

// A slope cancels in a cell's mean, so only the function's bending harms predictions. That is the variance of a second
// difference, which is 4 - 2^power times that of a first. Millions of rows are worth the coarser cells that it allows.
double loss_limit(double power, double rows) {
  const double for_smoothness = 0.4 / std::max(4 - std::exp2(power), 0.08);
  return kMostLoss * std::max(std::min(for_smoothness, rows / 1e6), 1.0);
}

Cells near_cells(const Kernel& kernel, const NearRows& rows, const Executor& executor) {
  const auto equal_only = [&] { return Cells{equal_rows(rows.x), {}}; };
  if (static_cast<double>(rows.x.rows()) < 2 * kLeastCells) return equal_only();
  const double mean_weight = rows.weights.size() > 0 ? rows.weights.mean() : 1;
  const GridPlan plan = plan_grid(kernel, rows.sigma * rows.sigma / mean_weight, rows.x, rows.codes,
                                  rows.x.colwise().minCoeff(), rows.x.colwise().maxCoeff());
  if (plan.cuts.empty()) return equal_only();
  const Grid grid(plan);
  if (!has_near_rows(grid, rows.x, kMostLoss)) return equal_only();
  Pooler pooler(grid, rows, mean_weight, executor);
  for (double limit = loss_limit(plan.power, static_cast<double>(rows.x.rows())); limit > 1e-9; limit /= 16) {
    const Pooled pooled = pooler.pool(limit, executor);
    if (pooled.checks.show_structure()) continue;
    Cells cells = numbered_cells(std::move(pooler.first_rows()), pooled);
    // An approximation must earn its keep, by saving a quarter of the distinct rows.
    const double saved = static_cast<double>(pooled.contrasts) * pooled.checks.distinct / pooled.checks.count;
    if (3 * saved > static_cast<double>(cells.blur.size())) return cells;
    break;
  }
  return equal_only();
}

}  // namespace sparsegp
