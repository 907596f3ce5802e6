// With E^ = M E, and N the neighbours, let Y = L^-T (-L_NN^-1 W_N' E^, (I - E'E^) / 2). Then a block's adjoints are
//   R^ = (Y T' + T Y') / 2    and    V^ += (E^_v - V Y) T' - E_v Y'.
#include <utility>

#include "model/vecchia.h"

namespace sparsegp {

// One block's matrices.
struct BlockWhitening::Workspace {
  Workspace(const Kernel& kernel, const RowColumns& columns) : neighborhood(kernel, columns) {}

  Neighborhood neighborhood;
  Buffer t_and_y;  // T' above Y'
  Buffer e_pair;   // E^ beside E
  Buffer adjoint;
  Buffer y_and_t;
  Matrix local_adjoint;

  // The part of M that the rows of the neighbourhood's w meet. Its plain corner is the same for every block.
  ConstMatrixRef sums_adjoint_for(const ConstMatrixRef& dense, const Likelihood& likelihood, Index plain) {
    const std::vector<int>& places = neighborhood.places();
    const auto size = static_cast<Index>(places.size());
    if (size == plain) return dense;
    const Index known = local_adjoint.rows() < size ? 0 : plain;
    if (known == 0) local_adjoint.resize(size, size);
    for (Index j = known; j < size; ++j) {
      for (Index i = 0; i <= j; ++i) {
        const bool is_dense = std::max(places[i], places[j]) < dense.rows();
        local_adjoint(i, j) = local_adjoint(j, i) =
            is_dense ? dense(places[i], places[j]) : likelihood.adjoint_at(places[i], places[j]);
      }
    }
    return local_adjoint.topLeftCorner(size, size);
  }
};

// Blocks share neighbours, so what they add to those waits here, and is added in a fixed order.
struct BlockWhitening::Share {
  Gradient gradient;
  const int* members;
  Matrix adjoints;
};

struct BlockWhitening::Total {
  Total& operator+=(const Share& share) {
    gradient += share.gradient;
    for (Index j = 0; j < share.adjoints.cols() && adjoints->rows() > 0; ++j) {
      prefetch(adjoints->col(share.members[std::min(j + 2, share.adjoints.cols() - 1)]));
      auto column = adjoints->col(share.members[j]);
      ops().sum(view(column), const_view(column), const_view(share.adjoints.col(j)));
    }
    return *this;
  }

  Gradient gradient;
  Matrix* adjoints;
};

namespace {

// The lower triangle of R^ with its mirror image added, and zeros above it.
void set_covariance_adjoint(MatrixRef adjoint, const ConstMatrixRef& t_and_y, Buffer& buffer) {
  const Index own = t_and_y.rows() / 2;
  MatrixMap y_and_t = buffer.shape(t_and_y.cols(), 2 * own);
  copy_transposed(y_and_t.leftCols(own), t_and_y.bottomRows(own));
  copy_transposed(y_and_t.rightCols(own), t_and_y.topRows(own));
  set_small_product(adjoint, y_and_t, as_is(t_and_y), Part::kLower);
  for (Index j = 0; j < adjoint.cols(); ++j) {
    adjoint.col(j).head(j).setZero();
    adjoint(j, j) /= 2;
  }
}

}  // namespace

void BlockWhitening::add_block_gradient(Workspace& work, const Model& model, const ConstMatrixRef& sums_adjoint,
                                        Gradient& part) {
  Neighborhood& neighborhood = work.neighborhood;
  const Index size = neighborhood.size();
  const Index own = neighborhood.own();
  const Index neighbors = size - own;
  MatrixMap t_and_y = work.t_and_y.shape(2 * own, padded(size));
  auto t = t_and_y.topRows(own);
  auto y = t_and_y.bottomRows(own);
  neighborhood.set_whitener(t);

  MatrixMap e_pair = work.e_pair.shape_aligned(neighborhood.width(), 2 * own);
  auto e_adjoint = e_pair.leftCols(own);
  auto e = e_pair.rightCols(own);
  neighborhood.combine(e, t);
  set_small_product(e_adjoint, sums_adjoint, as_is(e));

  y.setZero();
  neighborhood.subtract_inner(y.leftCols(neighbors), e_adjoint);
  neighborhood.whiten(y.leftCols(padded(neighbors)));
  y.middleCols(neighbors, padded(neighbors) - neighbors).setZero();
  y.middleCols(neighbors, own).diagonal().setConstant(0.5);
  add_inner(y.middleCols(neighbors, own), e_adjoint, e, -0.5);
  neighborhood.unwhiten(y);

  MatrixMap adjoint = work.adjoint.shape(padded(size), padded(size));
  set_covariance_adjoint(adjoint, t_and_y, work.y_and_t);
  adjoint.diagonal() *= 1 + model.nugget;
  neighborhood.contract(adjoint, part.kernel);
}

// d/dK_uf = L^-T V^, and the spread is V^ V'.
Gradient BlockWhitening::inducing_gradient(const Model& model, const Executor& executor) {
  const Index m = model.m();
  const Cholesky l = inducing_factor(model, executor);
  std::vector<KernelBlock> blocks = executor.copies(KernelBlock(model.kernel));
  std::vector<Buffer> buffers = executor.copies(Buffer());
  const auto add_block = [&](Gradient& part, Range block, int worker) {
    MatrixMap both = buffers[worker].shape(block.size, 2 * m);
    auto adjoint = both.leftCols(m);
    copy_transposed(adjoint, adjoints_.block(0, block.start, m, block.size));
    copy_transposed(both.rightCols(m), columns_.w().block(0, block.start, m, block.size));
    // The total is symmetric, because the objective depends on V only through V'V.
    add_inner(part.spread, adjoint, both.rightCols(m), 1, Part::kLower);
    l.unwhiten(adjoint);
    const Matrix features = transposed(columns_.features.middleCols(block.start, block.size));
    blocks[worker].prepare(features, model.inducing);
    blocks[worker].contract(adjoint, features, model.inducing, part.kernel, part.inducing_or_null());
  };
  Gradient total = executor.sum_blocks(Gradient::zero(model, true), {0, columns_.w().cols()}, kBlockRows, add_block);
  mirror(total.spread);
  add_inducing_gradient(model, std::exchange(total.spread, Matrix()), total.kernel, total.inducing_or_null(), executor);
  return total;
}

Gradient BlockWhitening::whitened_gradient(const Model& model, const Likelihood& likelihood, RowAdjoints* by_row,
                                           const Executor& executor) {
  const Index m = model.m();
  const Index solves = by_row != nullptr ? likelihood.objective_q().cols() : 0;
  Buffer aligned;
  MatrixMap sums_adjoint = aligned.shape_aligned(likelihood.q.rows(), likelihood.q.rows());
  sums_adjoint = likelihood.adjoint(executor);
  adjoints_.resize(m + (by_row != nullptr ? 1 + solves : 0), columns_.w().cols());
  executor.for_blocks({0, adjoints_.cols()}, 16 * kBlockRows,
                      [&](Range rows, int) { adjoints_.middleCols(rows.start, rows.size).setZero(); });

  std::vector<Workspace> workspaces = executor.copies(Workspace(model.kernel, columns_));
  const auto add_block = [&](Workspace& work, Index block, Gradient& part, MatrixRef out) {
    Neighborhood& neighborhood = work.neighborhood;
    gather(neighborhood, block);
    neighborhood.prepare(model.nugget, kept(block));
    add_block_gradient(work, model, work.sums_adjoint_for(sums_adjoint, likelihood, columns_.width), part);
    const Index own = neighborhood.own();
    const MatrixMap t_and_y = work.t_and_y.get();
    const MatrixMap adjoint = work.adjoint.get();
    for (Index j = 0; j < neighborhood.size(); ++j) {
      const double noise_adjoint = adjoint(j, j) * (columns_.noise(neighborhood.members()[j]) / (1 + model.nugget));
      part.sigma += 2 * noise_adjoint;
      if (by_row != nullptr) out(m, j) = noise_adjoint;
    }
    MatrixMap e_pair = work.e_pair.get();
    if (by_row != nullptr) {
      const Matrix q = Matrix::NullaryExpr(
          neighborhood.width(), solves, [&](Index i, Index c) { return likelihood.q_at(neighborhood.places()[i], c); });
      set_small_product(out.bottomRows(solves), inner(q, e_pair.rightCols(own)), as_is(t_and_y));
    }
    if (m == 0) return;
    neighborhood.add_combined(e_pair.topLeftCorner(m, own), t_and_y.bottomRows(own), -1);
    e_pair.rightCols(own) *= -1;
    set_small_product(out.topRows(m), e_pair.topRows(m), as_is(t_and_y));
  };

  // A task's share should stay in the second-level cache.
  constexpr Index kShareSize = 32'768;
  const Index largest = blocks_.largest();
  const Index step =
      std::clamp<Index>(kShareSize / (largest * adjoints_.rows() + 1), 1, neighborhoods_per_task(largest, m));
  const Range all{0, blocks_.count()};
  Total total{Gradient::zero(model, false), &adjoints_};
  executor.add_tasks(total, all.pieces(step), [&](Index task, int worker) {
    const Range some = all.piece(task, step);
    const Index first = blocks_.starts[some.start];
    Share share{Gradient::zero(model, false), blocks_.members_of(some.start),
                Matrix(adjoints_.rows(), blocks_.starts[some.end()] - first)};
    for (Index block = some.start; block < some.end(); ++block) {
      add_block(workspaces[worker], block, share.gradient,
                share.adjoints.middleCols(blocks_.starts[block] - first, blocks_.size_of(block)));
    }
    return share;
  });

  if (by_row != nullptr) {
    *by_row = {Vector::Zero(rows().n()), Matrix::Zero(rows().n(), solves)};
    for (Index j = 0; j < adjoints_.cols(); ++j) {
      by_row->noise(order_[j]) = adjoints_(m, j);
      by_row->solved.row(order_[j]) = adjoints_.col(j).tail(solves).transpose();
    }
  }
  likelihood.add_carried_gradient(model.carried, total.gradient.kernel, executor);
  if (m == 0) return total.gradient;
  Gradient result = inducing_gradient(model, executor);
  result.kernel += total.gradient.kernel;
  result.sigma = total.gradient.sigma;
  return result;
}

}  // namespace sparsegp
