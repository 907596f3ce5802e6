// Cells and blocks.
#include <Rcpp/Lightest>

#include "convert_model.h"
#include "neighbors/cells.h"
#include "neighbors/grid.h"

using namespace sparsegp;  // NOLINT(google-build-using-namespace): Rcpp exports must be global.

namespace {

CellRows as_cell_rows(SEXP values, SEXP weights, SEXP cell, Index count) {
  const Index n = Rf_xlength(cell);
  require(TYPEOF(cell) == INTSXP && n > 0, "cells");
  CellRows rows{as_matrix(values), as_vector(weights), INTEGER(cell)};
  const Eigen::Map<const Eigen::VectorXi> numbers(rows.cells, n);
  require(rows.values.rows() == n && (rows.weights.size() == 0 || rows.weights.size() == n), "rows of cells");
  require(numbers.minCoeff() >= 1 && numbers.maxCoeff() <= count, "position");
  return rows;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP cpp_arrange_blocks(SEXP model, SEXP x, SEXP noise, SEXP plan, int threads) {
  const Kernel kernel = as_kernel(model);
  const ConstMatrixMap inputs = as_inputs(x, kernel);
  require(inputs.rows() > 0 && (noise == R_NilValue || as_vector(noise).size() == inputs.rows()), "rows");
  return to_r(arrange_blocks(Embedding(kernel, as_factors(model, kernel), inputs), inputs, as_vector(noise),
                             as_plan(plan), as_executor(threads)));
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_equal_rows(SEXP x) { return to_positions(equal_rows(as_matrix(x))); }

// [[Rcpp::export(rng = false)]]
SEXP cpp_near_cells(SEXP model, SEXP rows, SEXP codes, int threads) {
  const Kernel kernel = as_kernel(model);
  const Rows given = as_rows(rows);
  require(given.n() > 0 && given.x.cols() == kernel.input_count(), "rows");
  const NearRows near{given.x,
                      {given.r.rightCols(1).data(), given.n()},
                      given.weights,
                      Rcpp::as<double>(field(model, "sigma")),
                      as_positions(codes, kernel.input_count())};
  const Cells cells = near_cells(kernel, near, as_executor(threads));
  return Rcpp::List::create(Rcpp::Named("cell") = to_positions(cells.of_row), Rcpp::Named("blur") = cells.blur);
}

// The `weights` of the cells, and the weighted `means` of the values.
// [[Rcpp::export(rng = false)]]
SEXP cpp_cell_means(SEXP values, SEXP weights, SEXP cell, int count, int threads) {
  const CellRows rows = as_cell_rows(values, weights, cell, count);
  Rcpp::NumericVector totals = Rcpp::no_init(count);
  Rcpp::NumericMatrix means = Rcpp::no_init(count, static_cast<int>(rows.values.cols()));
  cell_means(rows, Eigen::Map<Vector>(totals.begin(), count), Eigen::Map<Matrix>(means.begin(), count, means.ncol()),
             as_executor(threads));
  return Rcpp::List::create(Rcpp::Named("weights") = totals, Rcpp::Named("means") = means);
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_cell_deviations(SEXP values, SEXP weights, SEXP cell, SEXP means, SEXP precision, int threads) {
  const CellRows rows = as_cell_rows(values, weights, cell, as_matrix(means).rows());
  require(as_matrix(means).cols() == rows.values.cols() && as_vector(precision).size() == as_matrix(means).rows(),
          "means of cells");
  const Deviations sums = cell_deviations(rows, as_matrix(means), as_vector(precision), as_executor(threads));
  return Rcpp::List::create(Rcpp::Named("scatter") = to_r(sums.scatter), Rcpp::Named("count") = sums.count,
                            Rcpp::Named("log_weights") = sums.log_weights);
}

// `corners` has the least value of each input above the greatest. The plan comes with the `loss` that suits so many
// rows.
// [[Rcpp::export(rng = false)]]
SEXP cpp_plan_grid(SEXP model, double noise, SEXP x, SEXP codes, SEXP corners, double rows) {
  const Kernel kernel = as_kernel(model);
  const ConstMatrixMap box = as_matrix(corners);
  require(box.rows() == 2 && box.cols() == kernel.input_count(), "corners");
  const GridPlan plan =
      plan_grid(kernel, noise, as_inputs(x, kernel), as_positions(codes, kernel.input_count()), box.row(0), box.row(1));
  return Rcpp::List::create(Rcpp::Named("lower") = to_r(plan.lower), Rcpp::Named("width") = to_r(plan.width),
                            Rcpp::Named("reach") = to_r(plan.reach), Rcpp::Named("power") = plan.power,
                            Rcpp::Named("cuts") = to_positions(plan.cuts),
                            Rcpp::Named("loss") = loss_limit(plan.power, rows));
}

// `grid` is a plan with its `sample` and what each row of that `stands_for`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_grid_cells(SEXP grid, double loss, SEXP x) {
  const Index inputs = as_matrix(x).cols();
  const GridPlan plan{as_vector(field(grid, "lower")), as_vector(field(grid, "width")), as_vector(field(grid, "reach")),
                      Rcpp::as<double>(field(grid, "power")), as_positions(field(grid, "cuts"), inputs)};
  const ConstMatrixMap sample = as_matrix(field(grid, "sample"));
  require(plan.lower.size() == inputs && plan.width.size() == inputs && plan.reach.size() == inputs &&
              sample.cols() == inputs && plan.cuts.size() < 64,
          "grid");
  return to_positions(
      equal_keys(grid_keys(Grid(plan), sample, Rcpp::as<double>(field(grid, "stands_for")), loss, as_matrix(x))));
}
