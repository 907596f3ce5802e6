#include "model/neighborhood.h"

#include <algorithm>
#include <array>

namespace sparsegp {

void RowColumns::fill(const Model& model, const Cholesky& l, const Rows& rows, const Executor& executor) {
  const Index m = model.m();
  size = m + rows.r.cols();
  features.resize(model.kernel.feature_count(), rows.n());
  // Long columns take whole cache lines, so that no vector load straddles two.
  w.resize(m == 0 ? padded(size) : 2 * padded((size + 1) / 2), rows.n());
  noise = rows.noise(model.sigma, {0, rows.n()});
  std::vector<KernelBlock> blocks = executor.copies(KernelBlock(model.kernel));
  std::vector<Buffer> buffers = executor.copies(Buffer());
  executor.for_blocks({0, rows.n()}, kBlockRows, [&](Range block, int worker) {
    const Matrix own = model.kernel.features(rows.x.middleRows(block.start, block.size));
    copy_transposed(features.middleCols(block.start, block.size), own);
    MatrixMap stacked = buffers[worker].shape(block.size, w.rows());
    blocks[worker].values(stacked.leftCols(m), own, model.inducing);
    l.whiten(stacked.leftCols(m));
    stacked.middleCols(m, rows.r.cols()) = rows.r.middleRows(block.start, block.size);
    stacked.rightCols(w.rows() - size).setZero();
    copy_transposed(w.middleCols(block.start, block.size), stacked);
  });
}

Index neighborhood_block(Index k, Index m) {
  constexpr Index kFlopsPerBlock = 500'000'000;
  return std::clamp<Index>(kFlopsPerBlock / ((k + 1) * (k + 1) * (k / 3 + m + 50)), 1, kBlockRows / 2);
}

void Neighborhood::select(const int* neighbors, Index k, Index own) {
  rows_.assign(neighbors, std::find_if(neighbors, neighbors + k, [](int row) { return row < 0; }));
  if (own >= 0) rows_.push_back(static_cast<int>(own));
}

MatrixMap Neighborhood::gather() {
  MatrixMap features = features_.shape(padded(size()), columns_->features.rows());
  // The last row is repeated as padding, which spares the inner loops their ragged edges.
  for (Index i = 0; i < features.rows(); i += kPad) {
    const auto row = [&](Index at) { return &columns_->features(0, rows_[std::min(i + at, size() - 1)]); };
    const std::array<const double*, kPad> from = {row(0), row(1), row(2), row(3)};
    for (Index c = 0; c < features.cols(); ++c) {
      features.block<kPad, 1>(i, c) = Eigen::Vector4d(from[0][c], from[1][c], from[2][c], from[3][c]);
    }
  }
  return {features.data(), size(), features.cols(), Eigen::OuterStride<>(features.outerStride())};
}

MatrixMap Neighborhood::shape_factor() {
  const Index full = padded(size());
  // Long columns a power of two apart would all fall in the same cache sets.
  const MatrixMap storage = storage_.shape(full % 64 == 0 ? full + 8 : full, full);
  factor_ = {storage_.get().data(), full, full, storage.outerStride()};
  return {factor_.data, full, full, Eigen::OuterStride<>(factor_.stride)};
}

bool Neighborhood::factor(double nugget) {
  MatrixMap r = shape_factor();
  block_.values(r, features_.get(), features_.get(), Part::kLower);
  return finish_factor(r, nugget);
}

bool Neighborhood::factor_prepared() {
  MatrixMap r = shape_factor();
  if (kernel_.stride == factor_.stride) {
    std::copy_n(kernel_.data, r.size(), r.data());
  } else {
    for (Index j = 0; j < r.cols(); ++j) std::copy_n(kernel_.data + j * kernel_.stride, r.rows(), &r(0, j));
  }
  return finish_factor(r, model_->nugget);
}

bool Neighborhood::finish_factor(MatrixMap r, double nugget) {
  if (size() == 0) return true;
  for (Index i = 0; i < size(); ++i) r(i, i) = r(i, i) * (1 + nugget) + columns_->noise(rows_[i]);
  const double last_variance = r(size() - 1, size() - 1);
  if (model_->m() > 0) ops().add_inner(view(r), w(), w(), model_->m(), -1, Part::kLower);
  for (Index i = size(); i < factor_.rows; ++i) {
    for (Index j = 0; j < factor_.cols; ++j) factor_.data[j * factor_.stride + i] = i == j ? 1 : 0;
  }
  return ops().padded->factor(factor_) && last_pivot() * last_pivot() > kLeastPivot * last_variance;
}

void Neighborhood::save_factor(double* packed) const {
  for (Index j = 0; j < factor_.cols; ++j) {
    const Index top = j - j % kPad;
    packed = std::copy_n(factor_.data + j * factor_.stride + top, factor_.rows - top, packed);
  }
}

void Neighborhood::load_factor(const double* packed) {
  shape_factor();
  for (Index j = 0; j < factor_.cols; ++j) {
    const Index top = j - j % kPad;
    std::copy_n(packed, factor_.rows - top, factor_.data + j * factor_.stride + top);
    packed += factor_.rows - top;
  }
}

double* Neighborhood::zeros() {
  MatrixMap x = vector_.shape(padded(size()), 1);
  x.setZero();
  return x.data();
}

}  // namespace sparsegp
