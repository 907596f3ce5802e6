// The methods differ only in how they whiten rows by Lambda: one at a time, given neighbours, or all together.
#ifndef SPARSEGP_MODEL_WHITENING_H_
#define SPARSEGP_MODEL_WHITENING_H_

#include <functional>
#include <memory>

#include "model/likelihood.h"

namespace sparsegp {

// Receives, for a block of rows, Lambda^-1 W, the diagonal of Lambda^-1, and each row's noise under the method.
using PrecisionVisitor = std::function<void(Range, const ConstMatrixRef&, const Vector&, const Vector&)>;

class Whitening {
 public:
  explicit Whitening(Rows rows) : rows_(std::move(rows)) {}
  virtual ~Whitening() = default;
  Whitening(const Whitening&) = delete;
  Whitening& operator=(const Whitening&) = delete;

  [[nodiscard]] const Rows& rows() const { return rows_; }

  // The first pass. The others use what it leaves behind, so they must follow it at the same model.
  virtual Sums sums(const Model& model, const Executor& executor) = 0;
  virtual Gradient gradient(const Model& model, const Likelihood& likelihood, const Executor& executor) = 0;
  virtual void visit_precision(const Model& model, const Executor& executor, const PrecisionVisitor& visit) = 0;

  // Whether the later passes work without the first.
  [[nodiscard]] virtual bool is_stateless() const { return false; }

 private:
  Rows rows_;
};

// Columns: the leave-one-out residual, its variance, and the hat value.
Matrix leave_one_out(Whitening& whitening, const Model& model, const Executor& executor);

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_WHITENING_H_
