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
  const ConstVectorMap ys = as_vector(y);
  const ConstVectorMap ws = as_vector(weights);
  const ConstVectorMap means = as_vector(mean);
  const ConstVectorMap variances = as_vector(variance);
  const Index n = ys.size();
  const auto count = static_cast<Index>(parameters.size());
  require(ws.size() == n && means.size() == n && variances.size() == n && count <= 2, "tilted rows");
  const Tilt tilt = make_tilt(likelihood, parameters);

  Rcpp::NumericVector log_mass(Rcpp::no_init(n));
  Rcpp::NumericVector tilted_mean(Rcpp::no_init(n));
  Rcpp::NumericVector slope(Rcpp::no_init(n));
  Rcpp::NumericVector precision(Rcpp::no_init(n));
  Rcpp::NumericMatrix gradient(static_cast<int>(n), static_cast<int>(count));
  double* const columns[] = {log_mass.begin(), tilted_mean.begin(), slope.begin(), precision.begin(), gradient.begin()};
  as_executor(threads).for_blocks({0, n}, kTaskRows, [&](Range rows, int) {
    for (Index i = rows.start; i < rows.end(); ++i) {
      const Tilted row = std::isnan(ys[i]) ? Tilted{0, means[i], 0, 0, Eigen::Array2d::Zero()}
                                           : tilt({ys[i], ws[i]}, {means[i], variances[i]});
      columns[0][i] = row.log_mass;
      columns[1][i] = row.mean;
      columns[2][i] = row.slope;
      columns[3][i] = row.precision;
      for (Index j = 0; j < count; ++j) columns[4][i + j * n] = row.gradient[j];
    }
  });
  return Rcpp::List::create(Rcpp::Named("log_mass") = log_mass, Rcpp::Named("mean") = tilted_mean,
                            Rcpp::Named("slope") = slope, Rcpp::Named("precision") = precision,
                            Rcpp::Named("gradient") = gradient);
}
