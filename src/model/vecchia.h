// vecchia: each row is whitened given its neighbours N. With b = R_NN^-1 R_Ni and t = (-b, 1) over the rows (N, i),
// lambda_i = R_ii - R_iN b and the row's innovation is e_i = W t.
#ifndef SPARSEGP_MODEL_VECCHIA_H_
#define SPARSEGP_MODEL_VECCHIA_H_

#include "model/neighborhood.h"
#include "model/whitening.h"

namespace sparsegp {

class NeighborWhitening : public Whitening {
 public:
  // Column i of `neighbors` lists the rows that row i is conditioned on, padded with -1. Up to `cache` bytes of
  // neighbourhood factors are kept from the first pass for the second.
  NeighborWhitening(Rows rows, const ConstIndexMap& neighbors, double cache)
      : Whitening(std::move(rows)), neighbors_(neighbors), cache_(cache), tour_(nearby_order(neighbors)) {}

  Sums sums(const Model& model, const Executor& executor) override;
  Gradient gradient(const Model& model, const Likelihood& likelihood, const Executor& executor) override;
  void visit_precision(const Model& model, const Executor& executor, const PrecisionVisitor& visit) override;

  // After sums(): Cov(y)^-1 x under the approximation.
  [[nodiscard]] Matrix solve(const Likelihood& likelihood, const ConstMatrixRef& x, const Executor& executor) const;
  // After sums(): draws with covariance Lambda from standard normal ones, a row for each. Neighbours must be earlier
  // rows.
  [[nodiscard]] Matrix color(const ConstMatrixRef& normals) const;

 private:
  struct Workspace;
  struct Scatter;

  static Eigen::VectorXi nearby_order(const ConstIndexMap& neighbors);
  [[nodiscard]] Index k() const { return neighbors_.rows(); }
  // Selects the neighbourhood of the row at this stop of the tour, and returns the row.
  Index select(Neighborhood& neighborhood, Index stop) const;
  // Calls visit(j, t_j) over the rows (N, i).
  template <typename Visit>
  void for_each_member(Index row, const Visit& visit) const {
    Index at = 0;
    for (; at < k() && neighbors_(at, row) >= 0; ++at) visit(neighbors_(at, row), at);
    visit(row, at);
  }
  // Lambda^-1 applied across the columns of x, which has one for each row.
  [[nodiscard]] Matrix apply_precision(const ConstMatrixRef& x, const Executor& executor) const;
  void add_row_gradient(Workspace& work, Index stop, const double* e, const double* e_adjoint, const Model& model,
                        Gradient& part, Scatter& scatter, Index slot) const;
  void add_scatter(const Scatter& scatter, Range chunk, const Executor& executor);
  Gradient inducing_gradient(const Model& model, const Executor& executor);

  ConstIndexMap neighbors_;
  double cache_;
  Eigen::VectorXi tour_;  // The rows in the order that both passes visit them.
  RowColumns columns_;
  Matrix t_;
  Vector lambda_;
  Matrix factors_;    // Packed, for the first stops of the tour.
  Matrix v_adjoint_;  // m x n
};

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_VECCHIA_H_
