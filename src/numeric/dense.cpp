#include "numeric/dense.h"

namespace sparsegp {

Matrix product(const ConstMatrixRef& a, const ConstMatrixRef& b) {
  Matrix c = Matrix::Zero(a.rows(), b.cols());
  add_product(c, a, b);
  return c;
}

Matrix inner(const ConstMatrixRef& a, const ConstMatrixRef& b) {
  Matrix c = Matrix::Zero(a.cols(), b.cols());
  add_inner(c, a, b);
  return c;
}

Matrix outer(const ConstMatrixRef& a) {
  const Matrix columns = transposed(a);
  Matrix c = Matrix::Zero(a.rows(), a.rows());
  add_inner(c, columns, columns, 1, Part::kLower);
  mirror(c);
  return c;
}

Vector row_norms(const ConstMatrixRef& a) {
  Vector norms(a.rows());
  ops().row_norms(const_view(a), norms.data());
  return norms;
}

Matrix transposed(const ConstMatrixRef& a) {
  Matrix result(a.cols(), a.rows());
  copy_transposed(result, a);
  return result;
}

Matrix gather_rows(const ConstMatrixRef& a, const int* rows, Index count) {
  Matrix result(count, a.cols());
  for (Index c = 0; c < a.cols(); ++c) {
    for (Index i = 0; i < count; ++i) result(i, c) = a(rows[i], c);
  }
  return result;
}

void scatter_rows(MatrixRef to, const int* rows, const ConstMatrixRef& from) {
  for (Index c = 0; c < from.cols(); ++c) {
    for (Index i = 0; i < from.rows(); ++i) to(rows[i], c) = from(i, c);
  }
}

void mirror(MatrixRef a) {
  constexpr Index kStrip = kMostLanes;
  for (Index first = 0; first < a.cols(); first += kStrip) {
    const Index last = std::min(first + kStrip, a.cols());
    for (Index i = first + 1; i < last; ++i) {
      for (Index j = first; j < i; ++j) a(j, i) = a(i, j);
    }
    const Index below = a.rows() - last;
    copy_transposed(a.block(first, last, last - first, below), a.block(last, first, below, last - first));
  }
}

}  // namespace sparsegp
