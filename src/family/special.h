// Special functions that are safe to call from any thread.
#ifndef SPARSEGP_FAMILY_SPECIAL_H_
#define SPARSEGP_FAMILY_SPECIAL_H_

#include <cmath>
#include <unsupported/Eigen/SpecialFunctions>

#include "family/quadrature.h"

namespace sparsegp {

inline double log_gamma(double x) { return Eigen::numext::lgamma(x); }
inline double digamma(double x) { return Eigen::numext::digamma(x); }

// The log of a probability, and its first two derivatives.
struct LogChance {
  double value;
  Bend bend;
};

inline LogChance log_normal_cdf(double x) {
  constexpr double kFarTail = -20;
  constexpr double kRootHalf = 0.70710678118654752440;
  const double log_density = -(x * x + kLogTwoPi) / 2;
  if (x > kFarTail) {
    const double cdf = std::erfc(-x * kRootHalf) / 2;
    const double slope = std::exp(log_density) / cdf;
    return {std::log(cdf), {slope, slope * (slope + x)}};
  }
  // Laplace's continued fraction: phi / Phi = -x + 1 / (-x + 2 / (-x + 3 / ...)).
  double excess = 0;
  for (int k = 10; k > 0; --k) excess = k / (excess - x);
  return {log_density - std::log(excess - x), {excess - x, (excess - x) * excess}};
}

// The tilted moments of a likelihood whose mass under the normal is known, with its slope and curvature in the mean.
inline Tilted closed_tilted(const LogChance& mass, Normal normal) {
  const auto [slope, curvature] = mass.bend;
  return {mass.value, normal.mean + normal.variance * slope, slope, curvature / (1 - normal.variance * curvature)};
}

}  // namespace sparsegp

#endif  // SPARSEGP_FAMILY_SPECIAL_H_
