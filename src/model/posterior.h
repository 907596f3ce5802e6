// Prediction. With e and omega from the conditioner, the mean is -e'q, and the variance is omega plus the share of u
// and beta.
#ifndef SPARSEGP_MODEL_POSTERIOR_H_
#define SPARSEGP_MODEL_POSTERIOR_H_

#include <memory>
#include <optional>
#include <vector>

#include "model/block_factor.h"
#include "model/carried_target.h"

namespace sparsegp {

struct Request {
  Target target;             // Among the terms that are not carried.
  std::vector<int> carried;  // The positions among the carried terms of those that are wanted.
  ConstMatrixMap h;
  ConstMatrixMap anchors;  // The points whose neighbours the target's points take: as a rule, themselves.
  Index k;                 // The number of neighbours, where the method has any.
  bool variance;
  bool joint;
  bool with_trend;         // Whether beta's uncertainty counts.
  bool with_omega;         // Whether the variance has what the carried terms' columns miss.
  ConstMatrixMap normals;  // For the dense part of u, beta and the sparse part, with a column for each draw.
};

struct Prediction {
  Vector mean;
  Vector variance;
  Vector omega;          // The share of `variance` that is not due to u and beta.
  Vector unconditioned;  // What omega is before the conditioner.
  Matrix covariance;
  Matrix draws;           // The effect of the normals.
  IndexMatrix neighbors;  // With a joint covariance, a column of training rows for each point.
};

class Posterior {
 public:
  // The low-rank methods need no rows, and exact makes its own sums.
  Posterior(Model model, Sums sums, const Rows& rows, const Executor& executor);

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Likelihood& likelihood() const { return *likelihood_; }
  [[nodiscard]] const Conditioner& conditioner() const { return *conditioner_; }
  [[nodiscard]] Prediction predict(const Request& request, const Executor& executor) const;

  // The residuals at distinct points x, given the data, as a sequence of blocks. In the factor, the points come after
  // given_rows() training rows. `noise` is a variance to add at each point, which steadies the sequence.
  [[nodiscard]] BlockFactor residual_factor(const ConstMatrixRef& x, const ConstVectorMap& noise, BlockPlan plan,
                                            const Executor& executor) const;
  // The same for what a carried term's points leave unexplained of it. No training rows come first.
  [[nodiscard]] BlockFactor carried_residual_factor(Index which, const ConstMatrixMap& x, const ConstVectorMap& noise,
                                                    const BlockPlan& plan, const Executor& executor) const;
  [[nodiscard]] Index given_rows() const { return model_.method == Method::kVecchia ? rows_.n() : 0; }

 private:
  struct Workspace;
  struct Gathered;

  // Whether the terms that are not carried have more variance than the inducing points give them.
  [[nodiscard]] bool has_residual() const { return model_.method != Method::kSr && !model_.kernel.terms().empty(); }
  void start_batch(const Request& request, const Gathered& gathered, Batch& batch) const;
  void finish_batch(const Request& request, Batch& batch, Prediction& result, Gathered& gathered) const;
  void add_carried_means(const Request& request, Vector& mean, const Executor& executor) const;
  [[nodiscard]] Matrix joint_covariance(const Request& request, const JointParts& joint, const Gathered& gathered,
                                        const Executor& executor) const;

  Model model_;
  Rows rows_;
  Cholesky l_;
  std::optional<Likelihood> likelihood_;
  std::vector<CarriedPredictor> carried_;
  std::unique_ptr<Conditioner> conditioner_;
  std::optional<Expansion> expansion_;
};

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_POSTERIOR_H_
