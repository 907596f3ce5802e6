// Prediction and draws. A covariance that does not factorise gives NULL.
#include <Rcpp/Lightest>
#include <memory>

#include "convert_model.h"
#include "model/posterior.h"

using namespace sparsegp;  // NOLINT(google-build-using-namespace): Rcpp exports must be global.

namespace {

const Posterior& as_posterior(SEXP posterior) { return *Rcpp::XPtr<Posterior>(posterior); }

// The residuals at new points, which follow `given` training rows in the factor.
struct Residuals {
  BlockFactor factor;
  Index given;
  Index count;

  // From a row for each point to the factor's layout.
  [[nodiscard]] Matrix spread_out(SEXP values) const {
    require(as_matrix(values).rows() == count, "values at the points");
    Matrix result = Matrix::Zero(as_matrix(values).cols(), given + count);
    copy_transposed(result.rightCols(count), as_matrix(values));
    return result;
  }
};

}  // namespace

// The posterior views the memory of `rows`, which the pointer keeps alive.
// [[Rcpp::export(rng = false)]]
SEXP cpp_posterior(SEXP model, SEXP sums, SEXP rows, int threads) {
  return unless_singular([&] {
    Model converted = as_model(model);
    const Rows training = as_rows(rows);
    Sums total = converted.method == Method::kExact ? Sums() : as_sums(sums, converted);
    if (converted.method >= Method::kVecchia) {
      require(training.n() > 0 && training.x.cols() == converted.kernel.input_count(), "rows");
    }
    if (converted.method == Method::kVecchia)
      require(total.s.rows() == converted.m() + converted.dense_count() + training.r.cols(), "sums");
    auto posterior =
        std::make_unique<Posterior>(std::move(converted), std::move(total), training, as_executor(threads));
    return Rcpp::XPtr<Posterior>(posterior.release(), true, R_NilValue, rows);
  });
}

// [[Rcpp::export(rng = false)]]
void cpp_release_posterior(SEXP posterior) { release<Posterior>(posterior); }

// [[Rcpp::export(rng = false)]]
SEXP cpp_posterior_likelihood(SEXP posterior) { return to_r(as_posterior(posterior).likelihood()); }

// [[Rcpp::export(rng = false)]]
SEXP cpp_predict(SEXP posterior, SEXP request, int k, int threads) {
  const Posterior& state = as_posterior(posterior);
  const Model& model = state.model();
  const std::vector<int> terms = as_terms(request, model.whole);
  std::vector<int> carried = numbers_in({0, static_cast<Index>(model.carried.size())});
  const auto is_unwanted = [&](int which) {
    return std::find(terms.begin(), terms.end(), model.carried[which].term) == terms.end();
  };
  carried.erase(std::remove_if(carried.begin(), carried.end(), is_unwanted), carried.end());
  const Request converted{
      as_target(request, uncarried(model.whole, terms, model.carried)),
      carried,
      as_matrix(field(request, "h")),
      as_inputs(field(request, field(request, "anchors") == R_NilValue ? "x" : "anchors"), state.model().kernel),
      k,
      Rcpp::as<bool>(field(request, "variance")),
      Rcpp::as<bool>(field(request, "joint")),
      Rcpp::as<bool>(field(request, "with_trend")),
      field(request, "without_omega") == R_NilValue,
      as_matrix(field(request, "normals"))};
  const Index p = state.likelihood().p();
  require(converted.h.rows() == converted.target.count() && converted.h.cols() == p, "basis");
  require(converted.anchors.rows() == converted.h.rows(), "anchors");
  require(k >= 0 && (converted.variance || (!converted.joint && converted.normals.cols() == 0)), "request");
  require(converted.with_omega || converted.target.is_sum(), "request for sums");
  require(!converted.target.is_sum() || (converted.variance && !converted.joint && model.method != Method::kVecchia),
          "request for sums");
  require(
      converted.normals.cols() == 0 || converted.normals.rows() == state.likelihood().m() + p + model.sparse_count(),
      "draws");
  return unless_singular([&] {
    const Prediction result = state.predict(converted, as_executor(threads));
    const IndexMatrix neighbors = result.neighbors.array() + 1;
    return Rcpp::List::create(
        Rcpp::Named("mean") = to_r(result.mean), Rcpp::Named("variance") = to_r(result.variance),
        Rcpp::Named("omega") = to_r(result.omega), Rcpp::Named("unconditioned") = to_r(result.unconditioned),
        Rcpp::Named("covariance") = to_r(result.covariance), Rcpp::Named("draws") = to_r(result.draws),
        Rcpp::Named("neighbors") = Rcpp::IntegerMatrix(static_cast<int>(neighbors.rows()),
                                                       static_cast<int>(neighbors.cols()), neighbors.data()));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_posterior_left_out(SEXP posterior, SEXP rows, int k, int threads) {
  const Posterior& state = as_posterior(posterior);
  const auto& conditioner = dynamic_cast<const NeighborConditioner&>(state.conditioner());
  require(k >= 0, "number of neighbours");
  const std::vector<int> which = as_positions(rows, state.given_rows());
  return unless_singular([&] {
    return to_r(conditioner.left_out(which, k, state.likelihood(), as_executor(threads)), state.likelihood());
  });
}

// `part` is a carried term's position among those, or 0 for the other terms.
// [[Rcpp::export(rng = false)]]
SEXP cpp_residuals(SEXP posterior, int part, SEXP x, SEXP noise, SEXP plan, int threads) {
  const Posterior& state = as_posterior(posterior);
  const ConstMatrixMap points = as_inputs(x, state.model().kernel);
  require(points.rows() > 0 && as_vector(noise).size() == points.rows(), "points");
  return unless_singular([&] {
    const Executor executor = as_executor(threads);
    BlockFactor factor =
        part == 0 ? state.residual_factor(points, as_vector(noise), as_plan(plan), executor)
                  : state.carried_residual_factor(part - 1, points, as_vector(noise), as_plan(plan), executor);
    return Rcpp::XPtr<Residuals>(new Residuals{std::move(factor), part == 0 ? state.given_rows() : 0, points.rows()});
  });
}

// [[Rcpp::export(rng = false)]]
void cpp_release_residuals(SEXP residuals) { release<Residuals>(residuals); }

// Draws from standard normals. Both have a row for each point.
// [[Rcpp::export(rng = false)]]
SEXP cpp_color(SEXP residuals, SEXP normals, int threads) {
  const Residuals& state = *Rcpp::XPtr<Residuals>(residuals);
  Matrix draws = state.spread_out(normals);
  state.factor.color(draws, as_executor(threads));
  return to_r(transposed(draws.rightCols(state.count)));
}

// The variance of the residuals' weighted sum, for each column of weights.
// [[Rcpp::export(rng = false)]]
SEXP cpp_residual_variance(SEXP residuals, SEXP weights) {
  const Residuals& state = *Rcpp::XPtr<Residuals>(residuals);
  Matrix pulled = state.spread_out(weights);
  state.factor.pull_back(pulled);
  return to_r(row_norms(pulled.rightCols(state.count)));
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_kernel_times(SEXP model, SEXP x, SEXP v, SEXP target, int threads) {
  const Kernel kernel = as_kernel(model);
  const ConstMatrixMap inputs = as_inputs(x, kernel);
  require(as_matrix(v).rows() == inputs.rows(), "right-hand side");
  if (target == R_NilValue) return to_r(multiply_by_kernel(kernel, inputs, as_matrix(v), as_executor(threads)));
  return to_r(covariance_times(as_target(target, kernel.with_terms(as_terms(target, kernel))), kernel.features(inputs),
                               as_matrix(v), as_executor(threads)));
}
