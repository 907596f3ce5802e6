// Rows that are pooled into one cell. Cells are numbered from 0, in the order of their first rows.
#ifndef SPARSEGP_NEIGHBORS_CELLS_H_
#define SPARSEGP_NEIGHBORS_CELLS_H_

#include <cstdint>
#include <vector>

#include "kernel/kernel.h"
#include "numeric/parallel.h"

namespace sparsegp {

// The cell of each row, where equal rows share one.
std::vector<int> equal_rows(const ConstMatrixRef& x);

// The same for rows that are one number each.
std::vector<int> equal_keys(std::vector<std::uint64_t> keys);

struct NearRows {
  ConstMatrixMap x;
  ConstVectorMap y;
  ConstVectorMap weights;  // Empty when all are 1.
  double sigma;
  std::vector<int> codes;  // The columns of x that hold level codes.
};

struct Cells {
  std::vector<int> of_row;
  // For each cell, the function's variance within it as a share of the noise; empty if only equal rows are pooled.
  std::vector<double> blur;
};

// The loss that a cell may have, for a grid of this power; see grid.h.
double loss_limit(double power, double rows);

// Pools equal rows, and those that the kernel cannot tell apart beside their noise.
Cells near_cells(const Kernel& kernel, const NearRows& rows, const Executor& executor);

// Rows with values and weights, in cells that are numbered from 1 as R has them, which spares a copy.
struct CellRows {
  ConstMatrixMap values;
  ConstVectorMap weights;  // Empty when all are 1.
  const int* cells;

  [[nodiscard]] Index cell(Index row) const { return cells[row] - 1; }
  [[nodiscard]] double weight(Index row) const { return weights.size() > 0 ? weights(row) : 1; }
};

// Sets each cell's total weight, and the weighted means of its rows. Where those are equal, so is their mean.
void cell_means(const CellRows& rows, Eigen::Ref<Vector> totals, MatrixRef means, const Executor& executor);

// Over the rows of positive weight w, which is their own times their cell's `precision`.
struct Deviations {
  Matrix scatter;  // The sum of w d d', for the deviations d from the cells' means.
  double count = 0;
  double log_weights = 0;

  Deviations& operator+=(const Deviations& other);
};

Deviations cell_deviations(const CellRows& rows, const ConstMatrixRef& means, const ConstVectorMap& precision,
                           const Executor& executor);

}  // namespace sparsegp

#endif  // SPARSEGP_NEIGHBORS_CELLS_H_
