// Prediction. A new point has w = (v, h, 0) and residual variance omega. Where Lambda is not diagonal, the residual is
// conditioned on training rows with weights b, which leaves e = w - W b. Then the mean is -e'q, and the variance is
// what remains of omega plus the share of u and beta.
#ifndef SPARSEGP_MODEL_POSTERIOR_H_
#define SPARSEGP_MODEL_POSTERIOR_H_

#include <memory>

#include "model/exact.h"
#include "model/neighborhood.h"
#include "model/target.h"

namespace sparsegp {

struct Request {
  Target target;
  ConstMatrixMap h;
  ConstIndexMap neighbors;  // For vecchia, a column of training rows for each point.
  bool variance;
  bool joint;
  bool with_trend;  // Whether beta's uncertainty counts.
  // For draws, with a column for each: standard normals for u and beta, and residuals at the training rows.
  ConstMatrixMap normals;
  ConstMatrixMap residuals;
};

struct Prediction {
  Vector mean;
  Vector variance;
  Vector omega;  // The share of `variance` that is not due to u and beta.
  Matrix covariance;
  Matrix draws;  // The effect of the normals, less b' residuals.
};

class Posterior {
 public:
  // The low-rank methods need no rows, and exact makes its own sums.
  Posterior(Model model, const Sums& sums, const Rows& rows, const Executor& executor);

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Likelihood& likelihood() const { return likelihood_; }
  [[nodiscard]] Index training_rows() const { return training_rows_; }
  [[nodiscard]] Prediction predict(const Request& request, const Executor& executor) const;

 private:
  struct Workspace;
  struct Joint;

  void predict_block(const Request& request, Range points, Workspace& work, Prediction& result, Joint& joint) const;
  void condition_on_all(const Request& request, Range points, Workspace& work, MatrixRef e, Prediction& result,
                        Joint& joint) const;
  void condition_on_neighbors(const Request& request, Range points, Workspace& work, MatrixRef e, Prediction& result,
                              Joint& joint) const;
  [[nodiscard]] Matrix joint_covariance(const Request& request, const Joint& joint, const Executor& executor) const;
  [[nodiscard]] Matrix conditioned_prior(const Request& request, const Matrix& weights, const Executor& executor) const;

  Model model_;
  Index training_rows_;
  Cholesky l_;
  std::unique_ptr<DenseWhitening> dense_;
  Likelihood likelihood_;
  Matrix mean_weights_;  // For the mean alone: weights on the kernel at the inducing points, or at all rows.
  RowColumns columns_;
};

// Cov(target, f at x) v
Matrix covariance_times(const Target& target, const ConstMatrixRef& features, const ConstMatrixRef& v,
                        const Executor& executor);

// Columns: k_ii, and omega_i.
Matrix unexplained_variance(const Model& model, const ConstMatrixRef& x, const Executor& executor);

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_POSTERIOR_H_
