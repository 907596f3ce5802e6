#include "model/vecchia.h"

#include <cmath>

namespace sparsegp {

// Depth first through the tree that joins each row to its nearest earlier one. Rows visited in turn then share
// neighbours, whose columns are still in the processor's cache.
Eigen::VectorXi NeighborWhitening::nearby_order(const ConstIndexMap& neighbors) {
  const auto n = static_cast<int>(neighbors.cols());
  const auto parent = [&](int row) {
    const int nearest = neighbors.rows() > 0 ? neighbors(0, row) : -1;
    return nearest >= 0 && nearest < row ? nearest : n;
  };
  Eigen::VectorXi subtree = Eigen::VectorXi::Ones(n + 1);
  for (int row = n - 1; row >= 0; --row) subtree(parent(row)) += subtree(row);
  Eigen::VectorXi next_stop = Eigen::VectorXi::Zero(n + 1);
  Eigen::VectorXi tour(n);
  for (int row = 0; row < n; ++row) {
    int& stop = next_stop(parent(row));
    tour(stop) = row;
    next_stop(row) = stop + 1;
    stop += subtree(row);
  }
  return tour;
}

Index NeighborWhitening::select(Neighborhood& neighborhood, Index stop) const {
  // The tour jumps about in memory, so what belongs to a later stop is asked for early.
  const Index later = tour_(std::min(stop + 2, tour_.size() - 1));
  for (Index at = 0; at < k(); at += 8) {
    __builtin_prefetch(neighbors_.data() + later * k() + at);
    __builtin_prefetch(&t_(at, later));
  }
  __builtin_prefetch(&lambda_(later));
  __builtin_prefetch(&columns_.noise(later));
  __builtin_prefetch(&columns_.w(0, later));
  __builtin_prefetch(columns_.features.col(later).data());
  const Index row = tour_(stop);
  neighborhood.select(neighbors_.data() + row * k(), k(), row);
  return row;
}

Sums NeighborWhitening::sums(const Model& model, const Executor& executor) {
  const Range all{0, rows().n()};
  columns_.fill(model, inducing_factor(model, executor), rows(), executor);
  t_.resize(padded(k() + 1), all.size);
  lambda_.resize(all.size);
  // Without inducing points, a factor is as quick to make again as to fetch.
  const Index packed = Neighborhood::packed_size(k() + 1);
  const double affordable = model.m() == 0 ? 0 : cache_ / static_cast<double>(packed * Index{sizeof(double)});
  factors_.resize(packed, static_cast<Index>(std::min(affordable, static_cast<double>(all.size))));

  std::vector<Neighborhood> neighborhoods = executor.copies(Neighborhood(model, columns_));
  std::vector<Buffer> buffers = executor.copies(Buffer());
  const auto add_block = [&](Sums& part, Range block, int worker) {
    Neighborhood& neighborhood = neighborhoods[worker];
    MatrixMap whitened = buffers[worker].shape(block.size, columns_.size);
    Vector innovation(columns_.w.rows());
    for (Index stop = block.start; stop < block.end(); ++stop) {
      const Index row = select(neighborhood, stop);
      neighborhood.gather();
      if (!neighborhood.factor(model.nugget)) throw NotPositiveDefinite();
      if (stop < factors_.cols()) neighborhood.save_factor(&factors_(0, stop));
      // The last row of the inverse factor is t / sqrt(lambda).
      const double pivot = neighborhood.last_pivot();
      double* t = neighborhood.zeros();
      t[neighborhood.size() - 1] = pivot;
      neighborhood.back_substitute(t);
      std::copy_n(t, padded(neighborhood.size()), &t_(0, row));
      lambda_(row) = pivot * pivot;
      part.log_det += std::log(lambda_(row));
      ops().combine(innovation.data(), neighborhood.w(), t, innovation.size());
      whitened.row(stop - block.start) = innovation.head(columns_.size).transpose() * (1 / pivot);
    }
    add_inner(part.s, whitened, whitened, 1, Part::kLower);
  };
  Sums total = executor.sum_blocks(Sums::zero(columns_.size), all, neighborhood_block(k(), model.m()), add_block);
  mirror(total.s);
  total.n = static_cast<double>(all.size);
  return total;
}

// Lambda^-1 = sum_i t_i t_i' / lambda_i. Each task owns some rows of x, so the order of the additions is fixed.
Matrix NeighborWhitening::apply_precision(const ConstMatrixRef& x, const Executor& executor) const {
  constexpr Index kSlice = 16;
  Matrix result = Matrix::Zero(x.rows(), x.cols());
  executor.for_blocks({0, x.rows()}, kSlice, [&](Range slice, int) {
    const auto in = x.middleRows(slice.start, slice.size);
    auto out = result.middleRows(slice.start, slice.size);
    Vector innovation(slice.size);
    for (Index row = 0; row < x.cols(); ++row) {
      innovation.setZero();
      for_each_member(row, [&](Index j, Index at) { innovation += t_(at, row) * in.col(j); });
      for_each_member(row, [&](Index j, Index at) { out.col(j) += t_(at, row) / lambda_(row) * innovation; });
    }
  });
  return result;
}

void NeighborWhitening::visit_precision(const Model& model, const Executor& executor, const PrecisionVisitor& visit) {
  const Matrix solved = apply_precision(columns_.w.topRows(columns_.size), executor);
  Vector precision = Vector::Zero(rows().n());
  for (Index row = 0; row < rows().n(); ++row) {
    for_each_member(row, [&](Index j, Index at) { precision(j) += t_(at, row) * t_(at, row) / lambda_(row); });
  }
  executor.for_blocks({0, rows().n()}, kBlockRows, [&](Range block, int) {
    visit(block, transposed(solved.middleCols(block.start, block.size)), precision.segment(block.start, block.size),
          k() == 0 ? Vector(lambda_.segment(block.start, block.size)) : rows().noise(model.sigma, block));
  });
}

// Cov(y)^-1 = Lambda^-1 - Lambda^-1 V' B^-1 V Lambda^-1
Matrix NeighborWhitening::solve(const Likelihood& likelihood, const ConstMatrixRef& x, const Executor& executor) const {
  const auto v = columns_.w.topRows(likelihood.m());
  Matrix u = transposed(product(v, transposed(apply_precision(transposed(x), executor))));
  likelihood.b.whiten(u);
  likelihood.b.unwhiten(u);
  Matrix remainder = x;
  add_inner(remainder, v, transposed(u), -1);
  return transposed(apply_precision(transposed(remainder), executor));
}

Matrix NeighborWhitening::color(const ConstMatrixRef& normals) const {
  Matrix draws = transposed(normals);
  for (Index row = 0; row < draws.cols(); ++row) {
    draws.col(row) *= std::sqrt(lambda_(row));
    for_each_member(row, [&](Index j, Index at) {
      if (j != row) draws.col(row) -= t_(at, row) * draws.col(j);
    });
  }
  return transposed(draws);
}

}  // namespace sparsegp
