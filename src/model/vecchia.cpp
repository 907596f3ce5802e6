#include "model/vecchia.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace sparsegp {

BlockWhitening::BlockWhitening(Rows rows, Blocks blocks, double cache)
    : Whitening(std::move(rows)), blocks_(std::move(blocks)), cache_(cache) {
  std::vector<int> position(this->rows().n(), -1);
  const auto place = [&](int row) {
    if (position[row] < 0) {
      position[row] = static_cast<int>(order_.size());
      order_.push_back(row);
    }
    return position[row];
  };
  order_.reserve(position.size());
  for (Index block = 0; block < blocks_.count(); ++block)
    std::for_each_n(blocks_.own_of(block), blocks_.own[block], place);
  for (int& member : blocks_.members) member = place(member);
}

void BlockWhitening::fill_columns(const Model& model, const Executor& executor) {
  factor_.reset();
  columns_.fill(model, inducing_factor(model, executor), rows(), order_, executor);
}

// Without inducing points, a factor is as quick to make again as to fetch.
void BlockWhitening::plan_cache(Index m) {
  kept_starts_.clear();
  Index size = 0;
  for (Index block = 0; block < blocks_.count() && m > 0; ++block) {
    const Index grown = size + Neighborhood::packed_size(blocks_.size_of(block));
    if (static_cast<double>(grown * Index{sizeof(double)}) > cache_) break;
    kept_starts_.push_back(std::exchange(size, grown));
  }
  kept_.resize(size);
}

Sums BlockWhitening::whitened_sums(const Model& model, const Executor& executor) {
  fill_columns(model, executor);
  plan_cache(model.m());
  const Index width = columns_.width;
  const Index step = std::clamp<Index>(kBlockRows * blocks_.count() / std::max<Index>(columns_.w().cols(), 1), 1,
                                       neighborhoods_per_task(blocks_.largest(), model.m()));
  std::vector<Neighborhood> neighborhoods = executor.copies(Neighborhood(model.kernel, columns_));
  std::vector<Buffer> whiteners = executor.copies(Buffer());
  std::vector<Buffer> block_innovations = executor.copies(Buffer());
  std::vector<Buffer> innovations = executor.copies(Buffer());
  CarriedSums carried(model, rows().r.cols());
  const auto add_blocks = [&](SumsShare& share, Range some, int worker) {
    Sums& part = share.plain;
    Neighborhood& neighborhood = neighborhoods[worker];
    const auto own = blocks_.own.begin() + some.start;
    MatrixMap e = innovations[worker].shape(std::accumulate(own, own + some.size, 0), width);
    for (Index block = some.start, row = 0; block < some.end(); row += blocks_.own[block++]) {
      gather(neighborhood, block);
      neighborhood.factor(model.nugget);
      if (kept(block) != nullptr) neighborhood.save_factor(kept(block));
      part.log_det += neighborhood.log_determinant();
      MatrixMap t = whiteners[worker].shape(neighborhood.own(), padded(neighborhood.size()));
      neighborhood.set_whitener(t);
      MatrixMap own_e = block_innovations[worker].shape_aligned(neighborhood.width(), t.rows());
      neighborhood.combine(own_e, t);
      copy_transposed(e.middleRows(row, t.rows()), own_e.topRows(width));
      if (model.carried.empty()) continue;
      Matrix products(own_e.rows(), own_e.rows() - width);
      set_small_product(products, own_e, as_transposed(own_e.bottomRows(products.cols())));
      share.additions.emplace_back([&carried, places = neighborhood.places(), products = std::move(products)] {
        carried.add_products(places, products);
      });
    }
    add_inner(part.s, e, e, 1, Part::kLower);
    part.n += static_cast<double>(e.rows());
  };
  return carried.joined(
      executor.sum_blocks(SumsShare{Sums::zero(width)}, {0, blocks_.count()}, step, add_blocks).plain);
}

LeftOut BlockWhitening::left_out(const Model& model, const Likelihood& likelihood, const Executor& executor) {
  fill_columns(model, executor);
  LeftOut result(rows().n(), likelihood);
  std::vector<Neighborhood> neighborhoods = executor.copies(Neighborhood(model.kernel, columns_));
  const Index step = neighborhoods_per_task(blocks_.largest(), model.m());
  executor.for_blocks({0, blocks_.count()}, step, [&](Range some, int worker) {
    Neighborhood& neighborhood = neighborhoods[worker];
    for (Index block = some.start; block < some.end(); ++block) {
      gather(neighborhood, block);
      neighborhood.factor_with_jitter(model.nugget);
      neighborhood.leave_out(&order_[*blocks_.own_of(block)], likelihood, result);
    }
  });
  return result;
}

// Lambda^-1 = T T' is a sum over the blocks that a row is in. Its row of Lambda^-1 W, over its diagonal element, is e.
LeftOut BlockWhitening::left_out_as_fitted(const Model& model, const Likelihood& likelihood,
                                           const std::vector<int>& which, const Executor& executor) {
  fill_columns(model, executor);
  const auto count = static_cast<int>(which.size());
  std::vector<int> place_of_row(rows().n(), -1);
  for (int i = 0; i < count; ++i) place_of_row[which[i]] = i;
  Vector precisions = Vector::Zero(count);
  Matrix e = Matrix::Zero(count, likelihood.q.rows());
  SparseRows sparse(count);
  Neighborhood neighborhood(model.kernel, columns_);
  // The blocks add to the same rows, so they take turns.
  for (Index block = 0; block < blocks_.count(); ++block) {
    const int* members = blocks_.members_of(block);
    const auto place = [&](int member) { return place_of_row[order_[member]]; };
    if (std::none_of(members, members + blocks_.size_of(block), [&](int j) { return place(j) >= 0; })) continue;
    gather(neighborhood, block);
    neighborhood.factor_with_jitter(model.nugget);
    Matrix t(neighborhood.own(), padded(neighborhood.size()));
    neighborhood.set_whitener(t);
    Matrix innovations(neighborhood.width(), t.rows());
    neighborhood.combine(innovations, t);
    for (Index j = 0; j < neighborhood.size(); ++j) {
      const int i = place(members[j]);
      if (i < 0) continue;
      precisions(i) += t.col(j).squaredNorm();
      neighborhood.scatter(product(innovations, t.col(j)), 1, e.middleRows(i, 1), sparse.begin() + i);
    }
  }

  LeftOut result(count, likelihood);
  executor.for_blocks({0, count}, kBlockRows, [&](Range some, int) {
    const Vector variances = precisions.segment(some.start, some.size).cwiseInverse();
    SparseRows own(sparse.begin() + some.start, sparse.begin() + some.end());
    for (Index i = 0; i < some.size; ++i) {
      for (SparseEntry& entry : own[i]) entry.value *= variances(i);
    }
    result.set(numbers_in(some).data(), variances.asDiagonal() * e.middleRows(some.start, some.size), own, variances,
               likelihood);
  });
  return result;
}

// Cov(y)^-1 = Lambda^-1 - Lambda^-1 V' B^-1 V Lambda^-1
Matrix BlockWhitening::solve(const Model& model, const Likelihood& likelihood, const ConstMatrixRef& x,
                             const Executor& executor) {
  if (!factor_) factor_.emplace(model.kernel, model.nugget, columns_, blocks_, executor);
  const auto n = static_cast<Index>(order_.size());
  Matrix remainder = gather_rows(x, order_.data(), n);
  const auto v = columns_.w().topRows(likelihood.m());
  if (v.rows() > 0) {
    const Matrix weighted = transposed(factor_->times_precision(transposed(remainder)));
    const Matrix zero = Matrix::Zero(v.rows(), x.cols());
    const Matrix projected = executor.sum_blocks(zero, {0, n}, kBlockRows, [&](Matrix& part, Range rows, int) {
      add_product(part, v.middleCols(rows.start, rows.size), weighted.middleRows(rows.start, rows.size));
    });
    Matrix u = likelihood.loadings(transposed(projected), false);
    likelihood.unwhiten(u);
    const Matrix coefficients = transposed(u);
    executor.for_blocks({0, n}, kBlockRows, [&](Range rows, int) {
      add_inner(remainder.middleRows(rows.start, rows.size), v.middleCols(rows.start, rows.size), coefficients, -1);
    });
  }
  const Matrix solved = factor_->times_precision(transposed(remainder));
  Matrix result = Matrix::Zero(x.rows(), x.cols());
  scatter_rows(result, order_.data(), transposed(solved));
  return result;
}

}  // namespace sparsegp
