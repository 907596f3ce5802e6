// R values to the core's types, for bindings.cpp alone. R compiles Eigen without its size checks, so they are here.
#ifndef SPARSEGP_CONVERT_H_
#define SPARSEGP_CONVERT_H_

#include <Rcpp/Lightest>
#include <algorithm>
#include <string>
#include <vector>

#include "model/target.h"
#include "model/whitening.h"

namespace sparsegp {

inline void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(std::string("sparsegp: inconsistent ") + what);
}

inline SEXP field(SEXP list, const std::string& name) {
  require(TYPEOF(list) == VECSXP, "list");
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  for (R_xlen_t i = 0; i < Rf_xlength(names); ++i) {
    if (name == CHAR(STRING_ELT(names, i))) return VECTOR_ELT(list, i);
  }
  return R_NilValue;
}

// Views of R's memory; NULL is empty, and a vector is one column.
inline ConstMatrixMap as_matrix(SEXP x) {
  if (x == R_NilValue) return {nullptr, 0, 0};
  require(TYPEOF(x) == REALSXP, "matrix type");
  return {REAL(x), Rf_nrows(x), Rf_ncols(x)};
}

inline ConstVectorMap as_vector(SEXP x) { return {as_matrix(x).data(), Rf_xlength(x)}; }

inline ConstIndexMap as_indices(SEXP x) {
  if (x == R_NilValue) return {nullptr, 0, 0};
  require(TYPEOF(x) == INTSXP, "index type");
  return {INTEGER(x), Rf_nrows(x), Rf_ncols(x)};
}

inline ConstIndexMap as_neighbors(SEXP x, Index columns, Index rows, int least) {
  const ConstIndexMap neighbors = as_indices(x);
  require(neighbors.cols() == columns, "number of neighbour sets");
  require(neighbors.size() == 0 || (neighbors.minCoeff() >= least && neighbors.maxCoeff() < rows), "neighbours");
  return neighbors;
}

// From R's positions to 0-based ones below `limit`.
inline std::vector<int> as_positions(SEXP x, Index limit) {
  auto positions = Rcpp::as<std::vector<int>>(x);
  for (int& position : positions) {
    require(position >= 1 && position <= limit, "position");
    --position;
  }
  return positions;
}

template <typename Enum>
Enum as_enum(SEXP x, Enum last) {
  return static_cast<Enum>(as_positions(x, static_cast<Index>(last) + 1).at(0));
}

inline LeafLayout as_leaf(SEXP leaf, Index inputs, Index parameters) {
  const auto optional = [&](const char* name) {
    const std::vector<int> position = as_positions(field(leaf, name), parameters);
    return position.empty() ? -1 : position[0];
  };
  LeafLayout layout{as_enum(field(leaf, "family"), Family::kLinear),
                    as_positions(field(leaf, "inputs"), inputs),
                    Rcpp::as<int>(field(leaf, "categorical")),
                    as_positions(field(leaf, "lengthscales"), parameters),
                    optional("sd"),
                    optional("shape")};
  const bool shaped = layout.family == Family::kRationalQuadratic || layout.family == Family::kPeriodic;
  const auto most_categorical = static_cast<Index>(layout.family < Family::kPeriodic ? layout.inputs.size() : 0);
  require(layout.inputs.size() == layout.lengthscales.size() && (layout.shape >= 0) == shaped &&
              (layout.sd < 0) == (layout.family == Family::kLinear) && layout.categorical >= 0 &&
              layout.categorical <= most_categorical,
          "kernel");
  return layout;
}

inline Kernel as_kernel(SEXP model) {
  SEXP layout = field(model, "layout");
  const ConstVectorMap parameters = as_vector(field(model, "theta"));
  const ConstVectorMap center = as_vector(field(layout, "center"));
  std::vector<LeafLayout> leaves;
  for (SEXP leaf : Rcpp::List(field(layout, "leaves")))
    leaves.push_back(as_leaf(leaf, center.size(), parameters.size()));
  require(!leaves.empty(), "kernel");
  std::vector<Term> terms;
  for (SEXP term : Rcpp::List(field(layout, "terms")))
    terms.push_back(as_positions(term, static_cast<Index>(leaves.size())));
  return {leaves, terms, parameters, center};
}

inline ConstMatrixMap as_inputs(SEXP x, const Kernel& kernel) {
  if (x == R_NilValue) return {nullptr, 0, kernel.input_count()};
  const ConstMatrixMap inputs = as_matrix(x);
  require(inputs.cols() == kernel.input_count(), "number of inputs");
  return inputs;
}

inline Model as_model(SEXP model) {
  Kernel kernel = as_kernel(model);
  Matrix inducing = kernel.features(as_inputs(field(model, "inducing"), kernel));
  const Method method = as_enum(field(model, "engine"), Method::kExact);
  require(method == Method::kVecchia || (method == Method::kExact) == (inducing.rows() == 0), "inducing points");
  return {std::move(kernel),
          method,
          Rcpp::as<double>(field(model, "sigma")),
          std::move(inducing),
          Rcpp::as<double>(field(model, "jitter")),
          Rcpp::as<double>(field(model, "nugget")),
          Rcpp::as<bool>(field(model, "moves_inducing"))};
}

inline Rows as_rows(SEXP rows) {
  if (rows == R_NilValue) return {{nullptr, 0, 0}, {nullptr, 0, 0}, {nullptr, 0}};
  Rows result{as_matrix(field(rows, "x")), as_matrix(field(rows, "r")), as_vector(field(rows, "weights"))};
  require(result.r.rows() == result.n() && result.r.cols() > 0, "basis and response");
  require(result.weights.size() == 0 || result.weights.size() == result.n(), "weights");
  return result;
}

inline Sums as_sums(SEXP sums, Index m) {
  Sums result{as_matrix(field(sums, "s")), Rcpp::as<double>(field(sums, "log_det")),
              Rcpp::as<double>(field(sums, "penalty")), Rcpp::as<double>(field(sums, "n"))};
  require(result.s.rows() == result.s.cols() && result.s.rows() > m, "sums");
  return result;
}

inline Gradient as_gradient(SEXP gradient, const Model& model) {
  Gradient result{as_vector(field(gradient, "kernel")), Rcpp::as<double>(field(gradient, "sigma")),
                  as_matrix(field(gradient, "inducing")), as_matrix(field(gradient, "spread"))};
  const Gradient zero = Gradient::zero(model, result.spread.size() > 0);
  const auto same_shape = [](const Matrix& a, const Matrix& b) { return a.rows() == b.rows() && a.cols() == b.cols(); };
  require(result.kernel.size() == zero.kernel.size() && same_shape(result.inducing, zero.inducing) &&
              same_shape(result.spread, zero.spread),
          "gradient");
  return result;
}

inline Target as_target(SEXP target, const Kernel& kernel) {
  SEXP terms = field(target, "terms");
  Target result{
      terms == R_NilValue ? kernel : kernel.with_terms(as_positions(terms, static_cast<Index>(kernel.terms().size()))),
      as_inputs(field(target, "x"), kernel), as_inputs(field(target, "direction"), kernel)};
  require(result.direction.size() == 0 || result.direction.rows() == result.x.rows(), "direction");
  return result;
}

inline Executor as_executor(int threads) { return {threads, Rcpp::checkUserInterrupt}; }

inline Rcpp::NumericMatrix to_r(const Matrix& x) {
  return {static_cast<int>(x.rows()), static_cast<int>(x.cols()), x.data()};
}

inline Rcpp::NumericVector to_r(const Vector& x) { return {x.data(), x.data() + x.size()}; }

inline Rcpp::List to_r(const Sums& sums) {
  return Rcpp::List::create(Rcpp::Named("s") = to_r(sums.s), Rcpp::Named("log_det") = sums.log_det,
                            Rcpp::Named("penalty") = sums.penalty, Rcpp::Named("n") = sums.n);
}

inline Rcpp::List to_r(const Gradient& gradient) {
  return Rcpp::List::create(Rcpp::Named("kernel") = to_r(gradient.kernel), Rcpp::Named("sigma") = gradient.sigma,
                            Rcpp::Named("inducing") = to_r(gradient.inducing),
                            Rcpp::Named("spread") = to_r(gradient.spread));
}

// beta, and a root of its covariance.
inline Rcpp::List to_r(const Likelihood& likelihood) {
  const Matrix basis_part = likelihood.q.middleRows(likelihood.m(), likelihood.p());
  return Rcpp::List::create(Rcpp::Named("value") = likelihood.value, Rcpp::Named("quadratic") = likelihood.quadratic,
                            Rcpp::Named("beta") = to_r(Vector(-basis_part.col(0))),
                            Rcpp::Named("beta_root") = to_r(Matrix(basis_part.rightCols(likelihood.p()))));
}

}  // namespace sparsegp

#endif  // SPARSEGP_CONVERT_H_
