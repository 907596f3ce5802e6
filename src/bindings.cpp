// Convert, call, convert back. A covariance that does not factorise gives NULL, and the caller decides what that means.
#include <Rcpp/Lightest>
#include <memory>
#include <numeric>

#include "convert_model.h"
#include "model/diagonal.h"
#include "model/exact.h"
#include "model/vecchia.h"
#include "numeric/random.h"

using namespace sparsegp;  // NOLINT(google-build-using-namespace): Rcpp exports must be global.

namespace {

// Rows with the state of their last first pass.
class Engine {
 public:
  Engine(std::unique_ptr<Whitening> whitening, Method method) : whitening_(std::move(whitening)), method_(method) {}

  Whitening& whitening_for(const Model& model) {
    require(model.method == method_ && whitening_->rows().x.cols() == model.kernel.input_count(), "model for rows");
    last_model_ = R_NilValue;
    return *whitening_;
  }

  Sums sums(SEXP model, const Executor& executor) {
    const Model converted = as_model(model);
    Sums result = whitening_for(converted).sums(converted, executor);
    last_model_ = model;
    return result;
  }

  // For the later passes.
  Whitening& after_sums(SEXP model, const Executor& executor) {
    if (R_compute_identical(last_model_, model, 0) == TRUE) return *whitening_;
    if (whitening_->is_stateless()) return whitening_for(as_model(model));
    sums(model, executor);
    return *whitening_;
  }

  // Leaving rows out of blocks makes its own first pass.
  Whitening& for_left_out(SEXP model, const Executor& executor) {
    return method_ == Method::kVecchia ? whitening_for(as_model(model)) : after_sums(model, executor);
  }

 private:
  std::unique_ptr<Whitening> whitening_;
  Method method_;
  Rcpp::RObject last_model_;
};

Engine& as_engine(SEXP engine) { return *Rcpp::XPtr<Engine>(engine); }

const Likelihood& as_likelihood(SEXP pointer, bool reml) {
  Likelihood& likelihood = *Rcpp::XPtr<Likelihood>(pointer);
  likelihood.reml = reml;
  return likelihood;
}

const Likelihood& likelihood_for(const Model& model, SEXP pointer, bool reml) {
  const Likelihood& likelihood = as_likelihood(pointer, reml);
  require(likelihood.m() == model.m() + model.dense_count() && likelihood.sparse_count() == model.sparse_count(),
          "sums");
  return likelihood;
}

const Likelihood& likelihood_for(const Whitening& whitening, const Model& model, SEXP pointer, bool reml) {
  const Likelihood& likelihood = likelihood_for(model, pointer, reml);
  require(likelihood.p() + 1 == whitening.rows().r.cols(), "sums");
  return likelihood;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
std::string cpp_instruction_set() { return ops().name; }

// [[Rcpp::export(rng = false)]]
std::vector<std::string> cpp_instruction_sets() {
  std::vector<std::string> names;
  for (const BlockOps* supported : supported_ops()) names.emplace_back(supported->name);
  return names;
}

// [[Rcpp::export(rng = false)]]
void cpp_use_instruction_set(const std::string& name) {
  for (const BlockOps* supported : supported_ops()) {
    if (name == supported->name) use_ops(*supported);
  }
  require(name == ops().name, "instruction set");
}

// [[Rcpp::export(rng = false)]]
Rcpp::IntegerVector cpp_sample(int n, int size, int seed) {
  require(size >= 0 && size <= n, "sample size");
  std::vector<int> items(n);
  std::iota(items.begin(), items.end(), 1);
  Random(seed).shuffle(items, size);
  return {items.begin(), items.begin() + size};
}

// The engine views the memory of `rows`, which the pointer keeps alive.
// [[Rcpp::export(rng = false)]]
SEXP cpp_engine(SEXP rows, SEXP blocks, SEXP model, double cache) {
  const Rows converted = as_rows(rows);
  const Method method = as_method(model);
  std::unique_ptr<Whitening> whitening;
  if (method == Method::kExact) {
    whitening = std::make_unique<DenseWhitening>(converted);
  } else if (method == Method::kVecchia) {
    whitening = std::make_unique<BlockWhitening>(converted, as_blocks(blocks, converted.n()), cache);
  } else {
    require(converted.contrasts.count == 0, "pooling");
    whitening = std::make_unique<DiagonalWhitening>(converted, cache);
  }
  return Rcpp::XPtr<Engine>(new Engine(std::move(whitening), method), true, R_NilValue, rows);
}

// R's collector cannot see how much memory an engine holds, so callers give it back themselves.
// [[Rcpp::export(rng = false)]]
void cpp_release_engine(SEXP engine) { release<Engine>(engine); }

// [[Rcpp::export(rng = false)]]
SEXP cpp_sums(SEXP engine, SEXP model, int threads) {
  return unless_singular([&] { return to_r(as_engine(engine).sums(model, as_executor(threads))); });
}

// The sums factorised, as a pointer for the functions that follow. `earlier` is another such pointer, or NULL.
// [[Rcpp::export(rng = false)]]
SEXP cpp_factor_sums(SEXP model, SEXP sums, SEXP earlier, double most_bytes, int threads) {
  return unless_singular([&] {
    const Likelihood* alike = earlier == R_NilValue ? nullptr : Rcpp::XPtr<Likelihood>(earlier).get();
    const auto factored = [&](Sums total, Index m, const std::vector<CarriedTerm>& carried) {
      return Rcpp::XPtr<Likelihood>(
          new Likelihood(std::move(total), m, carried, alike, most_bytes, as_executor(threads)));
    };
    const Index m = as_matrix(field(model, "inducing")).rows();
    if (field(model, "forms") == R_NilValue) return factored(as_dense_sums(sums, m), m, {});
    const Model converted = as_model(model);
    return factored(as_sums(sums, converted), m, converted.carried);
  });
}

// [[Rcpp::export(rng = false)]]
void cpp_release_factored(SEXP factored) { release<Likelihood>(factored); }

// [[Rcpp::export(rng = false)]]
SEXP cpp_likelihood(SEXP factored, bool reml) { return to_r(as_likelihood(factored, reml)); }

// The share of the gradient that an engine's rows hold, given the sums over all rows.
// [[Rcpp::export(rng = false)]]
SEXP cpp_row_gradient(SEXP engine, SEXP model, SEXP factored, bool reml, bool by_row, int threads) {
  return unless_singular([&] {
    const Executor executor = as_executor(threads);
    const Model converted = as_model(model);
    Whitening& whitening = as_engine(engine).after_sums(model, executor);
    const Likelihood& likelihood = likelihood_for(whitening, converted, factored, reml);
    RowAdjoints adjoints;
    Rcpp::List result = to_r(whitening.gradient(converted, likelihood, by_row ? &adjoints : nullptr, executor));
    if (by_row) result["rows"] = to_r(adjoints, likelihood);
    return result;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_complete_gradient(SEXP model, SEXP sums, SEXP factored, SEXP from_rows, bool reml, int threads) {
  return unless_singular([&] {
    const Executor executor = as_executor(threads);
    const Model converted = as_model(model);
    Gradient gradient = as_gradient(from_rows, converted);
    if (converted.method <= Method::kFic) {
      gradient = complete_gradient(converted, as_dense_sums(sums, converted.m()),
                                   likelihood_for(converted, factored, reml), gradient, executor);
    }
    const Matrix moves =
        gradient.inducing.size() > 0 ? converted.kernel.input_adjoint(converted.inducing, gradient.inducing) : Matrix();
    return Rcpp::List::create(Rcpp::Named("kernel") = to_r(gradient.kernel), Rcpp::Named("sigma") = gradient.sigma,
                              Rcpp::Named("inducing") = to_r(moves));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_left_out(SEXP engine, SEXP model, SEXP factored, int threads) {
  return unless_singular([&] {
    const Executor executor = as_executor(threads);
    const Model converted = as_model(model);
    Whitening& whitening = as_engine(engine).for_left_out(model, executor);
    const Likelihood& likelihood = likelihood_for(whitening, converted, factored, false);
    return to_r(whitening.left_out(converted, likelihood, executor), likelihood);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_left_out_as_fitted(SEXP engine, SEXP model, SEXP factored, SEXP which, int threads) {
  return unless_singular([&] {
    const Model converted = as_model(model);
    auto& whitening = dynamic_cast<BlockWhitening&>(as_engine(engine).whitening_for(converted));
    const Likelihood& likelihood = likelihood_for(whitening, converted, factored, false);
    const std::vector<int> rows = as_positions(which, whitening.rows().n());
    return to_r(whitening.left_out_as_fitted(converted, likelihood, rows, as_executor(threads)), likelihood);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_approximate_solve(SEXP engine, SEXP model, SEXP factored, SEXP x, int threads) {
  return unless_singular([&] {
    const Executor executor = as_executor(threads);
    const Model converted = as_model(model);
    auto& whitening = dynamic_cast<BlockWhitening&>(as_engine(engine).after_sums(model, executor));
    require(as_matrix(x).rows() == whitening.rows().n() && converted.carried.empty(), "right-hand side");
    const Likelihood& likelihood = likelihood_for(whitening, converted, factored, false);
    return to_r(whitening.solve(converted, likelihood, as_matrix(x), executor));
  });
}

// The exact covariance's inverse, that times [H y], and the sums.
// [[Rcpp::export(rng = false)]]
SEXP cpp_dense_precision(SEXP model, SEXP rows, int threads) {
  return unless_singular([&] {
    const Executor executor = as_executor(threads);
    const Model converted = as_model(model);
    DenseWhitening whitening(as_rows(rows));
    require(whitening.rows().x.cols() == converted.kernel.input_count(), "model for rows");
    const Sums sums = whitening.sums(converted, executor);
    return Rcpp::List::create(Rcpp::Named("precision") = to_r(whitening.factor().inverse(executor)),
                              Rcpp::Named("solved") = to_r(whitening.solved()), Rcpp::Named("sums") = to_r(sums));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_unexplained(SEXP model, SEXP x, int threads) {
  return unless_singular([&] {
    const Model converted = as_model(model);
    return to_r(unexplained_variance(converted, as_inputs(x, converted.kernel), as_executor(threads)));
  });
}

// For the model's first carried term.
// [[Rcpp::export(rng = false)]]
SEXP cpp_interpolation_error(SEXP model, SEXP x, int threads) {
  return unless_singular([&] {
    const Kernel kernel = as_kernel(model);
    return to_r(interpolation_error(as_carried(model, kernel).at(0), as_inputs(x, kernel), as_executor(threads)));
  });
}
