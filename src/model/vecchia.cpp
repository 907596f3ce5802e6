#include "model/vecchia.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "model/carried.h"

namespace sparsegp {
namespace {

// The sums over the dense columns of W, and the columns of S for the carried points.
struct SplitSums {
  SplitSums& operator+=(const SplitSums& other) {
    dense += other.dense;
    carried += other.carried;
    return *this;
  }

  // From a block's innovations e, whose rows are at these `places`.
  void add_carried(const std::vector<int>& places, const ConstMatrixRef& e, Index m) {
    const Index count = e.rows() - dense.s.rows();
    Matrix products(e.rows(), count);
    set_small_product(products, e, as_transposed(e.bottomRows(count)));
    for (Index j = 0; j < count; ++j) {
      auto column = carried.col(places[dense.s.rows() + j] - m);
      for (Index i = 0; i < products.rows(); ++i) column(places[i]) += products(i, j);
    }
  }

  [[nodiscard]] Sums joined(Index m) const {
    Sums total = dense;
    const Index r = dense.s.rows() - m;
    total.s.resize(carried.rows(), carried.rows());
    total.s.topLeftCorner(m, m) = dense.s.topLeftCorner(m, m);
    total.s.bottomLeftCorner(r, m) = dense.s.bottomLeftCorner(r, m);
    total.s.bottomRightCorner(r, r) = dense.s.bottomRightCorner(r, r);
    total.s.middleCols(m, carried.cols()) = carried;
    copy_transposed(total.s.block(m, 0, carried.cols(), m), carried.topRows(m));
    mirror(total.s);
    return total;
  }

  Sums dense;
  Matrix carried;
};

}  // namespace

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
  const auto add_blocks = [&](SplitSums& part, Range some, int worker) {
    Neighborhood& neighborhood = neighborhoods[worker];
    const auto own = blocks_.own.begin() + some.start;
    MatrixMap e = innovations[worker].shape(std::accumulate(own, own + some.size, 0), width);
    for (Index block = some.start, row = 0; block < some.end(); row += blocks_.own[block++]) {
      gather(neighborhood, block);
      neighborhood.factor(model.nugget);
      if (kept(block) != nullptr) neighborhood.save_factor(kept(block));
      part.dense.log_det += neighborhood.log_determinant();
      MatrixMap t = whiteners[worker].shape(neighborhood.own(), padded(neighborhood.size()));
      neighborhood.set_whitener(t);
      MatrixMap own_e = block_innovations[worker].shape_aligned(neighborhood.width(), t.rows());
      neighborhood.combine(own_e, t);
      copy_transposed(e.middleRows(row, t.rows()), own_e.topRows(width));
      if (columns_.carried > 0) part.add_carried(neighborhood.places(), own_e, model.m());
    }
    add_inner(part.dense.s, e, e, 1, Part::kLower);
    part.dense.n += static_cast<double>(e.rows());
  };
  // Each task has sums of its own, so large ones make for few tasks.
  const SplitSums zero{Sums::zero(width), Matrix::Zero(width + columns_.carried, columns_.carried)};
  const Index steps = std::clamp<Index>(zero.carried.size() / 20'000, 1, blocks_.count() / (8 * step) + 1);
  const auto add_steps = [&](SplitSums& part, Range some, int worker) {
    for (Index which = 0; which < some.pieces(step); ++which) add_blocks(part, some.piece(which, step), worker);
  };
  Sums total = executor.sum_blocks(zero, {0, blocks_.count()}, steps * step, add_steps).joined(model.m());
  add_carried_priors(model, total, executor);
  return total;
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

// Cov(y)^-1 = Lambda^-1 - Lambda^-1 V' B^-1 V Lambda^-1
Matrix BlockWhitening::solve(const Model& model, const Likelihood& likelihood, const ConstMatrixRef& x,
                             const Executor& executor) {
  if (!factor_) factor_.emplace(model.kernel, model.nugget, columns_, blocks_, executor);
  const auto n = static_cast<Index>(order_.size());
  Matrix remainder = gather_rows(x, order_.data(), n);
  const auto v = columns_.w().topRows(likelihood.m());
  if (v.rows() > 0) {
    Matrix u = transposed(product(v, transposed(factor_->times_precision(transposed(remainder)))));
    likelihood.b.whiten(u);
    likelihood.b.unwhiten(u);
    add_inner(remainder, v, transposed(u), -1);
  }
  const Matrix solved = factor_->times_precision(transposed(remainder));
  Matrix result = Matrix::Zero(x.rows(), x.cols());
  scatter_rows(result, order_.data(), transposed(solved));
  return result;
}

}  // namespace sparsegp
