#include "model/diagonal.h"

#include <cmath>
#include <limits>
#include <utility>

#include "kernel/kernel_block.h"

namespace sparsegp {
namespace {

// Independent rows of W with their sparse columns eliminated (see Likelihood).
struct Eliminated {
  Matrix e;
  Vector spread;  // What those columns add to w_u' B^-1 w_u.
};

// From the rows' plain columns and their inputs. The likelihood must have been inverted.
Eliminated eliminated(const Model& model, const Likelihood& likelihood, const ConstMatrixRef& w,
                      const ConstMatrixRef& x) {
  const Index responses = w.cols() - model.m();
  const auto width = static_cast<int>(likelihood.q.rows());
  Eliminated result{Matrix::Zero(w.rows(), width), Vector::Zero(w.rows())};
  result.e.leftCols(model.m()) = w.leftCols(model.m());
  result.e.rightCols(responses) = w.rightCols(responses);
  const Loads loads = row_loads(model, x, responses);
  SparseRows sparse(w.rows());
  for (Index i = 0; i < w.rows(); ++i) {
    for (Index k = 0; k < loads.values.rows(); ++k) {
      if (loads.columns(k, i) < width) {
        result.e(i, loads.columns(k, i)) = loads.values(k, i);
      } else {
        sparse[i].push_back({loads.columns(k, i) - width, loads.values(k, i)});
      }
    }
    for (const SparseEntry& a : sparse[i]) {
      for (const SparseEntry& b : sparse[i]) {
        result.spread(i) += a.value * b.value * likelihood.sparse_factor().inverse(a.column, b.column);
      }
    }
  }
  likelihood.eliminate(result.e, sparse);
  return result;
}

// Without inducing points a row has only a few entries, so it takes just those of B^-1 and of q.
void set_by_entries(const Loads& loads, const ConstMatrixRef& r, Range block, const Likelihood& likelihood,
                    LeftOut& result) {
  auto projection = result.projection.middleRows(block.start, block.size);
  add_product(projection, r, likelihood.q.bottomRows(r.cols()));
  for (Index i = 0; i < block.size; ++i) {
    const int* columns = &loads.columns(0, i);
    const double* values = &loads.values(0, i);
    double spread = 0;
    for (Index a = 0; a < loads.values.rows(); ++a) {
      double sum = values[a] * likelihood.inverse_at(columns[a], columns[a]);
      for (Index b = 0; b < a; ++b) sum += 2 * values[b] * likelihood.inverse_at(columns[b], columns[a]);
      spread += values[a] * sum;
      for (Index c = 0; c < r.cols(); ++c) projection(i, c) += values[a] * likelihood.q_at(columns[a], c);
    }
    result.spread(block.start + i) = std::max(spread, 0.0);
  }
}

}  // namespace

struct DiagonalWhitening::Workspace {
  explicit Workspace(const Kernel& kernel) : block(kernel) {}

  KernelBlock block;
  Buffer stacked;
  Buffer scaled;
  Buffer adjoint;
};

// Where Lambda does not depend on V, S_vv = L^-1 (K_uf Lambda^-1 K_fu) L^-T needs no solve per row. That order squares
// the condition of L, so it is taken only when the error it adds to each row's log likelihood is negligible.
bool DiagonalWhitening::can_skip_solve(const Model& model, const Cholesky& l, const Executor& executor) const {
  constexpr double kNegligible = 1e-10;
  if (!model.has_noise_only() || !model.carried.empty() || rows().n() < 8 * model.m()) return false;
  const double variance = model.kernel.diagonal(model.inducing).mean();
  const double weight = rows().weights.size() == 0 ? 1 : rows().weights.maxCoeff();
  const double signal_to_noise = std::max(variance * weight / (model.sigma * model.sigma), 1.0);
  const double condition = l.inverse_factor(executor).squaredNorm() * variance;
  return std::numeric_limits<double>::epsilon() * condition * signal_to_noise < kNegligible;
}

// Even at an inducing point, the jitter leaves that much unexplained, and vfe divides it by the row's noise. So no
// weight may take the noise below the jitter.
Vector DiagonalWhitening::noise(const Model& model, Range block) const {
  Vector result = rows().noise(model.sigma, block);
  if (model.method != Method::kVfe || rows().weights.size() == 0) return result;
  const double floor = model.jitter * model.kernel.diagonal(model.inducing).mean();
  return (rows().weights.segment(block.start, block.size).array() > 1).select(result.cwiseMax(floor), result);
}

Buffer* DiagonalWhitening::kept(Range block) {
  const Index which = block.start / kBlockRows;
  return which < static_cast<Index>(kept_.size()) ? &kept_[which] : nullptr;
}

// [. H y], with room for m columns in front.
MatrixMap DiagonalWhitening::stack(Buffer& buffer, Range block, Index m) const {
  MatrixMap w = buffer.shape(block.size, m + rows().r.cols());
  w.rightCols(rows().r.cols()) = rows().r.middleRows(block.start, block.size);
  return w;
}

// [V' H y] for the second pass, from the cache or from K_fu.
MatrixMap DiagonalWhitening::whitened(Workspace& work, const Cholesky& l, Range block, const ConstMatrixRef& k) {
  if (Buffer* buffer = kept(block)) return buffer->get();
  MatrixMap w = stack(work.stacked, block, l.size());
  w.leftCols(l.size()) = k;
  l.whiten(w.leftCols(l.size()));
  return w;
}

Vector DiagonalWhitening::lambda(const Model& model, Range block, const ConstMatrixRef& features,
                                 const ConstMatrixRef& v) const {
  Vector result = noise(model, block);
  if (model.method == Method::kFic) result += (model.kernel.diagonal(features) - row_norms(v)).cwiseMax(0);
  return result;
}

Sums DiagonalWhitening::whitened_sums(const Model& model, const Executor& executor) {
  const Index m = model.m();
  const Index size = m + rows().r.cols();
  const Range all{0, rows().n()};
  const Cholesky l = inducing_factor(model, executor);
  const bool skip_solve = can_skip_solve(model, l, executor);
  const bool equal_noise = model.has_noise_only() && rows().weights.size() == 0;
  const double affordable = cache_ / static_cast<double>(kBlockRows * size * static_cast<Index>(sizeof(double)));
  kept_.resize(
      skip_solve || m == 0 ? 0 : static_cast<Index>(std::min(affordable, static_cast<double>(all.pieces(kBlockRows)))));

  std::vector<Workspace> workspaces = executor.copies(Workspace(model.kernel));
  CarriedSums carried(model, rows().r.cols());
  const auto add_block = [&](SumsShare& share, Range block, int worker) {
    Sums& part = share.plain;
    Workspace& work = workspaces[worker];
    const auto x = rows().x.middleRows(block.start, block.size);
    const Matrix features = m > 0 ? model.kernel.features(x) : Matrix();
    Buffer* buffer = kept(block);
    MatrixMap w = stack(buffer != nullptr ? *buffer : work.stacked, block, m);
    if (m > 0) work.block.values(w.leftCols(m), features, model.inducing);
    if (!skip_solve) l.whiten(w.leftCols(m));

    const Vector variances = lambda(model, block, features, w.leftCols(m));
    if (equal_noise) {
      add_inner(part.s, w, w, 1 / variances(0), Part::kLower);
      part.log_det += static_cast<double>(block.size) * std::log(variances(0));
    } else {
      const Vector scale = variances.cwiseSqrt().cwiseInverse();
      MatrixMap scaled = work.scaled.shape(block.size, size);
      ops().scale_rows(view(scaled), const_view(w), scale.data());
      add_inner(part.s, scaled, scaled, 1, Part::kLower);
      for (Index i = 0; i < block.size; ++i) part.log_det += std::log(variances(i));
    }
    if (model.method == Method::kVfe) part.penalty += model.kernel.diagonal(features).cwiseQuotient(variances).sum();
    if (model.carried.empty()) return;
    share.additions.emplace_back(
        [&carried, loads = row_loads(model, x, rows().r.cols()), plain = Matrix(w),
         precisions = Vector(variances.cwiseInverse())] { carried.add_rows(loads, plain, precisions); });
  };

  Sums total = carried.joined(executor.sum_blocks(SumsShare{Sums::zero(size)}, all, kBlockRows, add_block).plain);
  if (skip_solve) {
    l.whiten(total.s.leftCols(m), executor);
    total.s = transposed(total.s);
    l.whiten(total.s.leftCols(m), executor);
    mirror(total.s);
  }
  // sum(omega_i / s_i) = sum(k_ii / s_i) - tr(S_vv)
  if (model.method == Method::kVfe) total.penalty = std::max(total.penalty - total.s.topLeftCorner(m, m).trace(), 0.0);
  total.n = static_cast<double>(all.size);
  return total;
}

Gradient DiagonalWhitening::whitened_gradient(const Model& model, const Likelihood& likelihood, RowAdjoints* by_row,
                                              const Executor& executor) {
  Gradient total = model.has_noise_only() ? noise_only_gradient(model, likelihood, executor)
                                          : fic_gradient(model, likelihood, executor);
  const Range all{0, rows().n()};
  const bool has_floor = model.method == Method::kVfe && rows().weights.size() > 0;
  if (by_row == nullptr && !has_floor) return total;
  const Vector used = noise(model, all);
  const Eigen::ArrayXd is_raised = (used.array() > rows().noise(model.sigma, all).array()).cast<double>();
  if (by_row == nullptr && is_raised.sum() == 0) return total;

  RowAdjoints adjoints = left_out(model, likelihood, executor).adjoints(used, likelihood);
  if (model.method == Method::kVfe) {
    adjoints.noise -= unexplained_variance(model, rows().x, executor).col(1).cwiseQuotient(2 * used);
    // A raised row's noise follows K_uu, and not sigma.
    const double raised = (adjoints.noise.array() * is_raised).sum();
    const Vector variances = model.kernel.diagonal(model.inducing);
    if (raised != 0)
      model.kernel.contract_diagonal(model.inducing, Vector::Constant(model.m(), raised / variances.sum()),
                                     total.kernel);
    total.sigma -= 2 * raised;
    adjoints.noise.array() *= 1 - is_raised;
  }
  if (by_row != nullptr) *by_row = std::move(adjoints);
  return total;
}

// d/dK_fu = Lambda^-1 W N, where N = (M - c I) L^-1 on the columns of v, and c is 1 for vfe and otherwise 0.
Gradient DiagonalWhitening::noise_only_gradient(const Model& model, const Likelihood& likelihood,
                                                const Executor& executor) {
  const Index m = model.m();
  if (m == 0) return Gradient::zero(model, false);
  const Index r = rows().r.cols();
  const Cholesky l = inducing_factor(model, executor);
  const bool skip_solve = can_skip_solve(model, l, executor);
  const Matrix sums_adjoint = likelihood.adjoint(executor).leftCols(m);
  Matrix merged = sums_adjoint;
  if (model.method == Method::kVfe) merged.diagonal().array() -= 1;
  l.unwhiten(merged, executor);
  if (skip_solve) {
    Matrix top = transposed(merged.topRows(m));
    l.unwhiten(top, executor);
    copy_transposed(merged.topRows(m), top);
  }

  std::vector<Workspace> workspaces = executor.copies(Workspace(model.kernel));
  const auto add_block = [&](Gradient& part, Range block, int worker) {
    Workspace& work = workspaces[worker];
    const Matrix features = model.kernel.features(rows().x.middleRows(block.start, block.size));
    const MatrixMap k = work.block.prepare(features, model.inducing);
    const Vector precision = noise(model, block).cwiseInverse();
    const double shared = rows().weights.size() == 0 ? precision(0) : 1;
    MatrixMap adjoint = work.adjoint.shape(block.size, m);
    adjoint.setZero();
    if (skip_solve) {
      add_product(adjoint, k, merged.topRows(m), shared);
      add_product(adjoint, rows().r.middleRows(block.start, block.size), merged.bottomRows(r), shared);
    } else if (model.carried.empty()) {
      add_product(adjoint, whitened(work, l, block, k), merged, shared);
    } else {
      // Eliminating changes v, which c must not see.
      const MatrixMap w = whitened(work, l, block, k);
      if (model.method == Method::kVfe) adjoint = -shared * w.leftCols(m);
      const auto x = rows().x.middleRows(block.start, block.size);
      add_product(adjoint, eliminated(model, likelihood, w, x).e, sums_adjoint, shared);
      l.unwhiten(adjoint);
    }
    if (rows().weights.size() > 0) ops().scale_rows(view(adjoint), const_view(adjoint), precision.data());
    work.block.contract(adjoint, features, model.inducing, part.kernel, part.inducing_or_null());
    if (model.method == Method::kVfe) model.kernel.contract_diagonal(features, precision / 2, part.kernel);
  };
  return executor.sum_blocks(Gradient::zero(model, false), {0, rows().n()}, kBlockRows, add_block);
}

Gradient DiagonalWhitening::fic_gradient(const Model& model, const Likelihood& likelihood, const Executor& executor) {
  const Index m = model.m();
  const Cholesky l = inducing_factor(model, executor);
  const Matrix minus_u = transposed(likelihood.objective_q().topRows(m));
  likelihood.invert(executor);

  std::vector<Workspace> workspaces = executor.copies(Workspace(model.kernel));
  const auto add_block = [&](Gradient& part, Range block, int worker) {
    Workspace& work = workspaces[worker];
    const Matrix features = model.kernel.features(rows().x.middleRows(block.start, block.size));
    const MatrixMap w = whitened(work, l, block, work.block.prepare(features, model.inducing));
    const auto v = w.leftCols(m);
    const Vector precision = lambda(model, block, features, v).cwiseInverse();

    // e_i = 1 / lambda_i - (w_u' B^-1 w_u + residual_i^2) / lambda_i^2
    const Eliminated row = eliminated(model, likelihood, w, rows().x.middleRows(block.start, block.size));
    const Matrix residual = product(row.e, likelihood.objective_q());
    Matrix loadings = likelihood.loadings(row.e, false);
    const Vector explained = row.spread + row_norms(loadings) + row_norms(residual);
    const Vector e = precision.array() - explained.array() * precision.array().square();

    // d/dK_fu = (Lambda^-1 (W_u B^-1 - residual u') - diag(e) V') L^-1, in the columns of v
    likelihood.unwhiten(loadings);
    auto adjoint = loadings.leftCols(m);
    add_product(adjoint, residual, minus_u);
    MatrixMap scaled = work.scaled.shape(block.size, m);
    ops().scale_rows(view(scaled), const_view(v), e.data());
    add_inner(part.spread, scaled, v, -1, Part::kLower);
    ops().scale_rows_less(view(adjoint), precision.data(), const_view(scaled));
    l.unwhiten(adjoint);

    work.block.contract(adjoint, features, model.inducing, part.kernel, part.inducing_or_null());
    model.kernel.contract_diagonal(features, e / 2, part.kernel);
    part.sigma += e.dot(noise(model, block));
  };
  Gradient total = executor.sum_blocks(Gradient::zero(model, true), {0, rows().n()}, kBlockRows, add_block);
  mirror(total.spread);
  return total;
}

LeftOut DiagonalWhitening::left_out(const Model& model, const Likelihood& likelihood, const Executor& executor) {
  const Cholesky l = inducing_factor(model, executor);
  LeftOut result(rows().n(), likelihood);
  if (!model.carried.empty()) likelihood.invert(executor);
  std::vector<Workspace> workspaces = executor.copies(Workspace(model.kernel));
  executor.for_blocks({0, rows().n()}, kBlockRows, [&](Range block, int worker) {
    const auto x = rows().x.middleRows(block.start, block.size);
    auto variance = result.variance.segment(block.start, block.size);
    if (model.m() == 0) {
      const auto r = rows().r.middleRows(block.start, block.size);
      variance = noise(model, block);
      return set_by_entries(row_loads(model, x, r.cols()), r, block, likelihood, result);
    }
    Workspace& work = workspaces[worker];
    const Matrix features = model.kernel.features(x);
    MatrixMap k = work.adjoint.shape(block.size, model.m());
    if (kept(block) == nullptr) work.block.values(k, features, model.inducing);
    const MatrixMap w = whitened(work, l, block, k);
    const Eliminated row = eliminated(model, likelihood, w, x);
    variance = lambda(model, block, features, w.leftCols(model.m()));
    result.spread.segment(block.start, block.size) = row.spread + row_norms(likelihood.loadings(row.e, false));
    result.projection.middleRows(block.start, block.size) = product(row.e, likelihood.q);
  });
  return result;
}

Matrix unexplained_variance(const Model& model, const ConstMatrixRef& x, const Executor& executor) {
  const Cholesky l = inducing_factor(model, executor);
  Matrix result(x.rows(), 2);
  std::vector<KernelBlock> blocks = executor.copies(KernelBlock(model.kernel));
  executor.for_blocks({0, x.rows()}, kBlockRows, [&](Range rows, int worker) {
    const Matrix features = model.kernel.features(x.middleRows(rows.start, rows.size));
    Matrix v(rows.size, model.m());
    blocks[worker].values(v, features, model.inducing);
    l.whiten(v);
    auto out = result.middleRows(rows.start, rows.size);
    out.col(0) = model.kernel.diagonal(features);
    out.col(1) = (out.col(0) - row_norms(v)).cwiseMax(0);
  });
  return result;
}

}  // namespace sparsegp
