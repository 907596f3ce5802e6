// Student's t is N(eta, scale^2 / u), mixed over u ~ Gamma(df / 2, rate df / 2). Given u the tilted distribution is
// normal, so its moments are a trapezoid sum over x = log u, which has no trouble with two modes in eta.
#include <algorithm>
#include <cmath>
#include <limits>

#include "family/likelihoods.h"
#include "family/quadrature.h"
#include "family/special.h"

namespace sparsegp {
namespace {

Tilted tilt_student(const FamilyRow& row, double df, double scale, FamilyGradient& gradient) {
  constexpr int kMostBatches = 400;
  constexpr double kLongestStep = 0.5;
  const Normal normal = row.link;
  const double half = df / 2;
  const double residual = row.y[0] - normal.mean;
  const double square = residual * residual;
  const double unit_noise = scale * scale / row.weight;
  const double step = trapezoid_step(half + 0.5, kLongestStep);
  // Every mode in x is above this one, where the noise alone explains the residual.
  const double lowest_mode = std::log(df / (df + square / unit_noise));

  // Sums of the density times 1, lambda, lambda^2, the noise's share, and the derivatives in df and the scale.
  using Sums = Eigen::Array<double, 6, 1>;
  Sums sums = Sums::Zero();
  double top = -std::numeric_limits<double>::infinity();
  const auto add_batch = [&](int batch) {
    const Nodes x = batch_of_nodes(batch, step);
    const Nodes u = exponential(x);
    const Nodes share = unit_noise / (normal.variance * u + unit_noise);
    const Nodes lambda = share * u / unit_noise;
    const Nodes exponent = half * (x - u + 1) - square / 2 * lambda;
    const double highest = exponent.maxCoeff();
    if (highest > top) {
      sums *= std::exp(top - highest);
      top = highest;
    }
    Nodes density = exponential(exponent - top) * lambda.sqrt();
    sums += (Sums() << density.sum(), (density * lambda).sum(), (density * lambda.square()).sum(),
             (density * share).sum(), (density * (x - u + 1)).sum(), (density * share * (square * lambda - 1)).sum())
                .finished();
    return density;
  };
  const Nodes middle = add_batch(0);
  double edge = middle[kNodes - 1];
  const bool is_low_done = middle[0] <= kNegligible * sums[0] && -0.5 * kNodes * step < lowest_mode;
  for (int batch = 1; edge > kNegligible * sums[0] && batch <= kMostBatches; ++batch)
    edge = add_batch(batch)[kNodes - 1];
  for (int batch = 1; !is_low_done && batch <= kMostBatches; ++batch) {
    edge = add_batch(-batch)[0];
    if (edge <= kNegligible * sums[0] && -(batch + 0.5) * kNodes * step < lowest_mode) break;
  }

  const Sums means = sums / sums[0];
  const double slope = residual * means[1];
  const double slope_variance = square * (means[2] - means[1] * means[1]);
  const double log_half = std::log(half);
  gradient << half * (log_half - digamma(half) + means[4]), means[5];
  return {top + std::log(sums[0] * step) + half * (log_half - 1) - log_gamma(half) - kLogTwoPi / 2,
          normal.mean + normal.variance * slope, slope,
          (means[1] - slope_variance) / (means[3] + normal.variance * slope_variance)};
}

}  // namespace

FamilyLikelihood student_likelihood(const FamilyValues& values) {
  return {1, 2, [df = values.at(0), scale = values.at(1)](const FamilyRow& row, FamilyGradient& gradient) {
            return tilt_student(row, df, scale, gradient);
          }};
}

}  // namespace sparsegp
