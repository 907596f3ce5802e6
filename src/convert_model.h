// Models, rows and sums, to and from R.
#ifndef SPARSEGP_CONVERT_MODEL_H_
#define SPARSEGP_CONVERT_MODEL_H_

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "convert_carried.h"
#include "model/target.h"
#include "model/whitening.h"
#include "neighbors/blocks.h"

namespace sparsegp {

inline Method as_method(SEXP model) {
  const std::map<std::string, Method> methods = {
      {"sr", Method::kSr},           {"pp", Method::kPp},       {"vfe", Method::kVfe},  {"fic", Method::kFic},
      {"vecchia", Method::kVecchia}, {"exact", Method::kExact}, {"sd", Method::kExact}, {"additive", Method::kPp}};
  const auto found = methods.find(Rcpp::as<std::string>(field(model, "method")));
  require(found != methods.end(), "method");
  return found->second;
}

inline std::vector<int> as_factors(SEXP model, const Kernel& kernel) {
  SEXP factors = field(model, "factors");
  return factors == R_NilValue ? std::vector<int>() : as_positions(factors, kernel.input_count());
}

template <typename Compute>
SEXP unless_singular(const Compute& compute) {
  try {
    return compute();
  } catch (const NotPositiveDefinite&) {
    return R_NilValue;
  }
}

// Frees what a pointer holds, and lets go of the R memory that it views.
template <typename Held>
void release(SEXP pointer) {
  Rcpp::XPtr<Held>(pointer).release();
  R_SetExternalPtrProtected(pointer, R_NilValue);
}

inline std::vector<int> all_terms(const Kernel& kernel) {
  return numbers_in({0, static_cast<Index>(kernel.terms().size())});
}

inline Model as_model(SEXP model) {
  const Kernel whole = as_kernel(model);
  Matrix inducing = whole.features(as_inputs(field(model, "inducing"), whole));
  const Method method = as_method(model);
  std::vector<CarriedTerm> carried = as_carried(model, whole);
  Kernel rest = uncarried(whole, all_terms(whole), carried);
  require(method != Method::kExact || carried.empty(), "carried terms");
  require(method == Method::kVecchia || (method == Method::kExact || rest.terms().empty()) == (inducing.rows() == 0),
          "inducing points");
  return {{std::move(rest), std::move(inducing), Rcpp::as<double>(field(model, "jitter"))},
          whole,
          std::move(carried),
          method,
          Rcpp::as<double>(field(model, "sigma")),
          Rcpp::as<double>(field(model, "nugget")),
          Rcpp::as<bool>(field(model, "moves_inducing")),
          as_factors(model, whole)};
}

inline Rows as_rows(SEXP rows) {
  if (rows == R_NilValue) return {{nullptr, 0, 0}, {nullptr, 0, 0}, {nullptr, 0}, {}};
  Rows result{as_matrix(field(rows, "x")), as_matrix(field(rows, "r")), as_vector(field(rows, "weights"))};
  require(result.r.rows() == result.n() && result.r.cols() > 0, "basis and response");
  require(result.weights.size() == 0 || result.weights.size() == result.n(), "weights");
  SEXP contrasts = field(rows, "contrasts");
  if (contrasts == R_NilValue) return result;
  result.contrasts = {as_matrix(field(contrasts, "scatter")), Rcpp::as<double>(field(contrasts, "count")),
                      Rcpp::as<double>(field(contrasts, "log_det"))};
  require(result.contrasts.scatter.rows() == result.r.cols() && result.contrasts.scatter.cols() == result.r.cols(),
          "contrasts");
  return result;
}

// Among n rows, each of which is one block's own at most.
inline Blocks as_blocks(SEXP blocks, Index n) {
  const auto numbers = [&](const char* name) { return Rcpp::as<std::vector<int>>(field(blocks, name)); };
  Blocks result{as_positions(field(blocks, "members"), n), {0}, numbers("own"), numbers("turns")};
  const std::vector<int> sizes = numbers("sizes");
  require(sizes.size() == result.own.size() && sizes.size() == result.turns.size(), "blocks");
  std::vector<bool> owned(n);
  for (Index block = 0; block < result.count(); ++block) {
    const Index left = static_cast<Index>(result.members.size()) - result.starts.back();
    require(result.own[block] > 0 && result.own[block] <= sizes[block] && sizes[block] <= left, "blocks");
    result.starts.push_back(result.starts.back() + sizes[block]);
    for (Index i = 0; i < result.own[block]; ++i) {
      require(!owned[result.own_of(block)[i]], "blocks");
      owned[result.own_of(block)[i]] = true;
    }
  }
  return result;
}

inline Rcpp::IntegerVector to_positions(const std::vector<int>& indices) {
  Rcpp::IntegerVector positions(indices.begin(), indices.end());
  for (int& position : positions) ++position;
  return positions;
}

inline Rcpp::List to_r(const Blocks& blocks) {
  std::vector<int> sizes(blocks.count());
  for (Index block = 0; block < blocks.count(); ++block) sizes[block] = static_cast<int>(blocks.size_of(block));
  return Rcpp::List::create(Rcpp::Named("members") = to_positions(blocks.members), Rcpp::Named("sizes") = sizes,
                            Rcpp::Named("own") = blocks.own, Rcpp::Named("turns") = blocks.turns);
}

inline BlockPlan as_plan(SEXP plan) {
  const auto number = [&](const char* name) { return static_cast<Index>(Rcpp::as<double>(field(plan, name))); };
  const BlockPlan result{number("rows"),
                         number("neighbors"),
                         0,
                         {number("skip"), number("size")},
                         static_cast<std::uint64_t>(number("seed")),
                         number("surrounds") != 0};
  require(result.rows > 0 && result.neighbors >= 0, "plan of blocks");
  return result;
}

// Without the sparse columns.
inline Sums as_dense_sums(SEXP sums, Index m) {
  Sums result{as_matrix(field(sums, "s")), Rcpp::as<double>(field(sums, "log_det")),
              Rcpp::as<double>(field(sums, "penalty")), Rcpp::as<double>(field(sums, "n"))};
  require(result.s.rows() == result.s.cols() && result.s.rows() > m, "sums");
  return result;
}

inline Sums as_sums(SEXP sums, const Model& model) {
  Sums result = as_dense_sums(sums, model.m() + model.dense_count());
  result.cross = as_matrix(field(sums, "cross"));
  require(result.cross.cols() == model.sparse_count(), "sums");
  if (result.cross.cols() == 0) return result;
  SEXP sparse = field(sums, "sparse");
  result.sparse = {as_positions(field(sparse, "row"), result.cross.cols()),
                   as_positions(field(sparse, "column"), result.cross.cols()),
                   Rcpp::as<std::vector<double>>(field(sparse, "value"))};
  require(result.cross.rows() == result.s.rows() && result.sparse.rows.size() == result.sparse.values.size() &&
              result.sparse.columns.size() == result.sparse.values.size(),
          "sums");
  return result;
}

inline Gradient as_gradient(SEXP gradient, const Model& model) {
  Gradient result{as_vector(field(gradient, "kernel")), Rcpp::as<double>(field(gradient, "sigma")),
                  as_matrix(field(gradient, "inducing")), as_matrix(field(gradient, "spread"))};
  const Gradient zero = Gradient::zero(model, result.spread.size() > 0);
  if (result.inducing.size() == 0) result.inducing.resize(0, zero.inducing.cols());
  const auto same_shape = [](const Matrix& a, const Matrix& b) { return a.rows() == b.rows() && a.cols() == b.cols(); };
  require(result.kernel.size() == zero.kernel.size() && same_shape(result.inducing, zero.inducing) &&
              same_shape(result.spread, zero.spread),
          "gradient");
  return result;
}

inline std::vector<int> as_terms(SEXP target, const Kernel& whole) {
  SEXP terms = field(target, "terms");
  return terms == R_NilValue ? all_terms(whole) : as_positions(terms, static_cast<Index>(whole.terms().size()));
}

// `kernel` has the terms that are wanted.
inline Target as_target(SEXP target, const Kernel& kernel) {
  Target result{kernel, as_inputs(field(target, "x"), kernel), as_inputs(field(target, "direction"), kernel),
                as_vector(field(target, "sum_weights"))};
  if (result.weights.size() > 0) {
    result.starts = as_positions(field(target, "sum_starts"), result.x.rows() + 1);
    require(result.weights.size() == result.x.rows() && result.direction.size() == 0 && result.is_sum() &&
                std::is_sorted(result.starts.begin(), result.starts.end()),
            "runs of points");
  }
  require(result.direction.size() == 0 || result.direction.rows() == result.x.rows(), "direction");
  return result;
}

inline Rcpp::List to_r(const Sums& sums) {
  Rcpp::List result = Rcpp::List::create(Rcpp::Named("s") = to_r(sums.s), Rcpp::Named("log_det") = sums.log_det,
                                         Rcpp::Named("penalty") = sums.penalty, Rcpp::Named("n") = sums.n);
  if (sums.cross.cols() == 0) return result;
  result["cross"] = to_r(sums.cross);
  result["sparse"] = Rcpp::List::create(Rcpp::Named("row") = to_positions(sums.sparse.rows),
                                        Rcpp::Named("column") = to_positions(sums.sparse.columns),
                                        Rcpp::Named("value") = sums.sparse.values);
  return result;
}

inline Rcpp::List to_r(const Gradient& gradient) {
  return Rcpp::List::create(Rcpp::Named("kernel") = to_r(gradient.kernel), Rcpp::Named("sigma") = gradient.sigma,
                            Rcpp::Named("inducing") = to_r(gradient.inducing),
                            Rcpp::Named("spread") = to_r(gradient.spread));
}

// beta, and a root of its covariance.
inline Rcpp::List to_r(const Likelihood& likelihood) {
  const Matrix basis_part = likelihood.q.middleRows(likelihood.m(), likelihood.p());
  return Rcpp::List::create(Rcpp::Named("value") = likelihood.value(), Rcpp::Named("quadratic") = likelihood.quadratic,
                            Rcpp::Named("beta") = to_r(Vector(-basis_part.col(0))),
                            Rcpp::Named("beta_root") = to_r(Matrix(basis_part.rightCols(likelihood.p()))));
}

inline Rcpp::List to_r(const LeftOut& left_out, const Likelihood& likelihood) {
  Rcpp::List result = to_r(likelihood);
  result["variance"] = to_r(left_out.variance);
  result["spread"] = to_r(left_out.spread);
  result["projection"] = to_r(left_out.projection);
  return result;
}

inline Rcpp::List to_r(const RowAdjoints& adjoints, const Likelihood& likelihood) {
  Rcpp::List result = to_r(likelihood);
  result["noise"] = to_r(adjoints.noise);
  result["solved"] = to_r(adjoints.solved);
  return result;
}

}  // namespace sparsegp

#endif  // SPARSEGP_CONVERT_MODEL_H_
