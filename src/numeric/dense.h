// Eigen holds the matrices; products of any size go to the block operations, whatever BLAS R has.
#ifndef SPARSEGP_NUMERIC_DENSE_H_
#define SPARSEGP_NUMERIC_DENSE_H_

#include <Eigen/Core>
#include <algorithm>

#include "numeric/block_ops.h"

namespace sparsegp {

using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using MatrixRef = Eigen::Ref<Matrix>;
using ConstMatrixRef = Eigen::Ref<const Matrix>;
using MatrixMap = Eigen::Map<Matrix, Eigen::Unaligned, Eigen::OuterStride<>>;
using ConstMatrixMap = Eigen::Map<const Matrix>;
using ConstVectorMap = Eigen::Map<const Vector>;
using IndexMatrix = Eigen::MatrixXi;
using ConstIndexMap = Eigen::Map<const IndexMatrix>;

template <typename Block>
View view(Block&& a) {
  return {a.data(), a.rows(), a.cols(), a.outerStride()};
}

template <typename Block>
ConstView const_view(const Block& a) {
  return {a.data(), a.rows(), a.cols(), a.outerStride()};
}

template <typename Block>
Columns columns_of(const Block& a) {
  return {a.data(), a.outerStride(), nullptr, a.cols()};
}

template <typename Block>
Stepped as_is(const Block& a) {
  return {a.data(), 1, a.outerStride()};
}

template <typename Block>
Stepped as_transposed(const Block& a) {
  return {a.data(), a.outerStride(), 1};
}

constexpr Index padded(Index size) { return (size + kPad - 1) / kPad * kPad; }

// Long columns start on a cache line, so that no vector load straddles two.
constexpr Index aligned_stride(Index rows) { return rows > kPad ? 2 * padded((rows + 1) / 2) : rows; }

// Asks for a column that is far from the last one read.
template <typename Column>
void prefetch(const Column& column) {
  for (Index i = 0; i < column.size(); i += kMostLanes) __builtin_prefetch(column.data() + i);
}

// c += alpha a b
inline void add_product(MatrixRef c, const ConstMatrixRef& a, const ConstMatrixRef& b, double alpha = 1) {
  ops().add_product(view(c), const_view(a), const_view(b), alpha);
}

// c += alpha a'b
inline void add_inner(MatrixRef c, const ConstMatrixRef& a, const ConstMatrixRef& b, double alpha = 1,
                      Part part = Part::kFull) {
  ops().add_inner(view(c), columns_of(a), columns_of(b), a.rows(), alpha, part);
}

// The same for operands that fit the cache, with b from as_is() or as_transposed().
inline void add_small_product(MatrixRef c, const ConstMatrixRef& a, Stepped b, double alpha = 1,
                              Part part = Part::kFull) {
  ops().small_product(view(c), columns_of(a), b, alpha, part, true);
}

inline void set_small_product(MatrixRef c, const ConstMatrixRef& a, Stepped b, Part part = Part::kFull) {
  ops().small_product(view(c), columns_of(a), b, 1, part, false);
}

Matrix product(const ConstMatrixRef& a, const ConstMatrixRef& b);
Matrix inner(const ConstMatrixRef& a, const ConstMatrixRef& b);
// a a'
Matrix outer(const ConstMatrixRef& a);
Vector row_norms(const ConstMatrixRef& a);
inline void copy_transposed(MatrixRef to, const ConstMatrixRef& from) { ops().transpose(view(to), const_view(from)); }
Matrix transposed(const ConstMatrixRef& a);
Matrix gather_rows(const ConstMatrixRef& a, const int* rows, Index count);
void scatter_rows(MatrixRef to, const int* rows, const ConstMatrixRef& from);
// Copies the lower triangle over the upper.
void mirror(MatrixRef a);

// Scratch memory that takes any shape, with aligned columns, and allocates only when it grows.
class Buffer {
 public:
  MatrixMap shape(Index rows, Index cols) { return reshape(rows, cols, padded(rows)); }
  MatrixMap shape_aligned(Index rows, Index cols) { return reshape(rows, cols, aligned_stride(rows)); }
  MatrixMap get() { return {storage_.data(), rows_, cols_, Eigen::OuterStride<>(stride_)}; }

 private:
  MatrixMap reshape(Index rows, Index cols, Index stride) {
    rows_ = rows;
    cols_ = cols;
    stride_ = stride;
    if (storage_.size() < stride * cols) storage_.resize(stride * cols);
    return get();
  }

  Vector storage_;
  Index rows_ = 0;
  Index cols_ = 0;
  Index stride_ = 0;
};

}  // namespace sparsegp

#endif  // SPARSEGP_NUMERIC_DENSE_H_
