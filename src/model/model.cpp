#include "model/model.h"

#include "kernel/kernel_block.h"

namespace sparsegp {

Cholesky inducing_factor(const Spanned& spanned, const Executor& executor) {
  Cholesky factor(spanned.m());
  if (spanned.m() == 0) return factor;
  MatrixRef k = factor.matrix();
  KernelBlock(spanned.kernel).values(k, spanned.inducing, spanned.inducing, Part::kLower);
  // A linear kernel is zero at the centre of its inputs, where any L gives V = 0.
  const double variance = k.diagonal().mean();
  k.diagonal().array() += variance > 0 ? spanned.jitter * variance : 1;
  factor.factor(executor);
  return factor;
}

Index Model::dense_count() const {
  Index count = 0;
  for (const CarriedTerm& term : carried) count += term.is_sparse ? 0 : term.size();
  return count;
}

Index Model::sparse_count() const {
  return carried.empty() || !carried.back().is_sparse ? 0 : carried.back().first + carried.back().size();
}

Vector Rows::noise(double sigma, Range rows) const {
  if (weights.size() == 0) return Vector::Constant(rows.size, sigma * sigma);
  return sigma * sigma * weights.segment(rows.start, rows.size).cwiseInverse();
}

Sums& Sums::operator+=(const Sums& other) {
  s += other.s;
  log_det += other.log_det;
  penalty += other.penalty;
  n += other.n;
  return *this;
}

Gradient Gradient::zero(const Model& model, bool with_spread) {
  const Index spread = with_spread ? model.m() : 0;
  return {Vector::Zero(model.kernel.parameter_count()), 0,
          Matrix::Zero(model.moves_inducing ? model.m() : 0, model.inducing.cols()), Matrix::Zero(spread, spread)};
}

Gradient& Gradient::operator+=(const Gradient& other) {
  kernel += other.kernel;
  sigma += other.sigma;
  inducing += other.inducing;
  spread += other.spread;
  return *this;
}

}  // namespace sparsegp
