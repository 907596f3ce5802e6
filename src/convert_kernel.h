// A kernel from its layout and parameter values in R.
#ifndef SPARSEGP_CONVERT_KERNEL_H_
#define SPARSEGP_CONVERT_KERNEL_H_

#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "convert.h"
#include "kernel/kernel.h"

namespace sparsegp {

// Calls visit(name, element) on a list whose elements all have names, or on NULL.
template <typename Visit>
void for_each_field(SEXP list, const Visit& visit) {
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  require(Rf_xlength(list) == 0 || (TYPEOF(list) == VECSXP && names != R_NilValue), "list");
  for (R_xlen_t i = 0; i < Rf_xlength(list); ++i) visit(CHAR(STRING_ELT(names, i)), VECTOR_ELT(list, i));
}

// A kernel_custom() leaf, through custom_block() in R/kernel-custom.R. `leaf` outlives the call into the core.
inline CustomFunction as_custom_function(SEXP leaf) {
  return [leaf, r_thread = std::this_thread::get_id()](const ConstMatrixRef& a, const ConstMatrixRef& b,
                                                       const Vector& values) -> Matrix {
    require(std::this_thread::get_id() == r_thread, "threads for a kernel that calls R");
    if (a.rows() == 0 || b.rows() == 0) return Matrix(a.rows(), b.rows());
    const Rcpp::Function block = Rcpp::Environment::namespace_env("sparsegp")["custom_block"];
    const Rcpp::RObject result = block(leaf, to_r(Matrix(a)), to_r(Matrix(b)), to_r(values));
    require(as_matrix(result).rows() == a.rows() && as_matrix(result).cols() == b.rows(), "custom kernel");
    return as_matrix(result);
  };
}

class KernelReader {
 public:
  explicit KernelReader(SEXP model)
      : layout_(field(model, "layout")),
        theta_(as_vector(field(model, "theta"))),
        center_(as_vector(field(layout_, "center"))),
        categorical_(Rcpp::as<std::vector<bool>>(field(layout_, "categorical"))) {
    require(static_cast<Index>(categorical_.size()) == center_.size(), "kernel");
  }

  Kernel read() {
    for (SEXP leaf : Rcpp::List(field(layout_, "leaves"))) read_leaf(leaf);
    std::vector<Term> terms;
    for (SEXP term : Rcpp::List(field(layout_, "terms"))) {
      SEXP factors = Rf_getAttrib(term, Rf_install("factors"));
      terms.push_back(read_tree(factors == R_NilValue ? term : factors, true));
    }
    return {std::move(leaves_), std::move(terms), center_.size(), theta_.size()};
  }

 private:
  [[nodiscard]] LeafSpec spec_on(std::string type, const std::vector<int>& inputs) const {
    LeafSpec spec;
    spec.type = std::move(type);
    spec.inputs = inputs;
    spec.center.resize(spec.input_count());
    for (Index c = 0; c < spec.input_count(); ++c) {
      spec.center(c) = center_(inputs[c]);
      require(categorical_[inputs[c]] || spec.categorical == 0, "order of inputs");
      spec.categorical += static_cast<Index>(categorical_[inputs[c]]);
    }
    return spec;
  }

  Term add(const LeafSpec& spec) {
    leaves_.push_back(make_leaf(spec));
    return {static_cast<int>(leaves_.size()) - 1, true, {}};
  }

  // In the core, `by` is one more leaf in a product.
  void read_leaf(SEXP leaf) {
    LeafSpec spec =
        spec_on(Rcpp::as<std::string>(field(leaf, "type")), as_positions(field(leaf, "inputs"), center_.size()));
    for_each_field(field(leaf, "parameters"), [&](const char* name, SEXP positions) {
      for (const int at : as_positions(positions, theta_.size())) spec.parameters[name].push_back({at, theta_(at)});
    });
    for_each_field(field(leaf, "settings"), [&](const char* name, SEXP values) {
      if (TYPEOF(values) != VECSXP) spec.settings[name].emplace_back(as_matrix(values));
      for (R_xlen_t i = 0; TYPEOF(values) == VECSXP && i < Rf_xlength(values); ++i) {
        spec.settings[name].emplace_back(as_matrix(VECTOR_ELT(values, i)));
      }
    });
    if (SEXP nu = field(leaf, "nu"); nu != R_NilValue)
      spec.settings["nu"] = {Matrix::Constant(1, 1, Rcpp::as<double>(nu))};
    if (field(leaf, "fun") != R_NilValue) spec.function = as_custom_function(leaf);

    const std::vector<int> by_columns = as_positions(field(leaf, "by"), center_.size());
    // A group's correlated coefficients hold its parameters, and read all its `by` columns together.
    if (spec.settings.count("transform") > 0) {
      LeafSpec coefficients = spec_on("coefficients", by_columns);
      std::swap(coefficients.parameters, spec.parameters);
      std::swap(coefficients.settings, spec.settings);
      products_.push_back({-1, true, {add(spec), add(coefficients)}});
      return;
    }
    Term product{-1, true, {add(spec)}};
    for (const int column : by_columns) {
      LeafSpec by = spec_on(categorical_[column] ? "group" : "linear", {column});
      by.center.setZero();
      product.parts.push_back(add(by));
    }
    products_.push_back(std::move(product));
  }

  // A vector of leaves, or a list whose elements are by turns sums and products.
  [[nodiscard]] Term read_tree(SEXP tree, bool is_product) const {
    Term term{-1, is_product, {}};
    if (TYPEOF(tree) == VECSXP) {
      for (SEXP part : Rcpp::List(tree)) term.parts.push_back(read_tree(part, !is_product));
    } else {
      for (const int leaf : as_positions(tree, static_cast<Index>(products_.size())))
        term.parts.push_back(products_[leaf]);
    }
    return term;
  }

  SEXP layout_;
  ConstVectorMap theta_;
  ConstVectorMap center_;
  std::vector<bool> categorical_;
  std::vector<LeafPointer> leaves_;
  std::vector<Term> products_;  // For each of the layout's leaves.
};

inline Kernel as_kernel(SEXP model) { return KernelReader(model).read(); }

inline ConstMatrixMap as_inputs(SEXP x, const Kernel& kernel) {
  if (x == R_NilValue) return {nullptr, 0, kernel.input_count()};
  const ConstMatrixMap inputs = as_matrix(x);
  require(inputs.cols() == kernel.input_count(), "number of inputs");
  return inputs;
}

}  // namespace sparsegp

#endif  // SPARSEGP_CONVERT_KERNEL_H_
