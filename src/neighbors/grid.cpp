#include "neighbors/grid.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernel/kernel_block.h"
#include "numeric/parallel.h"

namespace sparsegp {
namespace {

constexpr Index kProbes = 16;
constexpr Index kHalvings = 40;
// The function's variation is measured where it is this share of the noise, which is about that across a cell.
constexpr double kSlight = 0.1;
// It must be slight after the first number of cuts. The rest place the rows within their cells.
constexpr std::size_t kMostCoarseCuts = 44;
constexpr std::size_t kMostCuts = 62;
// So far apart, in units of the reach, are two levels.
constexpr double kBetweenLevels = 1e30;
// A patch of the sample with so few rows is taken to be of even density.
constexpr Index kPatchRows = 32;

// The greatest variance of a difference over steps of width, width / 2, and so on, along one input.
Vector step_variances(const Kernel& kernel, const ConstMatrixRef& x, Index column, double lowest, double width) {
  KernelBlock block(kernel);
  Vector result = Vector::Zero(kHalvings);
  Matrix cross(kHalvings + 1, 1);
  for (Index probe = 0; probe < std::min(kProbes, x.rows()); ++probe) {
    Matrix moved = x.row(probe).replicate(kHalvings + 1, 1);
    const double inward = x(probe, column) < lowest + width / 2 ? width : -width;
    for (Index t = 0; t < kHalvings; ++t) moved(t, column) += std::ldexp(inward, -static_cast<int>(t));
    const Matrix features = kernel.features(moved);
    const Vector variances = kernel.diagonal(features);
    block.values(cross, features, features.bottomRows(1));
    result = result.array().max((variances - 2 * cross.col(0)).head(kHalvings).array() + variances(kHalvings));
  }
  return result;
}

// Sets the reach and the power.
void measure_variation(GridPlan& plan, const Kernel& kernel, double noise, const ConstMatrixRef& x,
                       const std::vector<int>& codes) {
  plan.reach.setOnes(x.cols());
  for (Index c = 0; c < x.cols(); ++c) {
    if (std::find(codes.begin(), codes.end(), c) != codes.end() || plan.width(c) == 0) continue;
    const Vector shares = step_variances(kernel, x, c, plan.lower(c), plan.width(c)) / (kSlight * noise);
    Index t = kHalvings - 1;
    while (t > 0 && shares(t - 1) < 1) --t;
    const double step = std::ldexp(plan.width(c), -static_cast<int>(t));
    const double power = t > 0 && shares(t) > 0 ? std::clamp(std::log2(shares(t - 1) / shares(t)), 0.5, 2.0) : 2;
    plan.reach(c) = step * std::pow(std::max(shares(t), 1e-12), -1 / power);
    if (t > 2) plan.power = std::min(plan.power, power);
  }
  plan.reach *= std::pow(kSlight, -1 / plan.power);
  for (const int code : codes) plan.reach(code) = 1 / kBetweenLevels;
}

// The sides of a box, in units of the reach. Levels are apart once their side is below 1.
double side_after(const GridPlan& plan, Index input, int cuts) {
  const double side = std::ldexp(plan.width(input), -cuts);
  return side < 1 && plan.reach(input) == 1 / kBetweenLevels ? 0 : side / plan.reach(input);
}

// The variance of the function about its mean in an evenly filled box: half that of the change between two points.
double box_variance(const Vector& sides, double power) { return std::pow(sides.squaredNorm() / 6, power / 2) / 2; }

// The sample's boxes, halved until each holds few rows. The right half of a box follows the left.
struct Patch {
  int left = -1;
  Key mask = 0;  // Of the cuts that make its cells.
};

class Patches {
 public:
  Patches(const Grid& grid, std::vector<Key> sample, double stands_for, double loss)
      : grid_(&grid), stands_for_(stands_for), loss_(loss), patches_(1) {
    divide(0, sample.data(), sample.data() + sample.size(), 0);
  }

  [[nodiscard]] Key cell_of(Key key) const {
    int at = 0;
    for (int cut = 0; patches_[at].left >= 0; ++cut) at = patches_[at].left + ((key & grid_->bit(cut)) != 0 ? 1 : 0);
    return key & patches_[at].mask;
  }

 private:
  void divide(int at, Key* first, Key* last, int cut) {
    if (last - first > kPatchRows && cut < grid_->depth()) {
      Key* middle = std::partition(first, last, [&](Key key) { return (key & grid_->bit(cut)) == 0; });
      const int left = patches_[at].left = static_cast<int>(patches_.size());
      patches_.resize(patches_.size() + 2);
      divide(left, first, middle, cut + 1);
      divide(left + 1, middle, last, cut + 1);
      return;
    }
    // However thin the rows are, a cell that pools any holds two.
    double weight = static_cast<double>(last - first) * stands_for_;
    for (; cut < grid_->depth() && grid_->box_loss(std::max(weight, 2.0), cut) > loss_; ++cut) weight /= 2;
    patches_[at].mask = grid_->bits_before(cut);
  }

  const Grid* grid_;
  double stands_for_;
  double loss_;
  std::vector<Patch> patches_;
};

}  // namespace

GridPlan plan_grid(const Kernel& kernel, double noise, const ConstMatrixRef& x, const std::vector<int>& codes,
                   const Vector& lower, const Vector& upper) {
  GridPlan plan{lower, upper - lower, {}, 2, {}};
  measure_variation(plan, kernel, noise, x, codes);
  // Ties go by the inputs' values, so that their order does not matter.
  std::vector<int> columns = numbers_in({0, x.cols()});
  const auto head = x.topRows(std::min(x.rows(), 16 * kProbes));
  std::stable_sort(columns.begin(), columns.end(), [&](int a, int b) {
    const double* first = head.col(a).data();
    const double* second = head.col(b).data();
    return std::lexicographical_compare(first, first + head.rows(), second, second + head.rows());
  });
  std::vector<int> counts(x.cols(), 0);
  Vector sides = Vector::Zero(x.cols());
  for (const int c : columns) sides(c) = side_after(plan, c, 0);
  while (plan.cuts.size() < kMostCuts && (sides.array() > 0).any()) {
    if (plan.cuts.size() == kMostCoarseCuts && !(2 * box_variance(sides, plan.power) < kSlight)) {
      plan.cuts.clear();
      break;
    }
    int widest = columns[0];
    for (const int c : columns) widest = sides(c) > sides(widest) * (1 + 1e-6) ? c : widest;
    plan.cuts.push_back(widest);
    sides(widest) = side_after(plan, widest, ++counts[widest]);
  }
  return plan;
}

Grid::Grid(GridPlan plan) : plan_(std::move(plan)), fields_(plan_.width.size()) {
  for (const int input : plan_.cuts) ++fields_[input].count;
  Vector sides(inputs());
  unsigned shift = 0;
  for (Index c = 0; c < inputs(); ++c) {
    Field& field = fields_[c];
    field.shift = std::exchange(shift, shift + field.count);
    field.size = std::ldexp(plan_.width(c), -static_cast<int>(field.count)) / plan_.reach(c);
    sides(c) = side_after(plan_, c, 0);
  }
  std::vector<int> counts(inputs(), 0);
  variances_.push_back(box_variance(sides, plan_.power));
  for (const int input : plan_.cuts) {
    sides(input) = side_after(plan_, input, ++counts[input]);
    bits_.push_back(Key{1} << (fields_[input].shift + fields_[input].count - counts[input]));
    variances_.push_back(box_variance(sides, plan_.power));
  }
}

Key Grid::bits_before(int cut) const {
  Key mask = 0;
  for (int earlier = 0; earlier < cut; ++earlier) mask |= bits_[earlier];
  return mask;
}

void Grid::set_keys(Key* keys, const ConstMatrixRef& x) const {
  std::fill_n(keys, x.rows(), 0);
  for (Index c = 0; c < inputs(); ++c) {
    const Field field = fields_[c];
    if (field.count == 0) continue;
    // Just short of 1, so that the greatest value is inside, and the rows of a regular design do not fall on the cuts.
    const double steps = std::ldexp(1 - 1e-9, static_cast<int>(field.count));
    const double lower = plan_.lower(c);
    const double scale = 1 / plan_.width(c);
    const double* values = x.col(c).data();
    for (Index i = 0; i < x.rows(); ++i) {
      const double place = std::min(std::max(0.0, (values[i] - lower) * scale), 1.0);
      keys[i] |= static_cast<Key>(static_cast<std::int64_t>(place * steps)) << field.shift;
    }
  }
}

// Two rows of a box lie twice its mean square apart, and each is half their difference from the mean.
double Grid::loss(double weight, double scatter) const {
  // Single precision is twice as fast, and this runs for every box.
  const auto square = static_cast<float>(std::min(2 * scatter / weight, 1e30));
  return weight * std::pow(square, static_cast<float>(plan_.power / 2)) / 2;
}

std::vector<Key> grid_keys(const Grid& grid, const ConstMatrixRef& sample, double stands_for, double loss,
                           const ConstMatrixRef& x) {
  std::vector<Key> sampled(sample.rows());
  grid.set_keys(sampled.data(), sample);
  const Patches patches(grid, std::move(sampled), stands_for, loss);
  std::vector<Key> keys(x.rows());
  grid.set_keys(keys.data(), x);
  for (Key& key : keys) key = patches.cell_of(key);
  return keys;
}

}  // namespace sparsegp
