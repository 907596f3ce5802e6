// The residual covariance R = K_ff - V'V + diag(s) on a few rows at a time.
#ifndef SPARSEGP_MODEL_NEIGHBORHOOD_H_
#define SPARSEGP_MODEL_NEIGHBORHOOD_H_

#include <vector>

#include "kernel/kernel_block.h"
#include "model/model.h"

namespace sparsegp {

// The training rows as columns, so that gathering a row reads adjacent memory.
struct RowColumns {
  void fill(const Model& model, const Cholesky& l, const Rows& rows, const Executor& executor);

  Matrix features;
  Matrix w;  // (v_i, h_i, y_i), padded with zeros so that columns are aligned.
  Vector noise;
  Index size = 0;  // m + p + 1
};

// Rows per block, so that a task of neighbourhoods of this size stays short enough to interrupt.
Index neighborhood_block(Index k, Index m);

// One thread's workspace.
class Neighborhood {
 public:
  Neighborhood(const Model& model, const RowColumns& columns)
      : model_(&model), columns_(&columns), block_(model.kernel) {}

  // Takes the rows in `neighbors` up to the first negative entry, and then `own` unless that is negative.
  void select(const int* neighbors, Index k, Index own = -1);
  [[nodiscard]] Index size() const { return static_cast<Index>(rows_.size()); }
  [[nodiscard]] const std::vector<int>& rows() const { return rows_; }
  // The rows' w, or their v when used with length m.
  [[nodiscard]] Columns w() const { return {columns_->w.data(), columns_->w.rows(), rows_.data(), size()}; }

  // The features of the rows.
  MatrixMap gather();
  // After gather(), the Cholesky factor of R with the given nugget. False if there is none.
  bool factor(double nugget);
  // After gather(), the kernel with its derivatives, for contract().
  void prepare() { kernel_ = const_view(block_.prepare(features_.get(), features_.get(), Part::kLower)); }
  bool factor_prepared();
  void contract(const ConstMatrixRef& adjoint, Vector& gradient) {
    block_.contract(adjoint, features_.get(), features_.get(), gradient, nullptr, Part::kLower);
  }

  // The factor's lower triangle, packed by columns.
  static Index packed_size(Index rows) { return padded(rows) * (padded(rows) + kPad) / 2; }
  void save_factor(double* packed) const;
  void load_factor(const double* packed);

  [[nodiscard]] double last_pivot() const { return factor_.data[(size() - 1) * (factor_.stride + 1)]; }
  // A padded vector of zeros for the substitutions, which lasts until the next call.
  double* zeros();
  void forward_substitute(double* x) const { ops().padded->forward_substitute(const_factor(), x); }
  void back_substitute(double* x) const { ops().padded->back_substitute(const_factor(), x); }

 private:
  MatrixMap shape_factor();
  bool finish_factor(MatrixMap r, double nugget);
  [[nodiscard]] ConstView const_factor() const { return {factor_.data, factor_.rows, factor_.cols, factor_.stride}; }

  const Model* model_;
  const RowColumns* columns_;
  KernelBlock block_;
  std::vector<int> rows_;
  Buffer features_;
  Buffer storage_;
  Buffer vector_;
  View factor_{};
  ConstView kernel_{};
};

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_NEIGHBORHOOD_H_
