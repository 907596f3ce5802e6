#include "model/exact.h"

#include <vector>

#include "kernel/kernel_block.h"

namespace sparsegp {
namespace {

constexpr Index kTile = 96;

template <typename Rowwise>
auto rows_of(Rowwise& matrix, Range rows) {
  return matrix.middleRows(rows.start, rows.size);
}

}  // namespace

Sums DenseWhitening::whitened_sums(const Model& model, const Executor& executor) {
  is_inverted_ = false;
  const Range all{0, rows().n()};
  features_ = model.kernel.features(rows().x);
  if (factor_.size() != all.size) factor_ = Cholesky(all.size);
  MatrixRef covariance = factor_.matrix();
  std::vector<KernelBlock> blocks = executor.copies(KernelBlock(model.kernel));
  executor.for_blocks(all, kTile / 2, [&](Range columns, int worker) {
    const Index height = all.size - columns.start;
    blocks[worker].values(covariance.block(columns.start, columns.start, height, columns.size),
                          features_.bottomRows(height), rows_of(features_, columns), Part::kLower);
  });
  covariance.diagonal() = covariance.diagonal() * (1 + model.nugget) + rows().noise(model.sigma, all);
  factor_.factor(executor);

  Matrix w = transposed(rows().r);
  factor_.whiten(w);
  Sums result{outer(w), factor_.log_determinant(), 0, static_cast<double>(all.size)};
  factor_.unwhiten(w);
  solved_ = transposed(w);
  return result;
}

// d/dK_ff = (C^-1 - a a') / 2. Each tile of C^-1 = L^-T L^-1 is contracted as soon as it is made.
Gradient DenseWhitening::whitened_gradient(const Model& model, const Likelihood& likelihood, RowAdjoints* by_row,
                                           const Executor& executor) {
  const Range all{0, rows().n()};
  const Matrix& inverse = inverse_factor(executor);
  if (by_row != nullptr)
    *by_row = left_out(model, likelihood, executor).adjoints(rows().noise(model.sigma, all), likelihood);
  const Matrix a = product(solved_, likelihood.objective_q());
  const Matrix a_transposed = transposed(a);

  std::vector<KernelBlock> blocks = executor.copies(KernelBlock(model.kernel));
  std::vector<Buffer> buffers = executor.copies(Buffer());
  Gradient total = Gradient::zero(model, false);
  executor.add_tasks(total, all.pieces(kTile), [&](Index task, int worker) {
    Gradient part = Gradient::zero(model, false);
    const Range down = all.piece(task, kTile);
    const auto nonzero = inverse.bottomRows(all.size - down.start);
    for (Index tile = 0; tile <= task; ++tile) {
      const Range across = all.piece(tile, kTile);
      const double share = tile == task ? 0.5 : 1;  // A tile off the diagonal stands for its mirror image too.
      MatrixMap adjoint = buffers[worker].shape(down.size, across.size);
      adjoint.setZero();
      add_inner(adjoint, nonzero.middleCols(down.start, down.size), nonzero.middleCols(across.start, across.size),
                share);
      add_product(adjoint, rows_of(a, down), a_transposed.middleCols(across.start, across.size), -share);
      if (tile == task) {
        part.sigma += 2 * adjoint.diagonal().dot(rows().noise(model.sigma, down));
        adjoint.diagonal() *= 1 + model.nugget;
      }
      blocks[worker].prepare(rows_of(features_, down), rows_of(features_, across));
      blocks[worker].contract(adjoint, rows_of(features_, down), rows_of(features_, across), part.kernel);
    }
    return part;
  });
  return total;
}

const Matrix& DenseWhitening::inverse_factor(const Executor& executor) {
  if (!is_inverted_) factor_.invert_factor(inverse_factor_, executor);
  is_inverted_ = true;
  return inverse_factor_;
}

LeftOut DenseWhitening::left_out(const Model& /*model*/, const Likelihood& likelihood, const Executor& executor) {
  const Vector variances = inverse_factor(executor).colwise().squaredNorm().cwiseInverse();
  LeftOut result(rows().n(), likelihood);
  result.set(numbers_in({0, rows().n()}).data(), variances.asDiagonal() * solved_, {}, variances, likelihood);
  return result;
}

Matrix multiply_by_kernel(const Kernel& kernel, const ConstMatrixRef& x, const ConstMatrixRef& v,
                          const Executor& executor) {
  constexpr Index kStrip = 256;
  constexpr Index kWidth = 16;  // So that a tile stays in the first-level cache.
  const Range all{0, x.rows()};
  const Matrix features = kernel.features(x);
  std::vector<KernelBlock> blocks = executor.copies(KernelBlock(kernel));
  std::vector<Buffer> buffers = executor.copies(Buffer());
  Matrix total = Matrix::Zero(v.rows(), v.cols());
  executor.add_tasks(total, all.pieces(kStrip), [&](Index task, int worker) {
    Matrix part = Matrix::Zero(v.rows(), v.cols());
    const Range down = all.piece(task, kStrip);
    const Range onward{down.start, all.size - down.start};
    const Matrix own = rows_of(features, down);
    for (Index tile = 0; tile < onward.pieces(kWidth); ++tile) {
      const Range across = onward.piece(tile, kWidth);
      MatrixMap k = buffers[worker].shape(down.size, across.size);
      blocks[worker].values(k, own, rows_of(features, across));
      add_inner(rows_of(part, across), k, rows_of(v, down));
      if (across.start >= down.end()) add_small_product(rows_of(part, down), k, as_is(rows_of(v, across)));
    }
    return part;
  });
  return total;
}

}  // namespace sparsegp
