#include "model/carried_prior.h"

#include <cmath>
#include <utility>

#include "kernel/kernel_block.h"
#include "model/likelihood.h"

namespace sparsegp {
namespace {

// b = b a^-T by Gaussian elimination, which passes over the zeros of a banded matrix. Returns log|det a|.
double solve_banded(Matrix a, Matrix& b) {
  const Index size = a.rows();
  a = transposed(a);
  double log_determinant = 0;
  for (Index k = 0; k < size; ++k) {
    Index pivot = 0;
    if (!(a.row(k).tail(size - k).cwiseAbs().maxCoeff(&pivot) > 0)) throw NotPositiveDefinite();
    a.col(k).swap(a.col(k + pivot));
    b.col(k).swap(b.col(k + pivot));
    log_determinant += std::log(std::abs(a(k, k)));
    for (Index j = k + 1; j < size; ++j) {
      if (a(k, j) == 0) continue;
      const double multiple = a(k, j) / a(k, k);
      a.col(j) -= multiple * a.col(k);
      b.col(j) -= multiple * b.col(k);
    }
  }
  for (Index k = size - 1; k >= 0; --k) {
    for (Index j = k + 1; j < size; ++j) {
      if (a(j, k) != 0) b.col(k) -= a(j, k) * b.col(j);
    }
    b.col(k) /= a(k, k);
  }
  return log_determinant;
}

Matrix dense_loads(const CarriedTerm& term, const ConstMatrixRef& x) {
  const Loads loads = term_loads(term, x);
  Matrix result = Matrix::Zero(x.rows(), term.m());
  for (Index i = 0; i < x.rows(); ++i) {
    for (Index k = 0; k < loads.values.rows(); ++k) result(i, loads.columns(k, i) % term.m()) += loads.values(k, i);
  }
  return result;
}

void add_areas_precision(const CarriedTerm& term, const Areas& areas, int first, SymmetricEntries& entries) {
  const double precision = 1 / (areas.sd.value * areas.sd.value);
  std::vector<double> diagonal(term.levels, 1 - areas.rho.value);
  for (std::size_t edge = 0; edge < areas.from.size(); ++edge) {
    entries.add(first + areas.from[edge], first + areas.to[edge], -areas.rho.value * precision);
    diagonal[areas.from[edge]] += areas.rho.value;
    diagonal[areas.to[edge]] += areas.rho.value;
  }
  for (int i = 0; i < term.levels; ++i) entries.add(first + i, first + i, diagonal[i] * precision);
}

}  // namespace

Matrix point_loads(const CarriedTerm& term) { return dense_loads(term, term.points); }

Matrix prior_root(const CarriedTerm& term, const Executor& executor) {
  Matrix root = inducing_factor(term, executor).matrix().triangularView<Eigen::Upper>();
  solve_banded(point_loads(term), root);
  return transposed(root);
}

// d/dK = L^-T (levels I - moments) L^-1 / 2
double add_whitened_gradient(const CarriedTerm& term, Matrix moments, Vector& gradient, const Executor& executor) {
  const double trace = moments.trace();
  moments.diagonal().array() -= static_cast<double>(term.levels);
  add_inducing_gradient(term, std::move(moments), gradient, nullptr, executor);
  return trace;
}

SparsePrior::SparsePrior(const CarriedTerm& term, const SparsePrior* earlier, double most_bytes,
                         const Executor& executor) {
  if (term.areas) {
    SymmetricEntries entries;
    add_areas_precision(term, *term.areas, 0, entries);
    areas_.emplace(term.levels, entries, earlier != nullptr && earlier->areas_ ? &*earlier->areas_ : nullptr,
                   most_bytes, executor);
    log_determinant_ = -areas_->log_determinant();
    return;
  }
  const Cholesky l = inducing_factor(term, executor);
  const Matrix loads = point_loads(term);
  Matrix none(0, term.m());
  log_determinant_ = static_cast<double>(term.levels) * (l.log_determinant() - 2 * solve_banded(loads, none));
  whitener_ = product(l.inverse_factor(executor), loads);
}

void SparsePrior::add_precision(const CarriedTerm& term, SymmetricEntries& entries) const {
  if (term.areas) return add_areas_precision(term, *term.areas, static_cast<int>(term.first), entries);
  const Matrix precision = inner(whitener_, whitener_);
  const auto q = static_cast<int>(term.m());
  for (auto first = static_cast<int>(term.first); first < term.first + term.size(); first += q) {
    for (int j = 0; j < q; ++j) {
      for (int i = j; i < q; ++i) entries.add(first + i, first + j, precision(i, j));
    }
  }
}

double SparsePrior::add_gradient(const CarriedTerm& term, const Moment& moment, Vector& gradient,
                                 const Executor& executor) const {
  if (term.areas) return add_areas_gradient(term, moment, gradient, executor);
  const auto q = static_cast<int>(term.m());
  Matrix moments = Matrix::Zero(q, q);
  for (auto first = static_cast<int>(term.first); first < term.first + term.size(); first += q) {
    for (int j = 0; j < q; ++j) {
      for (int i = j; i < q; ++i) moments(i, j) += moment(first + i, first + j);
    }
  }
  mirror(moments);
  return add_whitened_gradient(term, product(product(whitener_, moments), transposed(whitener_)), gradient, executor);
}

// For a precision P, the gradient is tr(dP (moments - P^-1)) / 2. These are the traces with I and with D - A.
double SparsePrior::add_areas_gradient(const CarriedTerm& term, const Moment& moment, Vector& gradient,
                                       const Executor& executor) const {
  if (!term.areas || !areas_) return 0;
  const Areas& areas = *term.areas;
  SparseCholesky prior = *areas_;
  prior.invert(executor);
  const auto first = static_cast<int>(term.first);
  const double variance = areas.sd.value * areas.sd.value;
  const auto excess = [&](int i, int j) { return (moment(first + i, first + j) - prior.inverse(i, j)) / variance; };
  Vector diagonal(term.levels);
  for (int i = 0; i < term.levels; ++i) diagonal(i) = excess(i, i);
  double differences = 0;
  for (std::size_t edge = 0; edge < areas.from.size(); ++edge) {
    differences += diagonal(areas.from[edge]) + diagonal(areas.to[edge]) - 2 * excess(areas.from[edge], areas.to[edge]);
  }
  const double rho = areas.rho.value;
  const double excess_trace = rho * differences + (1 - rho) * diagonal.sum();
  gradient(areas.sd.at) -= excess_trace;
  gradient(areas.rho.at) += rho * (1 - rho) * (differences - diagonal.sum()) / 2;
  return excess_trace + static_cast<double>(term.levels);
}

// With z = L^-1 k, the term is z' normals and an independent remainder, and its form is loads' root normals.
Vector interpolation_error(const CarriedTerm& term, const ConstMatrixRef& x, const Executor& executor) {
  const Matrix features = term.kernel.features(x);
  Matrix z(x.rows(), term.m());
  KernelBlock(term.kernel).values(z, features, term.inducing);
  inducing_factor(term, executor).whiten(z, executor);
  const Vector remainder = (term.kernel.diagonal(features) - row_norms(z)).cwiseMax(0);
  add_product(z, dense_loads(term, x), prior_root(term, executor), -1);
  return remainder + row_norms(z);
}

}  // namespace sparsegp
