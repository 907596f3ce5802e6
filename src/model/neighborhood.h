// The residual covariance R = K_ff - V'V + diag(s) on a few rows at a time.
#ifndef SPARSEGP_MODEL_NEIGHBORHOOD_H_
#define SPARSEGP_MODEL_NEIGHBORHOOD_H_

#include <vector>

#include "kernel/kernel_block.h"
#include "model/whitening.h"

namespace sparsegp {

// Rows as columns, so that gathering a row reads adjacent memory.
struct RowColumns {
  // Column j holds the row order[j]. `l` is the factor of the inducing points. The first leaves the noise to be set.
  void fill(const Spanned& spanned, const Cholesky& l, const Rows& rows, const std::vector<int>& order,
            const Executor& executor);
  void fill(const Model& model, const Cholesky& l, const Rows& rows, const std::vector<int>& order,
            const Executor& executor);

  // (v_i, h_i, y_i)
  [[nodiscard]] auto w() const { return storage.topRows(width); }

  Matrix features;
  Matrix storage;
  Index width = 0;
  Vector noise;
  Loads loads;
  Index m = 0;
  Index dense_count = 0;  // The columns of the carried terms.
  Index sparse_count = 0;
};

// The number of neighbourhoods of this size that make a task short enough to interrupt.
Index neighborhoods_per_task(Index size, Index m);

// One thread's workspace. A neighbourhood's own rows come last, and its matrices are padded with rows of no effect.
class Neighborhood {
 public:
  Neighborhood(const Kernel& kernel, const RowColumns& columns) : columns_(&columns), block_(kernel) {}

  // `members` must last until the next call.
  void gather(const int* members, Index size, Index own);
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index own() const { return own_; }
  [[nodiscard]] const int* members() const { return members_; }
  // A row for each member.
  ConstMatrixRef features() { return features_.get().topRows(size_); }
  // The rows of w, which has a column for each member: its (v, h, y), and then the carried columns of W in which
  // any member has a load.
  [[nodiscard]] Index width() const { return static_cast<Index>(places_.size()); }
  // out = w weights', and out += alpha w weights', in the leading rows of w.
  void combine(MatrixRef out, const ConstMatrixRef& weights) const {
    ops().small_product(view(out), w_, as_transposed(weights), 1, Part::kFull, false);
  }
  void add_combined(MatrixRef out, const ConstMatrixRef& weights, double alpha) const {
    ops().small_product(view(out), w_, as_transposed(weights), alpha, Part::kFull, true);
  }
  // out -= a' w, in the leading rows and columns of w.
  void subtract_inner(MatrixRef out, const ConstMatrixRef& a) const {
    ops().add_inner(view(out), columns_of(a), {w_.data, w_.stride, w_.picks, out.cols()}, a.rows(), -1, Part::kFull);
  }
  // For each row of w, its column of W.
  [[nodiscard]] const std::vector<int>& places() const { return places_; }

  // Adds alpha times each column of `combined`, which is laid out as w is, to a row of W: to a row of its dense part,
  // and to one of its sparse part from `sparse` on.
  void scatter(const ConstMatrixRef& combined, double alpha, MatrixRef dense, SparseRows::iterator sparse) const;

  // The Cholesky factor L of R with the given nugget. Throws if there is none.
  void factor(double nugget);
  // The same, with as much more nugget as it takes, for a neighbourhood that the fit did not see.
  void factor_with_jitter(double nugget);
  // The kernel with its derivatives, for contract(), and then the factor: from `saved` unless that is null.
  void prepare(double nugget, const double* saved);
  void contract(const ConstMatrixRef& adjoint, Vector& gradient) {
    block_.contract(adjoint, features_.get(), features_.get(), gradient, nullptr, Part::kLower);
  }

  // The factor's lower triangle, packed by columns.
  static Index packed_size(Index rows) { return padded(rows) * (padded(rows) + kPad) / 2; }
  void save_factor(double* packed) const;

  // The log determinant of the own rows' covariance given the others.
  [[nodiscard]] double log_determinant() const;
  // x = x L^-T and x = x L^-1, for padded(size()) columns. The former also takes fewer.
  void whiten(MatrixRef x);
  void unwhiten(MatrixRef x);
  // Sets the own() rows of t to the last rows of L^-1, which whiten the own rows given the others.
  void set_whitener(MatrixRef t);
  // Conditions each own row on all other members. `rows` are their places in the result.
  void leave_out(const int* rows, const Likelihood& likelihood, LeftOut& result);

 private:
  void find_places();
  void add_carried_rows();
  MatrixMap shape_factor();
  bool finish_factor(MatrixMap r, double nugget);
  [[nodiscard]] ConstView const_factor() const { return {factor_.data, factor_.rows, factor_.cols, factor_.stride}; }
  [[nodiscard]] double pivot(Index i) const { return factor_.data[i * (factor_.stride + 1)]; }
  void substitute(MatrixRef x, void (*solve)(ConstView, double*));

  const RowColumns* columns_;
  KernelBlock block_;
  const int* members_ = nullptr;
  Index size_ = 0;
  Index own_ = 0;
  Buffer features_;
  Columns w_{};
  Buffer with_carried_;
  Buffer storage_;
  Buffer scratch_;
  std::vector<double> variances_;
  std::vector<int> places_;
  std::vector<int> row_of_column_;  // For each column of W, its row in w if it is carried and has one, or -1.
  View factor_{};
};

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_NEIGHBORHOOD_H_
