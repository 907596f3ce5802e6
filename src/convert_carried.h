// The carried terms of a model, from the forms of R/engine-forms.R.
#ifndef SPARSEGP_CONVERT_CARRIED_H_
#define SPARSEGP_CONVERT_CARRIED_H_

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "convert_kernel.h"
#include "model/model.h"

namespace sparsegp {

inline std::optional<int> as_column(SEXP column, const Kernel& kernel) {
  const std::vector<int> given = as_positions(column, kernel.input_count());
  return given.empty() ? std::nullopt : std::optional<int>(given[0]);
}

inline FormPointer as_form(SEXP form, const ConstMatrixMap& points) {
  const auto type = Rcpp::as<std::string>(field(form, "type"));
  const std::vector<int> inputs = as_positions(field(form, "inputs"), points.cols());
  if (type == "points") return points_form(inputs, points);
  if (type == "knots") {
    const Vector knots = as_vector(field(form, "knots"));
    const auto period = Rcpp::as<double>(field(form, "period"));
    require(inputs.size() == 1 && points.rows() >= 4 && knots.size() == points.rows() + (period > 0 ? 7 : 4), "knots");
    return knots_form(inputs[0], knots, period);
  }
  const ConstMatrixMap transform = as_matrix(field(form, "transform"));
  require(transform.rows() == static_cast<Index>(inputs.size()) + 1 && transform.cols() == points.rows(), "loads");
  return linear_form(inputs, transform);
}

inline std::optional<Areas> as_areas(SEXP areas, const Kernel& kernel, const ConstVectorMap& theta, Index count) {
  if (areas == R_NilValue) return std::nullopt;
  const auto parameter = [&](const char* name) {
    const int at = as_positions(field(areas, name), theta.size()).at(0);
    return Parameter{at, theta(at)};
  };
  Areas result{Rcpp::as<int>(field(areas, "count")),
               as_column(field(areas, "by"), kernel),
               as_positions(field(areas, "from"), count),
               as_positions(field(areas, "to"), count),
               parameter("sd"),
               parameter("rho")};
  require(result.from.size() == result.to.size(), "edges");
  return result;
}

inline std::vector<CarriedTerm> as_carried(SEXP model, const Kernel& whole) {
  std::vector<CarriedTerm> carried;
  SEXP forms = field(model, "forms");
  if (forms == R_NilValue) return carried;
  for (SEXP form : Rcpp::List(forms)) {
    const int term = as_positions(field(form, "term"), static_cast<Index>(whole.terms().size())).at(0);
    const ConstMatrixMap points = as_inputs(field(form, "points"), whole);
    const Index levels = Rcpp::as<int>(field(form, "levels"));
    const bool is_sparse = Rcpp::as<bool>(field(form, "sparse"));
    const double jitter = Rcpp::as<double>(field(model, "jitter")) * Rcpp::as<double>(field(form, "jitter"));
    const bool follows = !carried.empty() && carried.back().is_sparse == is_sparse;
    require(points.rows() > 0 && levels > 0 && (carried.empty() || follows || is_sparse), "carried terms");
    carried.push_back({{whole.with_terms({term}), whole.features(points), jitter},
                       term,
                       as_form(form, points),
                       points,
                       as_column(field(form, "factor"), whole),
                       as_column(field(form, "multiplier"), whole),
                       levels,
                       as_areas(field(form, "areas"), whole, as_vector(field(model, "theta")), levels),
                       is_sparse,
                       follows ? carried.back().first + carried.back().size() : 0});
    require(!carried.back().areas || (is_sparse && points.rows() == 1), "areas");
  }
  return carried;
}

// The kernel of those of the terms that are not carried.
inline Kernel uncarried(const Kernel& whole, std::vector<int> terms, const std::vector<CarriedTerm>& carried) {
  for (const CarriedTerm& one : carried) terms.erase(std::remove(terms.begin(), terms.end(), one.term), terms.end());
  return whole.with_terms(terms);
}

}  // namespace sparsegp

#endif  // SPARSEGP_CONVERT_CARRIED_H_
