// Householder's QR by panels. A panel's reflections are I - V T V', so the other columns get them as products.
#include "numeric/qr.h"

#include <Eigen/Householder>
#include <cmath>

namespace sparsegp {
namespace {

constexpr Index kTaskColumns = 96;

// The first `count` columns of `a` hold reflections with the coefficients `tau`. Applies them to the others.
void reflect(MatrixRef a, Index count, const double* tau, const Executor& executor) {
  const Matrix v = a.leftCols(count).triangularView<Eigen::UnitLower>();
  const Matrix overlaps = inner(v, v);
  executor.for_blocks({count, a.cols() - count}, kTaskColumns, [&](Range some, int) {
    auto columns = a.middleCols(some.start, some.size);
    // Forward substitution in T^-T, which has 1 / tau on its diagonal and the overlaps below.
    Matrix along = inner(columns, v);
    for (Index k = 0; k < count; ++k) {
      along.col(k) = tau[k] * (along.col(k) - along.leftCols(k).lazyProduct(overlaps.col(k).head(k)));
    }
    add_product(columns, v, transposed(along), -1);
  });
}

// Wide panels are themselves factored by narrower ones.
void factor(MatrixRef a, Index width, double* tau, const Executor& executor) {
  constexpr Index kNarrowing = 8;
  const Range all{0, std::min(a.rows(), a.cols())};
  for (Index which = 0; which < all.pieces(width); ++which) {
    const Range panel = all.piece(which, width);
    auto rest = a.bottomRightCorner(a.rows() - panel.start, a.cols() - panel.start);
    if (width > 1) {
      factor(rest.leftCols(panel.size), width / kNarrowing, tau + panel.start, Executor());
    } else {
      double diagonal = 0;
      rest.col(0).makeHouseholderInPlace(tau[panel.start], diagonal);
      rest(0, 0) = diagonal;
    }
    if (rest.cols() > panel.size) reflect(rest, panel.size, tau + panel.start, executor);
  }
}

}  // namespace

Matrix upper_factor(Matrix a, const Executor& executor) {
  constexpr Index kPanelWidth = 64;
  Vector tau(std::min(a.rows(), a.cols()));
  // Squares of the values must neither overflow nor vanish, and a power of two scales them exactly.
  Vector scales = Vector::Ones(a.cols());
  for (Index j = 0; j < a.cols() && a.rows() > 0; ++j) {
    const double largest = a.col(j).cwiseAbs().maxCoeff();
    if (std::isnormal(largest)) scales(j) = std::ldexp(1.0, std::ilogb(largest));
    a.col(j) /= scales(j);
  }
  factor(a, kPanelWidth, tau.data(), executor);
  const Matrix r = a.topRows(tau.size()).triangularView<Eigen::Upper>();
  return r * scales.asDiagonal();
}

}  // namespace sparsegp
