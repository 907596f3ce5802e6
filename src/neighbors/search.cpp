#include "neighbors/search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace sparsegp {
namespace {

constexpr Index kProbeRows = 512;
constexpr Index kRowsPerTask = 4096;
constexpr std::size_t kMostTerms = 6;
constexpr double kBetweenLevels = 1e3;
// As good as infinitely far, but sums of squares stay finite.
constexpr double kFarAway = 1e100;

// Each column's spread is rounded to a power of 2^(1/8), and columns are sorted by their values. So neither a slight
// change of the parameters nor the order of the inputs changes who is whose neighbour.
Space canonical_space(const Matrix& probe, std::vector<Index> columns, const Vector& weights) {
  Matrix scaled = probe.rowwise() - probe.row(0);
  Vector scales = weights;
  for (const Index c : columns) {
    const double spread = weights(c) * scaled.col(c).cwiseAbs().mean();
    if (spread > 1e-100) scales(c) *= std::exp2(std::round(8 * std::log2(spread) + 0.1) / 8) / spread;
    scaled.col(c) *= scales(c);
  }
  const Eigen::MatrixXf keys = scaled.cwiseMin(1e30).cwiseMax(-1e30).cast<float>();
  std::stable_sort(columns.begin(), columns.end(), [&](Index a, Index b) {
    return std::lexicographical_compare(&keys(0, a), &keys(0, a) + keys.rows(), &keys(0, b), &keys(0, b) + keys.rows());
  });
  Space space{std::move(columns), {}};
  for (const Index c : space.columns) space.scales.push_back(scales(c));
  return space;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

std::vector<Index> columns_in(Range range) {
  std::vector<Index> columns(range.size);
  std::iota(columns.begin(), columns.end(), range.start);
  return columns;
}

// The nearest rows to any of the points. Where the points are far apart beside those, as when they are of two levels,
// one of them could take all, so each half gets its own.
void propose(KdTree::Searcher& searcher, const Space& space, const ConstMatrixRef& points, TreeQuery query,
             std::vector<int>& rows) {
  query.points = const_view(points);
  Index axis = 0;
  const bool can_halve = points.rows() > 1 && query.count > 1;
  const double width =
      can_halve ? (points.colwise().maxCoeff() - points.colwise().minCoeff()).cast<float>().maxCoeff(&axis) : 0;
  const bool mixes_levels = width > 0 && space.scales[axis] == kBetweenLevels;
  if (!mixes_levels && !(width * width > 100 * searcher.nearest(query, rows))) return;
  const double middle = points.col(axis).minCoeff() + 0.499 * width;
  std::array<std::vector<int>, 2> halves;
  for (int i = 0; i < points.rows(); ++i) halves[points(i, axis) <= middle ? 0 : 1].push_back(i);
  if (halves[1].empty()) return;
  query.count = (query.count + 1) / 2;
  query.effort /= 2;
  for (std::vector<int>& half : halves) {
    const Matrix own = gather_rows(points, half.data(), static_cast<Index>(half.size()));
    propose(searcher, space, own, query, half);
  }
  rows.clear();
  for (std::size_t rank = 0; rank < std::max(halves[0].size(), halves[1].size()); ++rank) {
    for (const std::vector<int>& half : halves) {
      if (rank < half.size()) rows.push_back(half[rank]);
    }
  }
}

}  // namespace

void Space::project(MatrixRef out, const ConstMatrixRef& embedded) const {
  for (Index c = 0; c < size(); ++c) out.col(c) = embedded.col(columns[c]) * scales[c];
}

Embedding::Embedding(Kernel kernel, std::vector<int> factors, const ConstMatrixRef& x)
    : kernel_(std::move(kernel)), factors_(std::move(factors)) {
  const auto probed = x.topRows(std::min(x.rows(), kProbeRows));
  const Matrix features = kernel_.features(probed);
  std::vector<double> variances;
  std::vector<Index> widths;
  for (int term = 0; term < static_cast<int>(kernel_.terms().size()); ++term) {
    variances.push_back(std::max(kernel_.with_terms({term}).diagonal(features).mean(), 1e-300));
    widths.push_back(kernel_.embedding(term, features.topRows(1)).cols());
    if (widths.back() > 0) terms_.push_back(term);
  }
  std::stable_sort(terms_.begin(), terms_.end(),
                   [&](int a, int b) { return variances[a] > variances[b] * (1 + 1e-6); });
  terms_.resize(std::min(terms_.size(), kMostTerms));

  std::vector<Range> parts;
  for (const int term : terms_) {
    parts.push_back({width_, widths[term]});
    width_ += widths[term];
  }
  // Without any notion of distance, all rows sit at one point.
  const Range shared{0, std::max<Index>(width_, 1)};
  width_ = shared.size + static_cast<Index>(factors_.size());
  Matrix probe(probed.rows(), width_);
  embed(probe, probed);

  // Near a point, a term changes in proportion to its standard deviation.
  Vector weights = Vector::Ones(width_);
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    weights.segment(parts[t].start, parts[t].size).setConstant(std::sqrt(variances[terms_[t]] / variances[terms_[0]]));
  }
  spaces_.push_back(canonical_space(probe, columns_in(shared), weights));
  if (parts.size() > 1) {
    for (const Range part : parts) spaces_.push_back(canonical_space(probe, columns_in(part), Vector::Ones(width_)));
  }
  for (const Index code : canonical_space(probe, columns_in({shared.size, width_ - shared.size}), weights).columns) {
    Space own_level = spaces_[0];
    own_level.columns.push_back(code);
    own_level.scales.push_back(kBetweenLevels);
    spaces_.push_back(std::move(own_level));
  }
}

void Embedding::embed(MatrixRef out, const ConstMatrixRef& x) const {
  out.col(0).setZero();
  const Matrix features = kernel_.features(x);
  Index at = 0;
  for (const int term : terms_) {
    const Matrix coordinates = kernel_.embedding(term, features);
    out.middleCols(at, coordinates.cols()) =
        coordinates.array().isNaN().select(0, coordinates.cwiseMin(kFarAway).cwiseMax(-kFarAway));
    at += coordinates.cols();
  }
  at = width_ - static_cast<Index>(factors_.size());
  for (const int factor : factors_) out.col(at++) = x.col(factor);
}

Matrix Embedding::operator()(const ConstMatrixRef& x, const Executor& executor) const {
  Matrix result(x.rows(), width_);
  executor.for_blocks({0, x.rows()}, kRowsPerTask, [&](Range rows, int) {
    embed(result.middleRows(rows.start, rows.size), x.middleRows(rows.start, rows.size));
  });
  return result;
}

KdTree tree_in(const Space& space, const ConstMatrixRef& embedded, Index leaf_size, const Executor& executor) {
  Matrix points(space.size(), embedded.rows());
  executor.for_blocks({0, embedded.rows()}, kRowsPerTask, [&](Range rows, int) {
    Matrix projected(rows.size, space.size());
    space.project(projected, embedded.middleRows(rows.start, rows.size));
    copy_transposed(points.middleCols(rows.start, rows.size), projected);
  });
  return {points, leaf_size, executor};
}

NeighborSearch::NeighborSearch(std::vector<Space> spaces, const ConstMatrixRef& embedded, Index leaf_size,
                               const Executor& executor)
    : spaces_(std::move(spaces)) {
  for (const Space& space : spaces_) trees_.push_back(tree_in(space, embedded, leaf_size, executor));
}

// In d dimensions, eight times the rows reach 8^(1/d) times as far. Rows may also lie on a thin sheet across many
// coordinates, and a grid in all of those would be too fine to share.
bool NeighborSearch::has_few_dimensions(const ConstMatrixRef& embedded) const {
  constexpr double kMostDimensions = 3.4;
  constexpr Index kMostWideColumns = 8;
  constexpr Index kEffort = 10'000;
  constexpr Index kSearched = 31;
  KdTree::Searcher searcher(main_tree());
  Matrix points(std::min(kProbeRows, embedded.rows()), spaces_[0].size());
  spaces_[0].project(points, embedded.topRows(points.rows()));
  std::vector<int> rows;
  std::vector<double> growth;
  std::vector<double> reaches;
  for (Index i = 0; i < std::min(kSearched, points.rows()); ++i) {
    const ConstView point = const_view(points.middleRows(i, 1));
    const double near = searcher.nearest({point, 17, kAnyTurn, kEffort}, rows);
    reaches.push_back(searcher.nearest({point, 129, kAnyTurn, kEffort}, rows));
    growth.push_back(near > 0 ? reaches.back() / near : 1);
  }
  const Eigen::ArrayXd widths = points.colwise().maxCoeff() - points.colwise().minCoeff();
  const Index wide = (widths.square() > median(reaches)).count();
  return wide <= kMostWideColumns && median(growth) > std::pow(8.0, 2 / kMostDimensions);
}

void NeighborSearch::set_turns(const std::vector<int>& turn_of_row) {
  for (KdTree& tree : trees_) tree.set_turns(turn_of_row);
}

NeighborSearch::Searcher::Searcher(const NeighborSearch& search)
    : search_(&search), proposals_(search.trees_.size()), taken_(search.main_tree().size()) {
  for (const KdTree& tree : search.trees_) searchers_.emplace_back(tree);
}

// The spaces take turns to add the nearest row that they have not yet given.
void NeighborSearch::Searcher::add_neighbors(const ConstMatrixRef& embedded, TreeQuery query, std::vector<int>& rows) {
  const std::size_t wanted = rows.size() + query.count;
  const Index effort = query.effort;
  for (std::size_t s = 0; s < searchers_.size(); ++s) {
    // The main space makes up for any that the others lack. Those offer more than their share, as offers overlap.
    const auto shares = static_cast<Index>(s == 0 ? 1 : searchers_.size());
    query.count = s == 0 ? static_cast<Index>(wanted)
                         : (3 * static_cast<Index>(wanted) - 1) / (2 * std::max<Index>(shares, 3)) + 1;
    query.effort = effort / shares;
    const Space& space = search_->spaces_[s];
    MatrixMap points = points_.shape(embedded.rows(), space.size());
    space.project(points, embedded);
    propose(searchers_[s], space, points, query, proposals_[s]);
  }
  for (const int row : rows) taken_[row] = true;
  for (std::size_t rank = 0; rank < wanted && rows.size() < wanted; ++rank) {
    for (const std::vector<int>& proposed : proposals_) {
      if (rank >= proposed.size() || rows.size() == wanted || taken_[proposed[rank]]) continue;
      taken_[proposed[rank]] = true;
      rows.push_back(proposed[rank]);
    }
  }
  for (const int row : rows) taken_[row] = false;
}

}  // namespace sparsegp
