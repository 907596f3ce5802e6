// The methods differ only in how they whiten rows by Lambda: one at a time, given neighbours, or all together.
#ifndef SPARSEGP_MODEL_WHITENING_H_
#define SPARSEGP_MODEL_WHITENING_H_

#include <utility>

#include "model/likelihood.h"

namespace sparsegp {

// The objective's derivatives for each row.
struct RowAdjoints {
  Vector noise;   // In log s_i.
  Matrix solved;  // Lambda^-1 W q, over the objective's columns of q. The derivative in [H y] follows from it.
};

// Each row given the others, at known u and beta: e is what they leave unexplained of the row's w.
struct LeftOut {
  LeftOut(Index rows, const Likelihood& likelihood)
      : variance(Vector::Zero(rows)), spread(Vector::Zero(rows)), projection(Matrix::Zero(rows, likelihood.q.cols())) {}

  // `e` and `sparse` are the dense and any sparse columns, with a row for each of `rows`.
  void set(const int* rows, Matrix e, const SparseRows& sparse, const Vector& variances, const Likelihood& likelihood);
  [[nodiscard]] RowAdjoints adjoints(const Vector& noise, const Likelihood& likelihood) const;

  Vector variance;    // Noise included.
  Vector spread;      // e_u' B^-1 e_u
  Matrix projection;  // e'q
};

class Whitening {
 public:
  explicit Whitening(Rows rows) : rows_(std::move(rows)) {}
  virtual ~Whitening() = default;
  Whitening(const Whitening&) = delete;
  Whitening& operator=(const Whitening&) = delete;

  [[nodiscard]] const Rows& rows() const { return rows_; }

  // The first pass. The others use what it leaves behind, so they must follow it at the same model.
  Sums sums(const Model& model, const Executor& executor);
  // Fills `by_row` unless it is null.
  Gradient gradient(const Model& model, const Likelihood& likelihood, RowAdjoints* by_row, const Executor& executor);
  virtual LeftOut left_out(const Model& model, const Likelihood& likelihood, const Executor& executor) = 0;

  // Whether the later passes work without the first.
  [[nodiscard]] virtual bool is_stateless() const { return false; }

 private:
  // The same without the contrasts.
  virtual Sums whitened_sums(const Model& model, const Executor& executor) = 0;
  virtual Gradient whitened_gradient(const Model& model, const Likelihood& likelihood, RowAdjoints* by_row,
                                     const Executor& executor) = 0;

  Rows rows_;
};

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_WHITENING_H_
