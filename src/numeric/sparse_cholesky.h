// A = L L' for a sparse A, in an order that keeps L sparse. The leading columns of L are held as lists, and the
// trailing ones, which fill in, as one dense factor. For crossed groups those are the largest factor and the rest.
//
// Eigen gives the order. Its own factor has neither the dense part nor the entries of the inverse.
#ifndef SPARSEGP_NUMERIC_SPARSE_CHOLESKY_H_
#define SPARSEGP_NUMERIC_SPARSE_CHOLESKY_H_

#include <memory>
#include <stdexcept>
#include <vector>

#include "numeric/cholesky.h"
#include "numeric/sparse.h"

namespace sparsegp {

struct FactorTooLarge : std::runtime_error {
  FactorTooLarge() : std::runtime_error("a sparse factor needs more memory than it may have") {}
};

// Where L is nonzero. It depends only on the places of the entries, and so serves many factorisations.
class SparsePattern {
 public:
  // Throws FactorTooLarge if a factor and its inverse would take more than `most_bytes`.
  SparsePattern(Index size, const SymmetricEntries& entries, double most_bytes);

  [[nodiscard]] bool serves(Index size, const SymmetricEntries& entries) const {
    return size == size_ && entries.rows == entry_rows_ && entries.columns == entry_columns_;
  }

 private:
  friend class SparseCholesky;

  [[nodiscard]] Index tail_size() const { return size_ - head_; }
  // The place in rows_ of an entry of a leading column.
  [[nodiscard]] Index find(int row, int column) const;

  Index size_;
  std::vector<int> entry_rows_;
  std::vector<int> entry_columns_;
  std::vector<int> position_;  // Of each index of A in the order of L, which all that follows is in.
  int head_ = 0;               // The number of leading columns.
  std::vector<Index> starts_;  // Of each of those in rows_, and then the end.
  std::vector<int> rows_;      // Ascending, from the diagonal.
};

class SparseCholesky {
 public:
  // Rows times L^-T, in the leading and the trailing columns.
  struct Whitened {
    [[nodiscard]] Vector squared_norms() const;

    SparseRows head;
    Matrix tail;
  };

  // It takes the pattern of `earlier`, which may be null, if that serves.
  SparseCholesky(Index size, const SymmetricEntries& entries, const SparseCholesky* earlier, double most_bytes,
                 const Executor& executor);

  [[nodiscard]] Index size() const { return pattern_->size_; }
  [[nodiscard]] double log_determinant() const;

  // x L^-T, and x L^-1 for the result of that. Only the whitened side has its columns in the order of L.
  [[nodiscard]] Matrix whitened(const ConstMatrixRef& x) const;
  [[nodiscard]] Matrix unwhitened(Matrix x) const;
  [[nodiscard]] Whitened whitened(const SparseRows& x) const;

  // Finds A^-1 wherever L is nonzero (Takahashi et al. 1973), which includes wherever A has an entry.
  void invert(const Executor& executor);
  [[nodiscard]] double inverse(int i, int j) const;

 private:
  template <typename Visit>
  void for_pairs(int column, std::vector<double>& head, MatrixRef tail, const Visit& visit) const;

  std::shared_ptr<const SparsePattern> pattern_;
  std::vector<double> values_;
  Cholesky tail_;
  std::vector<double> inverse_values_;
  Matrix inverse_tail_;
};

}  // namespace sparsegp

#endif  // SPARSEGP_NUMERIC_SPARSE_CHOLESKY_H_
