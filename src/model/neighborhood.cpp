#include "model/neighborhood.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace sparsegp {

void RowColumns::fill(const Spanned& spanned, const Cholesky& l, const Rows& rows, const std::vector<int>& order,
                      const Executor& executor) {
  m = spanned.m();
  const Range all{0, static_cast<Index>(order.size())};
  features.resize(spanned.kernel.feature_count(), all.size);
  width = m + rows.r.cols();
  storage.resize(aligned_stride(width), all.size);
  std::vector<KernelBlock> blocks = executor.copies(KernelBlock(spanned.kernel));
  std::vector<Buffer> buffers = executor.copies(Buffer());
  executor.for_blocks(all, m == 0 ? 8 * kBlockRows : kBlockRows, [&](Range block, int worker) {
    const int* which = &order[block.start];
    const Matrix own = spanned.kernel.features(gather_rows(rows.x, which, block.size));
    copy_transposed(features.middleCols(block.start, block.size), own);
    MatrixMap stacked = buffers[worker].shape(block.size, width);
    if (m > 0) blocks[worker].values(stacked.leftCols(m), own, spanned.inducing);
    l.whiten(stacked.leftCols(m));
    stacked.rightCols(rows.r.cols()) = gather_rows(rows.r, which, block.size);
    copy_transposed(storage.block(0, block.start, width, block.size), stacked);
  });
}

void RowColumns::fill(const Model& model, const Cholesky& l, const Rows& rows, const std::vector<int>& order,
                      const Executor& executor) {
  fill(static_cast<const Spanned&>(model), l, rows, order, executor);
  const auto n = static_cast<Index>(order.size());
  noise.setConstant(n, model.sigma * model.sigma);
  for (Index j = 0; j < n && rows.weights.size() > 0; ++j) noise(j) /= rows.weights(order[j]);
  dense_count = model.dense_count();
  sparse_count = model.sparse_count();
  const Index count = loads_per_row(model);
  loads.columns.resize(count, n);
  loads.values.resize(count, n);
  executor.for_blocks({0, count > 0 ? n : 0}, 8 * kBlockRows, [&](Range block, int) {
    const Loads own = row_loads(model, gather_rows(rows.x, &order[block.start], block.size), rows.r.cols());
    loads.columns.middleCols(block.start, block.size) = own.columns;
    loads.values.middleCols(block.start, block.size) = own.values;
  });
}

Index neighborhoods_per_task(Index size, Index m) {
  constexpr Index kFlopsPerTask = 200'000'000;
  return std::clamp<Index>(kFlopsPerTask / ((size + 1) * (size + 1) * (size / 3 + m + 50)), 1, kBlockRows / 2);
}

void Neighborhood::gather(const int* members, Index size, Index own) {
  members_ = members;
  size_ = size;
  own_ = own;
  MatrixMap features = features_.shape(padded(size), columns_->features.rows());
  // The last row is repeated as padding, which spares the inner loops their ragged edges.
  for (Index i = 0; i < features.rows(); i += kPad) {
    const auto row = [&](Index at) { return columns_->features.col(members[std::min(i + at, size - 1)]).data(); };
    const std::array<const double*, kPad> from = {row(0), row(1), row(2), row(3)};
    for (Index c = 0; c < features.cols(); ++c) {
      features.block<kPad, 1>(i, c) = Eigen::Vector4d(from[0][c], from[1][c], from[2][c], from[3][c]);
    }
  }
  find_places();
  w_ = {columns_->w().data(), columns_->w().outerStride(), members, size};
  if (columns_->loads.values.size() > 0) add_carried_rows();
}

void Neighborhood::add_carried_rows() {
  MatrixMap w = with_carried_.shape_aligned(width(), size_);
  std::fill_n(w.data(), w.outerStride() * size_, 0.0);
  for (Index j = 0; j < size_; ++j) {
    w.col(j).head(columns_->width) = columns_->w().col(members_[j]);
    for (Index k = 0; k < columns_->loads.values.rows(); ++k) {
      w(row_of_column_[columns_->loads.columns(k, members_[j])], j) = columns_->loads.values(k, members_[j]);
    }
  }
  w_ = columns_of(w);
}

void Neighborhood::find_places() {
  const auto m = static_cast<int>(columns_->m);
  const auto length = static_cast<std::size_t>(columns_->width);
  for (auto row = static_cast<int>(places_.size()); places_.size() < length; ++row) {
    places_.push_back(row < m ? row : row + static_cast<int>(columns_->dense_count));
  }
  row_of_column_.resize(columns_->width + columns_->dense_count + columns_->sparse_count, -1);
  for (; places_.size() > length; places_.pop_back()) row_of_column_[places_.back()] = -1;
  const Index loads = columns_->loads.columns.rows();
  if (loads == 0) return;
  // Whether a column is new cannot be predicted, so each is written and only the new ones are counted.
  places_.resize(length + size_ * loads + 1);
  std::size_t count = length;
  for (Index j = 0; j < size_; ++j) {
    for (Index k = 0; k < loads; ++k) {
      places_[count] = columns_->loads.columns(k, members_[j]);
      count += static_cast<std::size_t>(std::exchange(row_of_column_[places_[count]], 0) < 0);
    }
  }
  places_.resize(count);
  std::sort(places_.begin() + columns_->width, places_.end());
  for (std::size_t row = length; row < count; ++row) row_of_column_[places_[row]] = static_cast<int>(row);
}

void Neighborhood::scatter(const ConstMatrixRef& combined, double alpha, MatrixRef dense,
                           SparseRows::iterator sparse) const {
  for (Index c = 0; c < combined.rows(); ++c) {
    const auto column = static_cast<int>(places_[c] - dense.cols());
    if (column < 0) dense.col(places_[c]) += alpha * combined.row(c).transpose();
    for (Index i = 0; i < dense.rows() && column >= 0; ++i) sparse[i].push_back({column, alpha * combined(c, i)});
  }
}

MatrixMap Neighborhood::shape_factor() {
  const Index full = padded(size_);
  const MatrixMap storage = storage_.shape(leading_dimension(full), full);
  factor_ = {storage_.get().data(), full, full, storage.outerStride()};
  return {factor_.data, full, full, Eigen::OuterStride<>(factor_.stride)};
}

void Neighborhood::factor(double nugget) {
  MatrixMap r = shape_factor();
  block_.values(r, features_.get(), features_.get(), Part::kLower);
  if (!finish_factor(r, nugget)) throw NotPositiveDefinite();
}

void Neighborhood::factor_with_jitter(double nugget) {
  MatrixMap r = shape_factor();
  for (; nugget <= 1e-4; nugget = std::max(100 * nugget, 1e-14)) {
    block_.values(r, features_.get(), features_.get(), Part::kLower);
    if (finish_factor(r, nugget)) return;
  }
  throw NotPositiveDefinite();
}

void Neighborhood::prepare(double nugget, const double* saved) {
  const MatrixMap kernel = block_.prepare(features_.get(), features_.get(), Part::kLower);
  MatrixMap r = shape_factor();
  for (Index j = 0; j < r.cols(); ++j) {
    const Index top = j - j % kPad;
    std::copy_n(saved != nullptr ? saved : &kernel(top, j), r.rows() - top, &r(top, j));
    if (saved != nullptr) saved += r.rows() - top;
  }
  if (saved == nullptr && !finish_factor(r, nugget)) throw NotPositiveDefinite();
}

bool Neighborhood::finish_factor(MatrixMap r, double nugget) {
  variances_.resize(size_);
  for (Index i = 0; i < size_; ++i) variances_[i] = r(i, i) = r(i, i) * (1 + nugget) + columns_->noise(members_[i]);
  if (columns_->m > 0) ops().add_inner(view(r), w_, w_, columns_->m, -1, Part::kLower);
  for (Index i = size_; i < r.rows(); ++i) {
    r.row(i).setZero();
    r(i, i) = 1;
  }
  if (!ops().factor(factor_)) return false;
  for (Index i = 0; i < size_; ++i) {
    if (!(pivot(i) * pivot(i) > kLeastPivot * variances_[i])) return false;
  }
  return true;
}

void Neighborhood::save_factor(double* packed) const {
  for (Index j = 0; j < factor_.cols; ++j) {
    const Index top = j - j % kPad;
    packed = std::copy_n(factor_.data + j * factor_.stride + top, factor_.rows - top, packed);
  }
}

double Neighborhood::log_determinant() const {
  double sum = 0;
  for (Index i = size_ - own_; i < size_; ++i) sum += std::log(pivot(i));
  return 2 * sum;
}

// One row would fill one lane of a vector, so it is solved down the columns of the factor.
void Neighborhood::substitute(MatrixRef x, void (*solve)(ConstView, double*)) {
  MatrixMap vector = scratch_.shape(x.cols(), 1);
  vector = x.transpose();
  solve({factor_.data, x.cols(), x.cols(), factor_.stride}, vector.data());
  x = vector.transpose();
}

void Neighborhood::whiten(MatrixRef x) {
  if (x.rows() == 1) {
    substitute(x, ops().padded->forward_substitute);
  } else {
    ops().whiten_small(view(x), const_factor());
  }
}

void Neighborhood::unwhiten(MatrixRef x) {
  if (x.rows() == 1) {
    substitute(x, ops().padded->back_substitute);
  } else {
    ops().unwhiten_small(view(x), const_factor());
  }
}

void Neighborhood::set_whitener(MatrixRef t) {
  t.setZero();
  for (Index i = 0; i < own_; ++i) t(i, size_ - own_ + i) = 1;
  unwhiten(t);
}

// The own rows of R^-1 are t_own' t. Row i of R^-1 over its diagonal element takes the others out of row i.
void Neighborhood::leave_out(const int* rows, const Likelihood& likelihood, LeftOut& result) {
  Matrix t(own_, padded(size_));
  set_whitener(t);
  Matrix whitened(width(), own_);
  combine(whitened, t);
  const auto corner = t.middleCols(size_ - own_, own_);
  const Vector variances = corner.colwise().squaredNorm().cwiseInverse();
  Matrix e = Matrix::Zero(own_, width());
  add_small_product(e, variances.asDiagonal() * corner.transpose(), as_transposed(whitened));
  Matrix dense = Matrix::Zero(own_, likelihood.q.rows());
  SparseRows sparse(own_);
  scatter(transposed(e), 1, dense, sparse.begin());
  result.set(rows, std::move(dense), sparse, variances, likelihood);
}

}  // namespace sparsegp
