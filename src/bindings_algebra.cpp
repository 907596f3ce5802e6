// Matrix algebra for the R side of a fit. After each call to R's own, a threaded BLAS leaves its threads spinning for a
// while, on the cores that the next evaluation needs.
#include <Eigen/Eigenvalues>
#include <Rcpp/Lightest>

#include "convert_model.h"
#include "numeric/cholesky.h"
#include "numeric/qr.h"

using namespace sparsegp;  // NOLINT(google-build-using-namespace): Rcpp exports must be global.

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_product(SEXP a, SEXP b) {
  const ConstMatrixMap left = as_matrix(a);
  const ConstMatrixMap right = as_matrix(b);
  require(left.cols() == right.rows(), "product");
  Rcpp::NumericMatrix result(static_cast<int>(left.rows()), static_cast<int>(right.cols()));
  Eigen::Map<Matrix> out(result.begin(), left.rows(), right.cols());
  as_executor(1).for_blocks({0, left.rows()}, 4 * kBlockRows, [&](Range rows, int) {
    add_product(out.middleRows(rows.start, rows.size), left.middleRows(rows.start, rows.size), right);
  });
  return result;
}

// a'b
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_inner(SEXP a, SEXP b) {
  const ConstMatrixMap left = as_matrix(a);
  const ConstMatrixMap right = as_matrix(b);
  require(left.rows() == right.rows(), "product");
  Matrix result = Matrix::Zero(left.cols(), right.cols());
  as_executor(1).for_blocks({0, left.rows()}, 16 * kBlockRows, [&](Range rows, int) {
    add_inner(result, left.middleRows(rows.start, rows.size), right.middleRows(rows.start, rows.size), 1,
              a == b ? Part::kLower : Part::kFull);
  });
  if (a == b) mirror(result);
  return to_r(result);
}

// (h - shift)' (y - (h - shift) beta)
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_basis_moments(SEXP h, SEXP y, SEXP shift, SEXP beta) {
  const ConstMatrixMap basis = as_matrix(h);
  const ConstVectorMap response = as_vector(y);
  const ConstVectorMap center = as_vector(shift);
  require(response.size() == basis.rows() && center.size() == basis.cols() && as_vector(beta).size() == basis.cols(),
          "basis");
  const Vector zero = Vector::Zero(basis.cols());
  return to_r(as_executor(1).sum_blocks(zero, {0, basis.rows()}, 16 * kBlockRows, [&](Vector& part, Range rows, int) {
    const Matrix centered = basis.middleRows(rows.start, rows.size).rowwise() - center.transpose();
    part += inner(centered, response.segment(rows.start, rows.size) - product(centered, as_vector(beta)));
  }));
}

// For the rows `which`, the orthogonal basis (h - shift) transform, and then y less that times `fit`.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_conditioned_rows(SEXP basis, SEXP h, SEXP y, SEXP which) {
  const ConstMatrixMap columns = as_matrix(h);
  const ConstMatrixMap response = as_matrix(y);
  const ConstVectorMap shift = as_vector(field(basis, "shift"));
  const ConstMatrixMap transform = as_matrix(field(basis, "transform"));
  const ConstVectorMap fit = as_vector(field(basis, "fit"));
  require(response.size() == columns.rows() && shift.size() == columns.cols() && transform.rows() == columns.cols() &&
              fit.size() == transform.cols(),
          "basis");
  const std::vector<int> rows = as_positions(which, columns.rows());
  Rcpp::NumericMatrix result = Rcpp::no_init(static_cast<int>(rows.size()), static_cast<int>(fit.size()) + 1);
  Eigen::Map<Matrix> out(result.begin(), result.nrow(), result.ncol());
  as_executor(1).for_blocks({0, out.rows()}, 4 * kBlockRows, [&](Range some, int) {
    const Matrix centered = gather_rows(columns, &rows[some.start], some.size).rowwise() - shift.transpose();
    const Matrix orthogonal = product(centered, transform);
    out.block(some.start, 0, some.size, fit.size()) = orthogonal;
    out.block(some.start, fit.size(), some.size, 1) =
        gather_rows(response, &rows[some.start], some.size) - product(orthogonal, fit);
  });
  return result;
}

// For each row of x, the squared distance to the `nearest` row of `centers`; and unless `width` is 0, the `shares` of
// normal bumps of that variance on them.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_bumps(SEXP x, SEXP centers, double width) {
  const ConstMatrixMap points = as_matrix(x);
  const ConstMatrixMap middles = as_matrix(centers);
  require(points.cols() == middles.cols() && middles.rows() > 0, "centres");
  Rcpp::NumericVector nearest(points.rows());
  Rcpp::NumericMatrix shares(static_cast<int>(points.rows()), width > 0 ? static_cast<int>(middles.rows()) : 0);
  Eigen::Map<Matrix> out(shares.begin(), shares.nrow(), shares.ncol());
  as_executor(1).for_blocks({0, points.rows()}, kBlockRows, [&](Range rows, int) {
    const ConstView own = const_view(points.middleRows(rows.start, rows.size));
    Eigen::Map<Vector> least(&nearest[rows.start], rows.size);
    ops().least_distances(least.data(), own, const_view(middles));
    Matrix bumps = Matrix::Zero(kBlockRows, out.cols());
    auto filled = bumps.topRows(rows.size);
    for (Index j = 0; j < out.cols(); ++j) {
      ops().least_distances(&bumps(0, j), own, const_view(middles.middleRows(j, 1)));
      filled.col(j) = ((least - filled.col(j)) / (2 * width)).cwiseMin(0);
    }
    ops().exponentials(bumps.data(), bumps.size());
    const Vector scales = product(filled, Vector::Ones(out.cols())).cwiseInverse();
    ops().scale_rows(view(out.middleRows(rows.start, rows.size)), const_view(filled), scales.data());
  });
  return Rcpp::List::create(Rcpp::Named("nearest") = nearest, Rcpp::Named("shares") = shares);
}

// NULL unless `a` is positive definite.
// [[Rcpp::export(rng = false)]]
SEXP cpp_inverse(SEXP a) {
  const ConstMatrixMap matrix = as_matrix(a);
  require(matrix.rows() == matrix.cols(), "square matrix");
  return unless_singular([&] { return to_r(Cholesky(matrix, Executor()).inverse(Executor())); });
}

// Of a symmetric matrix, with the least value first.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_eigen(SEXP a) {
  const Matrix matrix = as_matrix(a);
  require(matrix.rows() == matrix.cols() && matrix.size() > 0 && matrix.allFinite(), "symmetric matrix");
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(matrix);
  return Rcpp::List::create(Rcpp::Named("values") = to_r(solver.eigenvalues()),
                            Rcpp::Named("vectors") = to_r(solver.eigenvectors()));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_upper_factor(SEXP a) { return to_r(upper_factor(as_matrix(a), as_executor(1))); }
