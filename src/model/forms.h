// A form writes a function of the inputs as a sum of a few of q coefficients, each times a load. The loads do not
// depend on the parameters. The coefficients are set by the function's values at q points, and so have a prior.
#ifndef SPARSEGP_MODEL_FORMS_H_
#define SPARSEGP_MODEL_FORMS_H_

#include <memory>
#include <vector>

#include "numeric/dense.h"

namespace sparsegp {

using IndexMatrixRef = Eigen::Ref<IndexMatrix>;

class Form {
 public:
  virtual ~Form() = default;

  // The number of loads that a row has.
  [[nodiscard]] virtual Index width() const = 0;
  // Whether the loads give the function itself at any inputs. If not, they serve the training rows only.
  [[nodiscard]] virtual bool is_exact() const { return false; }
  // `columns` and `values` have a column for each row of x.
  virtual void fill(const ConstMatrixRef& x, IndexMatrixRef columns, MatrixRef values) const = 0;
};

using FormPointer = std::shared_ptr<const Form>;

// The loads are [1, x[inputs]] transform.
FormPointer linear_form(std::vector<int> inputs, Matrix transform);
// Cubic B-splines in one input, with three more knots beyond each end. A period other than 0 joins the ends.
FormPointer knots_form(int input, Vector knots, double period);
// A load of 1 on the one of `points` that has the row's `inputs`.
FormPointer points_form(std::vector<int> inputs, const ConstMatrixRef& points);

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_FORMS_H_
