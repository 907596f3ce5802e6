#include "model/whitening.h"

#include <cmath>

namespace sparsegp {

void LeftOut::set(const int* rows, Matrix e, const SparseRows& sparse, const Vector& variances,
                  const Likelihood& likelihood) {
  likelihood.eliminate(e, sparse);
  Vector spreads = row_norms(likelihood.loadings(e, false));
  if (likelihood.sparse_count() > 0) spreads += likelihood.sparse_factor().whitened(sparse).squared_norms();
  scatter_rows(variance, rows, variances);
  scatter_rows(spread, rows, spreads);
  scatter_rows(projection, rows, product(e, likelihood.q));
}

// d/ds_i = (1 / lambda_i - e_i' M e_i / lambda_i^2) / 2
RowAdjoints LeftOut::adjoints(const Vector& noise, const Likelihood& likelihood) const {
  const auto residuals = projection.leftCols(likelihood.objective_q().cols());
  const auto explained = (spread + row_norms(residuals)).eval();
  return {noise.array() / variance.array() * (1 - explained.array() / variance.array()) / 2,
          variance.cwiseInverse().asDiagonal() * residuals};
}

Sums Whitening::sums(const Model& model, const Executor& executor) {
  Sums total = whitened_sums(model, executor);
  const Contrasts& contrasts = rows_.contrasts;
  if (contrasts.count == 0) return total;
  if (model.sigma == 0) throw NotPositiveDefinite();
  total.s.bottomRightCorner(rows_.r.cols(), rows_.r.cols()) += contrasts.scatter / (model.sigma * model.sigma);
  total.log_det += 2 * contrasts.count * std::log(model.sigma) + contrasts.log_det;
  total.n += contrasts.count;
  return total;
}

Gradient Whitening::gradient(const Model& model, const Likelihood& likelihood, RowAdjoints* by_row,
                             const Executor& executor) {
  Gradient total = whitened_gradient(model, likelihood, by_row, executor);
  const Contrasts& contrasts = rows_.contrasts;
  if (contrasts.count == 0) return total;
  const Matrix q = likelihood.objective_q().bottomRows(rows_.r.cols());
  total.sigma += contrasts.count - product(contrasts.scatter, q).cwiseProduct(q).sum() / (model.sigma * model.sigma);
  return total;
}

}  // namespace sparsegp
