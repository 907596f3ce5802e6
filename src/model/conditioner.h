// A new point has w = (v, h, 0) and the residual variance omega. Where Lambda is not diagonal, its residual is
// conditioned on training rows with weights b, which leaves e = w - W b and a smaller omega. There is a conditioner
// for each whitening.
#ifndef SPARSEGP_MODEL_CONDITIONER_H_
#define SPARSEGP_MODEL_CONDITIONER_H_

#include <functional>
#include <memory>
#include <optional>

#include "model/exact.h"
#include "model/neighborhood.h"
#include "model/target.h"
#include "neighbors/sharing.h"

namespace sparsegp {

// What the joint covariance needs of each point. The residual's is J K J' - explained explained', where a row of J is 1
// at its point and -b at the point's neighbours.
struct JointParts {
  Matrix explained;
  SparseRows sparse_explained;
  IndexMatrix neighbors;  // A column for each point.
  Matrix weights;         // b
};

// The points of some groups, on their way through one thread.
struct Batch {
  const PointGroups* groups;
  Range which;  // Of the groups.
  const int* points;
  TargetBlock* target;
  MatrixMap e;  // A row for each point, in the dense columns of W.
  SparseRows sparse;
  Vector omega;
  JointParts* joint;  // Or null.
};

// The mean as a sum of kernels.
struct Expansion {
  const Matrix* features;
  Matrix weights;
};

// As it stands, it serves a diagonal Lambda, which leaves nothing to condition on.
class Conditioner {
 public:
  using Step = std::function<void(Batch&)>;

  explicit Conditioner(const Model& model) : model_(&model) {}
  virtual ~Conditioner() = default;
  Conditioner(const Conditioner&) = delete;
  Conditioner& operator=(const Conditioner&) = delete;

  // `k` is the number of neighbours, where the whitening has any.
  [[nodiscard]] virtual PointGroups group(const ConstMatrixRef& x, Index k, const Executor& executor) const;
  [[nodiscard]] virtual Index groups_per_task(Index /*k*/) const { return 1; }
  // What one thread does to a batch.
  [[nodiscard]] virtual Step step(Index k) const;
  [[nodiscard]] virtual std::optional<Expansion> expansion(const Likelihood& likelihood, const Cholesky& l) const;

  [[nodiscard]] virtual JointParts joint_parts(Index count, Index k) const;
  // J K J', for a target among the terms that are not carried.
  [[nodiscard]] virtual Matrix conditioned_prior(const Target& target, const JointParts& joint,
                                                 const Executor& executor) const;

 protected:
  [[nodiscard]] const Model& model() const { return *model_; }

 private:
  const Model* model_;
};

class DenseConditioner : public Conditioner {
 public:
  // After the whitening's first pass.
  DenseConditioner(const Model& model, std::unique_ptr<DenseWhitening> whitening)
      : Conditioner(model), whitening_(std::move(whitening)) {}

  [[nodiscard]] const DenseWhitening& whitening() const { return *whitening_; }
  [[nodiscard]] Step step(Index k) const override;
  [[nodiscard]] std::optional<Expansion> expansion(const Likelihood& likelihood, const Cholesky& l) const override;
  [[nodiscard]] JointParts joint_parts(Index count, Index k) const override;

 private:
  std::unique_ptr<DenseWhitening> whitening_;
};

class NeighborConditioner : public Conditioner {
 public:
  NeighborConditioner(const Model& model, const Cholesky& l, const Rows& rows, const Executor& executor);

  [[nodiscard]] PointGroups group(const ConstMatrixRef& x, Index k, const Executor& executor) const override {
    return search_.group(x, k, executor);
  }
  [[nodiscard]] Index groups_per_task(Index k) const override { return neighborhoods_per_task(k, columns_.m); }
  [[nodiscard]] Step step(Index k) const override;
  [[nodiscard]] std::optional<Expansion> expansion(const Likelihood& /*likelihood*/,
                                                   const Cholesky& /*l*/) const override {
    return std::nullopt;
  }
  [[nodiscard]] JointParts joint_parts(Index count, Index k) const override;
  [[nodiscard]] Matrix conditioned_prior(const Target& target, const JointParts& joint,
                                         const Executor& executor) const override;

  // Each of the listed training rows given the neighbours that a new point in its place would have.
  [[nodiscard]] LeftOut left_out(const std::vector<int>& rows, Index k, const Likelihood& likelihood,
                                 const Executor& executor) const;

 private:
  struct Worker;

  [[nodiscard]] Index usable(Index k) const;

  ConstMatrixMap x_;
  RowColumns columns_;
  SharedSearch search_;
};

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_CONDITIONER_H_
