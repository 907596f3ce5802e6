// The inputs' box is halved again and again, along the side on which the function varies most. A row's key says which
// side of each cut it is on, so rows find their cells wherever they are, without sight of one another.
#ifndef SPARSEGP_NEIGHBORS_GRID_H_
#define SPARSEGP_NEIGHBORS_GRID_H_

#include <cstdint>
#include <vector>

#include "kernel/kernel.h"

namespace sparsegp {

using Key = std::uint64_t;

struct GridPlan {
  Vector lower;
  Vector width;
  // Over a step h, the function changes by a variance of |h / reach|^power, in units of a typical row's noise.
  Vector reach;
  double power = 2;
  std::vector<int> cuts;  // The input that each halves; none if no grid is fine enough.
};

// For rows like x, between the given corners, whose `codes` are the columns that hold levels.
GridPlan plan_grid(const Kernel& kernel, double noise, const ConstMatrixRef& x, const std::vector<int>& codes,
                   const Vector& lower, const Vector& upper);

// A box's loss is the expected sum of squares of the function about its rows' mean, in units of each row's noise. Its
// scatter is that of their inputs, in units of the reach.
class Grid {
 public:
  explicit Grid(GridPlan plan);

  [[nodiscard]] int depth() const { return static_cast<int>(bits_.size()); }
  [[nodiscard]] Index inputs() const { return static_cast<Index>(fields_.size()); }
  // The bit of a key that a cut sets, and all those of the cuts before it.
  [[nodiscard]] Key bit(int cut) const { return bits_[cut]; }
  [[nodiscard]] Key bits_before(int cut) const;

  void set_keys(Key* keys, const ConstMatrixRef& x) const;
  // How far one key is from another along an input, in units of the reach.
  [[nodiscard]] double offset(Key from, Key to, Index input) const {
    const Field& field = fields_[input];
    return static_cast<double>(field.step(to) - field.step(from)) * field.size;
  }

  // The loss of rows that fill a box after so many cuts, and that of rows with a known scatter.
  [[nodiscard]] double box_loss(double weight, int cuts) const { return weight * variances_[cuts]; }
  [[nodiscard]] double loss(double weight, double scatter) const;

 private:
  // A key holds a whole number of steps for each input.
  struct Field {
    unsigned shift = 0;
    unsigned count = 0;
    double size = 0;  // Of a step.

    [[nodiscard]] std::int64_t step(Key key) const {
      return static_cast<std::int64_t>((key >> shift) & ((Key{1} << count) - 1));
    }
  };

  GridPlan plan_;
  std::vector<Field> fields_;
  std::vector<Key> bits_;
  std::vector<double> variances_;
};

// The key of each row's cell, on the coarsest grid whose cells have at most this `loss`. The rows' density is taken
// from a `sample`, each row of which stands for so many.
std::vector<Key> grid_keys(const Grid& grid, const ConstMatrixRef& sample, double stands_for, double loss,
                           const ConstMatrixRef& x);

}  // namespace sparsegp

#endif  // SPARSEGP_NEIGHBORS_GRID_H_
