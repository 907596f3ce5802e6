#include <Rcpp/Lightest>
#include <cmath>
#include <string>
#include <vector>

#include "convert.h"
#include "family/tilted.h"

using namespace sparsegp;  // NOLINT(google-build-using-namespace): Rcpp exports must be global.

// The fields of Tilted for each row. `gradient` has a column for each parameter. A missing response tells nothing.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_tilted(const std::string& likelihood, const std::vector<double>& parameters, SEXP y, SEXP weights,
                      SEXP mean, SEXP variance, int threads) {
  constexpr Index kTaskRows = 2048;
  const ConstMatrixMap ys = as_matrix(y);
  const ConstVectorMap ws = as_vector(weights);
  const ConstVectorMap means = as_vector(mean);
  const ConstVectorMap variances = as_vector(variance);
  const FamilyLikelihood family = make_family_likelihood(likelihood, parameters);
  const Index n = ys.rows();
  const Index count = family.parameter_count;
  require(ws.size() == n && means.size() == n && variances.size() == n && ys.cols() == family.response_columns,
          "tilted rows");

  Rcpp::NumericVector log_mass(Rcpp::no_init(n));
  Rcpp::NumericVector tilted_mean(Rcpp::no_init(n));
  Rcpp::NumericVector slope(Rcpp::no_init(n));
  Rcpp::NumericVector precision(Rcpp::no_init(n));
  Rcpp::NumericMatrix gradient(static_cast<int>(n), static_cast<int>(count));
  double* const columns[] = {log_mass.begin(), tilted_mean.begin(), slope.begin(), precision.begin(), gradient.begin()};
  as_executor(threads).for_blocks({0, n}, kTaskRows, [&](Range rows, int) {
    for (Index i = rows.start; i < rows.end(); ++i) {
      const Eigen::InnerStride<> stride(n);
      FamilyGradient row_gradient(count > 0 ? columns[4] + i : nullptr, count, stride);
      const Tilted row =
          std::isnan(ys(i, 0))
              ? Tilted{0, means[i], 0, 0}
              : family.tilt({{ys.data() + i, ys.cols(), stride}, ws[i], {means[i], variances[i]}}, row_gradient);
      columns[0][i] = row.log_mass;
      columns[1][i] = row.mean;
      columns[2][i] = row.slope;
      columns[3][i] = row.precision;
    }
  });
  return Rcpp::List::create(Rcpp::Named("log_mass") = log_mass, Rcpp::Named("mean") = tilted_mean,
                            Rcpp::Named("slope") = slope, Rcpp::Named("precision") = precision,
                            Rcpp::Named("gradient") = gradient);
}
