// Sparse rows, and symmetric matrices as lists of their entries.
#ifndef SPARSEGP_NUMERIC_SPARSE_H_
#define SPARSEGP_NUMERIC_SPARSE_H_

#include <cstdint>
#include <vector>

#include "numeric/dense.h"

namespace sparsegp {

struct SparseEntry {
  int column;
  double value;
};
// Entries in any order. Those of one column add.
using SparseRow = std::vector<SparseEntry>;
using SparseRows = std::vector<SparseRow>;

// c += alpha a b', where b has a column for each column of a.
void add_product(MatrixRef c, const SparseRows& a, const ConstMatrixRef& b, double alpha = 1);
// c += alpha a a'
void add_outer(MatrixRef c, const SparseRows& a, double alpha);

// Each entry stands for its mirror image too. Those at one place add.
struct SymmetricEntries {
  void add(int row, int column, double value) {
    rows.push_back(row);
    columns.push_back(column);
    values.push_back(value);
  }

  std::vector<int> rows;
  std::vector<int> columns;
  std::vector<double> values;
};

// Gathers entries into one for each place in the lower triangle.
class SymmetricSum {
 public:
  void add(int i, int j, double value);
  // By column and then by row, so that the order in which they came does not show.
  [[nodiscard]] SymmetricEntries entries() const;

 private:
  struct Slot {
    std::uint64_t key;
    double value;
  };
  static constexpr std::uint64_t kEmpty = ~std::uint64_t{0};

  Slot& slot_for(std::uint64_t key);

  std::vector<Slot> slots_ = std::vector<Slot>(64, {kEmpty, 0});
  std::size_t count_ = 0;
};

}  // namespace sparsegp

#endif  // SPARSEGP_NUMERIC_SPARSE_H_
