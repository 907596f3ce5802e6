#include "neighbors/sharing.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace sparsegp {
namespace {

// The rows that a search may look at, for each neighbour that it is to find.
constexpr Index kEffort = 32;
// Smaller neighbourhoods are cheap enough to make for each point, and have no rows to spare.
constexpr Index kLeastShared = 64;
// A cell's radius, as a share of its neighbourhood's.
constexpr double kCellRadius = 0.4;
// How often a cell that suits the main space is halved for the sake of the others.
constexpr int kSpareCuts = 4;
constexpr int kMostCuts = 200;

Vector projected(const Space& space, const Vector& embedded) {
  Vector result(space.size());
  for (Index c = 0; c < space.size(); ++c) result(c) = embedded(space.columns[c]) * space.scales[c];
  return result;
}

ConstView as_point(const Vector& point) { return {point.data(), 1, point.size(), 1}; }

// In many dimensions a search visits much of the tree, and scanning rows is cheaper than weighing nodes.
Index leaf_size(const Space& space) { return space.size() > 4 ? 128 : 32; }

// Each point is its own centre. Those that follow it at the same place, as its slopes do, join its group.
void add_singly(const int* points, Index size, const Matrix& embedded, PointGroups& groups) {
  for (Index start = 0, end = 1; start < size; start = end++) {
    while (end < size && embedded.row(points[end]) == embedded.row(points[start])) ++end;
    groups.add(points + start, end - start, embedded.row(points[start]).transpose());
  }
}

}  // namespace

struct SharedSearch::Cell {
  Vector lower;
  Vector upper;
  int* points;
  Index size;
  int cuts_left = kMostCuts;
};

void PointGroups::add(const int* members, Index size, const Vector& center) {
  const Range all{0, size};
  for (Index which = 0; which < all.pieces(kBlockRows); ++which) {
    const Range piece = all.piece(which, kBlockRows);
    points.insert(points.end(), members + piece.start, members + piece.end());
    starts.push_back(static_cast<int>(points.size()));
    centers.insert(centers.end(), center.data(), center.data() + center.size());
  }
}

PointGroups& PointGroups::operator+=(const PointGroups& other) {
  for (Index which = 0; which < other.count(); ++which) {
    starts.push_back(static_cast<int>(points.size()) + other.starts[which + 1]);
  }
  points.insert(points.end(), other.points.begin(), other.points.end());
  centers.insert(centers.end(), other.centers.begin(), other.centers.end());
  return *this;
}

SharedSearch::SharedSearch(const Embedding& embedding, const ConstMatrixRef& x, const Executor& executor)
    : SharedSearch(embedding(x, executor), embedding, executor) {}

SharedSearch::SharedSearch(const Matrix& embedded, const Embedding& embedding, const Executor& executor)
    : embedding_(embedding),
      search_(embedding_.spaces(), embedded, leaf_size(embedding_.spaces()[0]), executor),
      has_few_dimensions_(!embedding_.has_factors() && search_.has_few_dimensions(embedded)),
      lower_(embedded.colwise().minCoeff()),
      upper_(embedded.colwise().maxCoeff()) {
  // The margins are uneven, so that the rows of a regular design do not fall on the cuts.
  const Vector width = upper_ - lower_;
  lower_ -= 0.4142135623 * width;
  upper_ += 0.7320508076 * width;
  const Vector extent = projected(search_.spaces()[0], width);
  axes_.resize(extent.size());
  std::iota(axes_.begin(), axes_.end(), 0);
  std::stable_sort(axes_.begin(), axes_.end(), [&](Index a, Index b) { return extent(a) > extent(b) * (1 + 1e-6); });
  axes_.resize(std::min<std::size_t>(axes_.size(), 2));
}

bool SharedSearch::shares(Index count) const { return has_few_dimensions_ && count >= kLeastShared; }

PointGroups SharedSearch::group(const ConstMatrixRef& x, Index count, const Executor& executor) const {
  const Matrix embedded = embedding_(x, executor);
  // Points that are taken in turn should be near, so that their neighbours are still in the processor's cache.
  const bool sorts = !shares(count) && x.rows() > kBlockRows;
  std::vector<int> points =
      sorts ? tree_in(search_.spaces()[0], embedded, 4, executor).order() : numbers_in({0, x.rows()});
  PointGroups groups;
  if (count >= search_.main_tree().size()) {
    groups.add(points.data(), x.rows(), lower_);
    return groups;
  }
  const auto is_inside = [&](int point) {
    const auto at = embedded.row(point).transpose().array();
    return shares(count) && (at >= lower_.array() && at <= upper_.array()).all();
  };
  const Index inside = std::stable_partition(points.begin(), points.end(), is_inside) - points.begin();
  add_singly(points.data() + inside, x.rows() - inside, embedded, groups);
  if (inside == 0) return groups;

  std::vector<Searcher> searchers = executor.copies(Searcher(*this));
  std::vector<Cell> tasks;
  const Index defer = inside > kBlockRows ? inside / 64 : 0;
  searchers[0].divide({lower_, upper_, points.data(), inside}, embedded, count, groups, defer, tasks);
  executor.add_tasks(groups, static_cast<Index>(tasks.size()), [&](Index task, int worker) {
    PointGroups part;
    std::vector<Cell> none;
    searchers[worker].divide(tasks[task], embedded, count, part, 0, none);
    return part;
  });
  return groups;
}

// Seen from outside the rows, a neighbourhood's radius is the half chord that it cuts from them.
bool SharedSearch::Searcher::is_small(const Cell& cell, Index space, Index count) {
  const Space& in = shared_->search_.spaces()[space];
  KdTree::Searcher& tree = searcher_.in_space(space);
  const Vector center = projected(in, (cell.lower + cell.upper) / 2);
  const double needed = projected(in, (cell.upper - cell.lower) / (2 * kCellRadius)).squaredNorm();
  if (needed == 0) return true;
  if (tree.has_within(center, needed, count)) return false;
  return !tree.has_within(center, tree.nearest({as_point(center), 1}, found_) + needed, count);
}

void SharedSearch::Searcher::divide(Cell cell, const Matrix& embedded, Index count, PointGroups& groups, Index defer,
                                    std::vector<Cell>& deferred) {
  if (cell.size == 0) return;
  if (cell.size <= defer) {
    deferred.push_back(std::move(cell));
    return;
  }
  const std::vector<Space>& spaces = shared_->search_.spaces();
  Index failed = 0;
  while (failed < static_cast<Index>(spaces.size()) && is_small(cell, failed, count)) ++failed;
  if (failed == static_cast<Index>(spaces.size())) {
    groups.add(cell.points, cell.size, (cell.lower + cell.upper) / 2);
    return;
  }
  cell.cuts_left = std::min(cell.cuts_left - 1, failed > 0 ? kSpareCuts : kMostCuts);
  if (cell.cuts_left == 0) {
    add_singly(cell.points, cell.size, embedded, groups);
    return;
  }
  Index widest = 0;
  projected(spaces[failed], cell.upper - cell.lower).cast<float>().maxCoeff(&widest);
  const Index column = spaces[failed].columns[widest];
  const double middle = (cell.lower(column) + cell.upper(column)) / 2;
  Cell right = cell;
  right.points =
      std::partition(cell.points, cell.points + cell.size, [&](int i) { return embedded(i, column) < middle; });
  cell.size = right.points - cell.points;
  right.size -= cell.size;
  cell.upper(column) = right.lower(column) = middle;
  divide(std::move(cell), embedded, count, groups, defer, deferred);
  divide(std::move(right), embedded, count, groups, defer, deferred);
}

// At the edge of a gap the nearest rows all lie on one side, so a third of the neighbours are dealt among the sides.
void SharedSearch::Searcher::add_neighbors(const PointGroups& groups, Index which, Index count,
                                           std::vector<int>& rows) {
  const Index width = shared_->lower_.size();
  const ConstMatrixMap center(groups.centers.data() + which * width, 1, width);
  const std::size_t wanted = rows.size() + count;
  if (shared_->shares(count) && count < shared_->search_.main_tree().size()) {
    const Vector point = projected(shared_->search_.spaces()[0], center.transpose());
    const unsigned sides = 1U << shared_->axes_.size();
    const auto given = static_cast<std::ptrdiff_t>(rows.size());
    for (Orthant side{shared_->axes_}; side.below < sides; ++side.below) {
      searcher_.in_space(0).nearest({as_point(point), count / (3 * Index{sides}), kAnyTurn, kEffort * count, &side},
                                    found_);
      for (const int row : found_) {
        if (std::find(rows.begin(), rows.begin() + given, row) == rows.begin() + given) rows.push_back(row);
      }
    }
  }
  searcher_.add_neighbors(center, {{}, static_cast<Index>(wanted - rows.size()), kAnyTurn, kEffort * count}, rows);
}

}  // namespace sparsegp
