// With e^ = M e / lambda, z = (-R_NN^-1 W_N' e^, 0) and y = z + (1 - e'e^) / (2 lambda) t, a row's adjoints are
//   R^ = (y t' + t y') / 2    and    V^ += (e^_v - V y) t' - e_v y'.
#include "model/vecchia.h"

namespace sparsegp {

struct NeighborWhitening::Workspace {
  Workspace(const Model& model, const RowColumns& columns) : neighborhood(model, columns) {}

  Neighborhood neighborhood;
  Buffer innovations;
  Buffer innovation_adjoints;
  Buffer adjoint;
};

// Rows share neighbours, so their additions to V^ wait here and are made in the order of the tour.
struct NeighborWhitening::Scatter {
  Matrix along_t;  // e^_v - V y
  Matrix along_y;  // e_v
  Matrix y;
};

void NeighborWhitening::add_row_gradient(Workspace& work, Index stop, const double* e, const double* e_adjoint,
                                         const Model& model, Gradient& part, Scatter& scatter, Index slot) const {
  Neighborhood& neighborhood = work.neighborhood;
  const Index row = select(neighborhood, stop);
  neighborhood.gather();
  neighborhood.prepare();
  if (stop < factors_.cols()) {
    neighborhood.load_factor(&factors_(0, stop));
  } else if (!neighborhood.factor_prepared()) {
    throw NotPositiveDefinite();
  }

  const Index size = neighborhood.size();
  const Index length = columns_.w.rows();
  const double* t = &t_(0, row);
  double* y = neighborhood.zeros();
  ops().add_inner({y, size, 1, size}, neighborhood.w(), {e_adjoint, length, nullptr, 1}, length, -1, Part::kFull);
  neighborhood.forward_substitute(y);
  y[size - 1] = 0;
  neighborhood.back_substitute(y);
  const double along_t = (1 - ConstVectorMap(e, length).dot(ConstVectorMap(e_adjoint, length))) / (2 * lambda_(row));
  for (Index at = 0; at < size; ++at) y[at] += along_t * t[at];

  MatrixMap adjoint = work.adjoint.shape(padded(size), padded(size));
  ops().padded->symmetric_outer(view(adjoint), y, t);
  for (Index at = 0; at < size; ++at) {
    part.sigma += 2 * adjoint(at, at) * columns_.noise(neighborhood.rows()[at]);
    adjoint(at, at) *= 1 + model.nugget;
  }
  neighborhood.contract(adjoint, part.kernel);

  const Index m = model.m();
  if (m == 0) return;
  ops().combine(&scatter.along_t(0, slot), neighborhood.w(), y, m);
  scatter.along_t.col(slot) = ConstVectorMap(e_adjoint, m) - scatter.along_t.col(slot);
  scatter.along_y.col(slot) = ConstVectorMap(e, m);
  std::copy_n(y, size, &scatter.y(0, slot));
}

// Each task owns a range of the columns of V^, so the result does not depend on how many there are.
void NeighborWhitening::add_scatter(const Scatter& scatter, Range chunk, const Executor& executor) {
  const Index owners = executor.threads();
  executor.run(owners, [&](Index owner, int) {
    for (Index slot = 0; slot < chunk.size; ++slot) {
      const Index row = tour_(chunk.start + slot);
      for_each_member(row, [&](Index j, Index at) {
        if (j / 8 % owners != owner) return;
        ops().add_pair(&v_adjoint_(0, j), t_(at, row), &scatter.along_t(0, slot), -scatter.y(at, slot),
                       &scatter.along_y(0, slot), scatter.along_t.rows());
      });
    }
  });
}

// d/dK_uf = L^-T V^, and the spread is V^ V'.
Gradient NeighborWhitening::inducing_gradient(const Model& model, const Executor& executor) {
  const Index m = model.m();
  const Cholesky l = inducing_factor(model, executor);
  std::vector<KernelBlock> blocks = executor.copies(KernelBlock(model.kernel));
  std::vector<Buffer> buffers = executor.copies(Buffer());
  const auto add_block = [&](Gradient& part, Range block, int worker) {
    MatrixMap both = buffers[worker].shape(block.size, 2 * m);
    auto adjoint = both.leftCols(m);
    copy_transposed(adjoint, v_adjoint_.block(0, block.start, m, block.size));
    copy_transposed(both.rightCols(m), columns_.w.block(0, block.start, m, block.size));
    // The total is symmetric, because the objective depends on V only through V'V.
    add_inner(part.spread, adjoint, both.rightCols(m), 1, Part::kLower);
    l.unwhiten(adjoint);
    const Matrix features = transposed(columns_.features.middleCols(block.start, block.size));
    blocks[worker].prepare(features, model.inducing);
    blocks[worker].contract(adjoint, features, model.inducing, part.kernel, part.inducing_or_null());
  };
  Gradient total = executor.sum_blocks(Gradient::zero(model, true), {0, rows().n()}, kBlockRows, add_block);
  mirror(total.spread);
  return total;
}

Gradient NeighborWhitening::gradient(const Model& model, const Likelihood& likelihood, const Executor& executor) {
  const Index m = model.m();
  const Range all{0, rows().n()};
  const Index step = neighborhood_block(k(), m);
  const Index chunk_rows = m == 0 ? all.size : std::min(all.size, 32 * kBlockRows);
  const Matrix sums_adjoint = likelihood.adjoint(executor);
  Scatter scatter{Matrix(m, chunk_rows), Matrix(m, chunk_rows), Matrix(m == 0 ? 0 : k() + 1, chunk_rows)};
  v_adjoint_.resize(padded(m), all.size);
  executor.for_blocks(all, 16 * kBlockRows,
                      [&](Range block, int) { v_adjoint_.middleCols(block.start, block.size).setZero(); });

  std::vector<Workspace> workspaces = executor.copies(Workspace(model, columns_));
  const Gradient zero = Gradient::zero(model, false);
  Gradient total = zero;
  for (Index which = 0; which < all.pieces(chunk_rows); ++which) {
    const Range chunk = all.piece(which, chunk_rows);
    total += executor.sum_blocks(zero, chunk, step, [&](Gradient& part, Range block, int worker) {
      Workspace& work = workspaces[worker];
      MatrixMap e = work.innovations.shape(columns_.w.rows(), block.size);
      for (Index i = 0; i < block.size; ++i) {
        const Index row = select(work.neighborhood, block.start + i);
        ops().combine(&e(0, i), work.neighborhood.w(), &t_(0, row), e.rows());
      }
      MatrixMap e_adjoint = work.innovation_adjoints.shape(e.rows(), block.size);
      e_adjoint.setZero();
      add_inner(e_adjoint.topRows(columns_.size), sums_adjoint, e.topRows(columns_.size));
      for (Index i = 0; i < block.size; ++i) {
        const Index stop = block.start + i;
        e_adjoint.col(i) *= 1 / lambda_(tour_(stop));
        add_row_gradient(work, stop, &e(0, i), &e_adjoint(0, i), model, part, scatter, stop - chunk.start);
      }
    });
    if (m > 0) add_scatter(scatter, chunk, executor);
  }
  if (m == 0) return total;

  Gradient result = inducing_gradient(model, executor);
  result.kernel += total.kernel;
  result.sigma = total.sigma;
  return result;
}

}  // namespace sparsegp
