#include "model/likelihood.h"

#include <cmath>
#include <utility>

#include "kernel/kernel_block.h"

namespace sparsegp {
namespace {

constexpr double kLogTwoPi = 1.8378770664093454836;

}  // namespace

Likelihood::Likelihood(Sums sums, Index inducing, const std::vector<CarriedTerm>& carried, const Likelihood* earlier,
                       double most_bytes, const Executor& executor) {
  Index m = inducing;
  for (const CarriedTerm& term : carried) {
    if (term.is_sparse) break;
    roots_.push_back({{m, term.size()}, prior_root(term, executor)});
    m += term.size();
  }
  regression_.resize(sums.s.rows(), 0);
  if (sums.cross.cols() > 0) eliminate_sparse(sums, carried, earlier, most_bytes, executor);
  if (!roots_.empty()) {
    times_roots(sums.s, false);
    sums.s = transposed(sums.s);
    times_roots(sums.s, false);
  }

  const Index p = sums.s.rows() - m - 1;
  b_ = Cholesky(m);
  b_.matrix() = sums.s.topLeftCorner(m, m);
  b_.matrix().diagonal().array() += 1;
  b_.factor(executor);

  // G = S_rr - S_ru B^-1 S_ur = [H y]' Cov(y)^-1 [H y]
  Matrix cross = sums.s.bottomLeftCorner(p + 1, m);
  b_.whiten(cross);
  const Matrix g = sums.s.bottomRightCorner(p + 1, p + 1) - outer(cross);
  const Cholesky g_hh(g.topLeftCorner(p, p), executor);
  Matrix beta = g.bottomLeftCorner(1, p);
  g_hh.whiten(beta);
  quadratic = g(p, p) - beta.squaredNorm();
  g_hh.unwhiten(beta);

  // The rows of `lower` are the (h, y) parts of the columns of q; the u parts are -B^-1 S_ur times them.
  Matrix lower = Matrix::Zero(p + 1, p + 1);
  lower.topLeftCorner(1, p) -= beta;
  lower(0, p) = 1;
  lower.bottomLeftCorner(p, p) = g_hh.inverse_factor(executor);
  whitened_q_ = -product(lower, cross);
  b_.unwhiten(whitened_q_);
  Matrix both(p + 1, m + p + 1);
  both << whitened_q_, lower;
  times_roots(both, true);
  q = transposed(both);
  sparse_q_ = -product(both, regression_);

  value_ = (quadratic + sums.log_det + b_.log_determinant() + sums.n * kLogTwoPi + sums.penalty) / 2;
  restriction_ = (g_hh.log_determinant() - static_cast<double>(p) * kLogTwoPi) / 2;
}

void Likelihood::eliminate_sparse(Sums& sums, const std::vector<CarriedTerm>& carried, const Likelihood* earlier,
                                  double most_bytes, const Executor& executor) {
  for (const CarriedTerm& term : carried) {
    if (!term.is_sparse) continue;
    const std::size_t which = sparse_priors_.size();
    const bool has_earlier = earlier != nullptr && which < earlier->sparse_priors_.size();
    sparse_priors_.emplace_back(term, has_earlier ? &earlier->sparse_priors_[which] : nullptr, most_bytes, executor);
    sparse_priors_.back().add_precision(term, sums.sparse);
    sums.log_det += sparse_priors_.back().log_determinant();
  }
  const SparseCholesky* alike = earlier != nullptr && earlier->sparse_factor_ ? &*earlier->sparse_factor_ : nullptr;
  const SparseCholesky& factor = sparse_factor_.emplace(sums.cross.cols(), sums.sparse, alike, most_bytes, executor);
  sums.log_det += factor.log_determinant();
  Matrix whitened = factor.whitened(sums.cross);
  const Range all{0, whitened.cols()};
  for (Index which = 0; which < all.pieces(16 * kBlockRows); ++which) {
    const Range some = all.piece(which, 16 * kBlockRows);
    sums.s -= outer(whitened.middleCols(some.start, some.size));
  }
  regression_ = factor.unwhitened(std::move(whitened));
}

void Likelihood::times_roots(MatrixRef x, bool is_transposed) const {
  for (const Root& root : roots_) {
    const Matrix right = is_transposed ? transposed(root.matrix) : root.matrix;
    for (Index first = root.columns.start; first < root.columns.end(); first += right.rows()) {
      x.middleCols(first, right.rows()) = product(x.middleCols(first, right.rows()), right);
    }
  }
}

Matrix Likelihood::loadings(const ConstMatrixRef& e, bool with_trend) const {
  Matrix result(e.rows(), m() + (with_trend ? p() : 0));
  result.leftCols(m()) = e.leftCols(m());
  times_roots(result, false);
  b_.whiten(result.leftCols(m()));
  if (with_trend) result.rightCols(p()) = product(e, q.rightCols(p()));
  return result;
}

void Likelihood::invert(const Executor& executor) const {
  if (is_inverted_) return;
  inverse_ = b_.inverse(executor);
  if (!roots_.empty()) {
    whitened_inverse_ = inverse_;
    times_roots(inverse_, true);
    inverse_ = transposed(inverse_);
    times_roots(inverse_, true);
  }
  if (sparse_factor_) sparse_factor_->invert(executor);
  cross_inverse_ = -product(inverse_, regression_.topRows(m()));
  is_inverted_ = true;
}

double Likelihood::sparse_inverse_at(Index low, Index high) const {
  const auto j = static_cast<int>(high - q.rows());
  if (low < m()) return cross_inverse_(low, j);
  const auto i = static_cast<int>(low - q.rows());
  return sparse_factor().inverse(i, j) - cross_inverse_.col(i).dot(regression_.col(j).head(m()));
}

double Likelihood::adjoint_at(Index i, Index j) const {
  const auto is_in_u = [&](Index column) { return column < m() || column >= q.rows(); };
  double result = is_in_u(i) && is_in_u(j) ? inverse_at(i, j) : 0;
  for (Index c = 0; c < (reml ? q.cols() : 1); ++c) result += q_at(i, c) * q_at(j, c);
  return result;
}

Matrix Likelihood::adjoint(const Executor& executor) const {
  invert(executor);
  Matrix result = product(objective_q(), transposed(objective_q()));
  result.topLeftCorner(m(), m()) += inverse_;
  return result;
}

double Likelihood::add_carried_gradient(const std::vector<CarriedTerm>& carried, Vector& gradient,
                                        const Executor& executor) const {
  invert(executor);
  double trace = 0;
  auto term = carried.begin();
  for (const Root& root : roots_) {
    const Index size = root.matrix.rows();
    Matrix moments = Matrix::Zero(size, size);
    for (Index first = root.columns.start; first < root.columns.end(); first += size) {
      const auto own = whitened_q_.block(0, first, objective_q().cols(), size);
      moments += whitened_inverse_.block(first, first, size, size) + inner(own, own);
    }
    trace += add_whitened_gradient(*term++, std::move(moments), gradient, executor);
  }
  const auto moment = [&](int i, int j) { return adjoint_at(q.rows() + i, q.rows() + j); };
  for (const SparsePrior& prior : sparse_priors_) trace += prior.add_gradient(*term++, moment, gradient, executor);
  return trace;
}

// d/dK_uu = A + jitter tr(A) / m I, with A = -L^-T spread L^-1 / 2
void add_inducing_gradient(const Spanned& spanned, Matrix spread, Vector& kernel, Matrix* inducing,
                           const Executor& executor) {
  const Cholesky l = inducing_factor(spanned, executor);
  l.unwhiten(spread, executor);
  Matrix a = transposed(spread);
  l.unwhiten(a, executor);
  a = (a + transposed(a)) / -4;
  a.diagonal().array() += spanned.jitter * a.diagonal().mean();

  KernelBlock block(spanned.kernel);
  block.prepare(spanned.inducing, spanned.inducing);
  Matrix moves = Matrix::Zero(spanned.m(), spanned.inducing.cols());
  block.contract(a, spanned.inducing, spanned.inducing, kernel, inducing != nullptr ? &moves : nullptr);
  if (inducing != nullptr) *inducing += 2 * moves;  // An inducing point is both arguments of K_uu.
}

Gradient complete_gradient(const Model& model, const Sums& sums, const Likelihood& likelihood, Gradient from_rows,
                           const Executor& executor) {
  // spread = I - B^-1 - u u' - V diag(c) V'
  const Index m = model.m();
  const Matrix adjoint = likelihood.adjoint(executor);
  Matrix spread = from_rows.spread.size() > 0 ? from_rows.spread : Matrix::Zero(m, m);
  spread -= adjoint.topLeftCorner(m, m);
  spread.diagonal().array() += 1;
  if (model.method == Method::kVfe) spread -= sums.s.topLeftCorner(m, m);
  const double trace =
      adjoint.topLeftCorner(m, m).trace() + likelihood.add_carried_gradient(model.carried, from_rows.kernel, executor);
  // sum(e_i s_i) = n - tr(M S). With P the prior precision of u, tr(M S) = size(u) - tr(P M) + quadratic, and p more
  // under REML.
  if (model.has_noise_only()) {
    const Index profiled = likelihood.m() + likelihood.sparse_count() + (likelihood.reml ? likelihood.p() : 0);
    from_rows.sigma += sums.n - static_cast<double>(profiled) - likelihood.quadratic + trace - sums.penalty;
  }
  if (m > 0) add_inducing_gradient(model, std::move(spread), from_rows.kernel, from_rows.inducing_or_null(), executor);
  return from_rows;
}

}  // namespace sparsegp
