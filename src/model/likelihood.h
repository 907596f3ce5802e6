// From the sums to the likelihood, and from the rows' gradient to the whole one. No step here sees a row.
#ifndef SPARSEGP_MODEL_LIKELIHOOD_H_
#define SPARSEGP_MODEL_LIKELIHOOD_H_

#include <optional>
#include <vector>

#include "model/carried_prior.h"

namespace sparsegp {

// The posterior of the inducing values, of the carried terms' coefficients and of beta, with beta profiled out of the
// likelihood. The first two are u, and B is their precision at known beta.
//
// The sparse columns are eliminated first. That leaves sums over the dense columns alone, in which a row e of W has
// become e less the regression on its sparse part.
class Likelihood {
 public:
  // `earlier` may be null, and `most_bytes` is for the sparse factor; see SparseCholesky.
  Likelihood(Sums sums, Index inducing, const std::vector<CarriedTerm>& carried, const Likelihood* earlier,
             double most_bytes, const Executor& executor);

  // The numbers of dense columns in u, of columns in H, and of sparse columns.
  [[nodiscard]] Index m() const { return b_.size(); }
  [[nodiscard]] Index p() const { return q.cols() - 1; }
  [[nodiscard]] Index sparse_count() const { return regression_.cols(); }
  // The negative log likelihood.
  [[nodiscard]] double value() const { return value_ + (reml ? restriction_ : 0); }
  // The columns of q that the objective depends on.
  [[nodiscard]] ConstMatrixRef objective_q() const { return q.leftCols(reml ? q.cols() : 1); }
  // An entry of q, in the row for any column of W.
  [[nodiscard]] double q_at(Index row, Index column) const {
    return row < q.rows() ? q(row, column) : sparse_q_(column, row - q.rows());
  }

  // For rows of W with a dense part e and a sparse part, takes the regression on the latter out of e.
  void eliminate(MatrixRef e, const SparseRows& sparse) const { add_product(e, sparse, regression_, -1); }
  // The factor of B in the sparse columns, of which there must be some.
  [[nodiscard]] const SparseCholesky& sparse_factor() const { return sparse_factor_.value(); }
  // For rows e after that, a root of the variance that the dense part of u, and beta if wanted, give to e'q.
  [[nodiscard]] Matrix loadings(const ConstMatrixRef& e, bool with_trend) const;
  // From loadings without beta's, e B^-1 in the columns of v; the others are unspecified.
  void unwhiten(MatrixRef loadings) const { b_.unwhiten(loadings); }

  // Finds the entries of B^-1 that the rest need. It does so once, and is not for several threads.
  void invert(const Executor& executor) const;
  // B^-1 for two columns of u. Two sparse ones must have an entry in the sums or in the prior.
  [[nodiscard]] double inverse_at(Index i, Index j) const {
    return i < m() && j < m() ? inverse_(i, j) : sparse_inverse_at(std::min(i, j), std::max(i, j));
  }
  // M = 2 d(value)/dS = q q', plus B^-1 in the columns of u: for two columns of W, and among all the dense ones.
  [[nodiscard]] double adjoint_at(Index i, Index j) const;
  [[nodiscard]] Matrix adjoint(const Executor& executor) const;
  // Adds the gradient of the carried terms' priors, and returns the trace of their precision times M.
  double add_carried_gradient(const std::vector<CarriedTerm>& carried, Vector& gradient,
                              const Executor& executor) const;

  bool reml = false;
  // In the dense columns. The first column is (-u, -beta, 1). The rest are (-B^-1 S_uh F, F, 0), with F F' = Cov(beta).
  Matrix q;
  double quadratic;  // (y - H beta)' Cov(y)^-1 (y - H beta)

 private:
  struct Root {
    Range columns;
    Matrix matrix;
  };

  void eliminate_sparse(Sums& sums, const std::vector<CarriedTerm>& carried, const Likelihood* earlier,
                        double most_bytes, const Executor& executor);
  // x = x R, or x R', where R has each dense level's prior_root() on its diagonal and is otherwise I.
  void times_roots(MatrixRef x, bool is_transposed) const;
  [[nodiscard]] double sparse_inverse_at(Index low, Index high) const;

  std::vector<Root> roots_;
  std::vector<SparsePrior> sparse_priors_;
  mutable std::optional<SparseCholesky> sparse_factor_;
  Matrix regression_;  // S_ds B_ss^-1, for the dense columns d and the sparse ones s.
  Matrix sparse_q_;    // The rows of q for the sparse columns, as columns.
  Cholesky b_;         // R' B R = I + R' S R, in the dense columns of u.
  Matrix whitened_q_;  // R^-1 q in those rows, transposed.
  double value_;
  double restriction_;

  mutable bool is_inverted_ = false;
  mutable Matrix whitened_inverse_;  // Of b_.
  mutable Matrix inverse_;           // B^-1 among the dense columns of u,
  mutable Matrix cross_inverse_;     // and between those and the sparse ones.
};

// Adds K_uu's share of the gradient in the `kernel`'s parameters, and in the points' features unless `inducing` is
// null.
void add_inducing_gradient(const Spanned& spanned, Matrix spread, Vector& kernel, Matrix* inducing,
                           const Executor& executor);

// For a diagonal Lambda, adds the terms that depend on the rows only through the sums: those of K_uu and of the carried
// terms, and sigma's where Lambda is noise alone. The other whitenings give their whole gradient.
Gradient complete_gradient(const Model& model, const Sums& sums, const Likelihood& likelihood, Gradient from_rows,
                           const Executor& executor);

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_LIKELIHOOD_H_
