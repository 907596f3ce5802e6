// Shares with a beta distribution of shapes a = mu * precision and b = (1 - mu) * precision, and the logit link.
#include <algorithm>
#include <cmath>
#include <limits>

#include "family/likelihoods.h"
#include "family/quadrature.h"
#include "family/special.h"

namespace sparsegp {
namespace {

// log Gamma(1 + x), less log(2 pi) / 2 and plus log(product), and digamma(1 + x).
struct ShiftedGamma {
  Nodes log;
  Nodes product;
  Nodes digamma;
};

// Stirling's series at x + 6, brought down by Gamma(z + 1) = z Gamma(z).
ShiftedGamma shifted_gamma(const Nodes& x) {
  const Nodes z = x + 6;
  const Nodes log_z = log_one_plus(x + 5);
  // (x + 1)(x + 5), (x + 2)(x + 4) and x + 3 multiply to t (t^2 - 1)(t^2 - 4).
  const Nodes t = x + 3;
  const Nodes square = t.square();
  const Nodes product = t * (square - 1) * (square - 4);
  const Nodes inverse = (z * product).inverse();
  const Nodes r = inverse * product;
  const Nodes r2 = r.square();
  return {(z - 0.5) * log_z - z + r * (1.0 / 12 - r2 * (1.0 / 360 - r2 * (1.0 / 1260 - r2 * (1.0 / 1680 - r2 / 1188)))),
          product,
          log_z - r / 2 - r2 * (1.0 / 12 - r2 * (1.0 / 120 - r2 * (1.0 / 252 - r2 * (1.0 / 240 - r2 / 132)))) -
              (5 * square * (square - 3) + 4) * inverse * z};
}

// The log of S = sum_n x^n (a + b)_n / (a + 1)_n, and its derivatives in a and in a + b, each with the other fixed.
struct TailSeries {
  Nodes log;
  Nodes by_a;
  Nodes by_total;
};

TailSeries tail_series(double x, const Nodes& a, double total) {
  constexpr double kNegligibleTerm = 1e-13;
  constexpr double kLargestSum = 1e200;
  Nodes term = Nodes::Ones();
  Nodes sum = term;
  Nodes term_by_a = Nodes::Zero();
  double term_by_total = 0;
  TailSeries series{Nodes::Zero(), Nodes::Zero(), Nodes::Zero()};
  const auto divide_by_sum = [&] {
    series.log += log_one_plus(sum - 1);
    series.by_a /= sum;
    series.by_total /= sum;
    term /= sum;
    sum.setOnes();
  };
  for (double n = 0; (term > kNegligibleTerm * sum).any(); ++n) {
    const Nodes inverse = (a + (n + 1)).inverse();
    term *= x * (total + n) * inverse;
    term_by_a -= inverse;
    term_by_total += 1 / (total + n);
    sum += term;
    series.by_a += term * term_by_a;
    series.by_total += term * term_by_total;
    if (sum.maxCoeff() > kLargestSum) divide_by_sum();
  }
  divide_by_sum();
  return series;
}

// The log of y^a (1 - y)^b / B(a, b). A `censored` share is below y, which
// has the chance y^a (1 - y)^b S / (a B(a, b)). With a `direction` of -1, y stands for 1 - y and a for b.
struct Beta {
  double log_y;
  double log_rest;
  double precision;
  double log_precision;
  // log(Gamma(a + b) / (2 pi)), and its derivative in the log of the precision.
  double constant;
  double constant_slope;
  double weight;
  double direction;
  // The limit of a censored share, or 0.
  double limit;

  // A censored share's chance is a step, whose width is the sd of the link of a share at the limit.
  [[nodiscard]] double longest_step() const { return 0.45 / std::sqrt(1 + weight * precision * limit / 3); }

  // The curvature is Fisher's, since the likelihood's own can be negative.
  [[nodiscard]] Bend bend(double eta) const {
    if (limit > 0) return bend_by_differences(*this, eta);
    constexpr double kFarthest = 30;
    const double mu = 1 / (1 + std::exp(-std::clamp(eta, -kFarthest, kFarthest)));
    const double a = precision * mu;
    const double b = precision * (1 - mu);
    // Near enough, digamma(x) is log(x + 1/2) - 1 / x, and trigamma(x) is 1 / (x + 1/2) + 1 / x^2.
    const double spread = a * (1 - mu);
    const double residual = log_y - log_rest - std::log((a + 0.5) / (b + 0.5));
    return {weight * (spread * residual + 1 - 2 * mu), weight * (spread * spread * (1 / (a + 0.5) + 1 / (b + 0.5)) +
                                                                 4 * mu * (1 - mu) * (mu * mu + (1 - mu) * (1 - mu)))};
  }

  // By Chernoff's bound, a share of mean mu passes a limit above mu with a chance under exp(-precision KL(mu, limit)).
  [[nodiscard]] bool is_surely_censored(double mu) const {
    constexpr double kNegligibleExponent = 25;
    if (mu >= limit || precision * limit < kNegligibleExponent / 2) return false;
    const double log_mu = std::log(std::max(mu, std::numeric_limits<double>::min()));
    return precision * (mu * (log_mu - log_y) + (1 - mu) * (std::log1p(-mu) - log_rest)) > kNegligibleExponent;
  }

  // Gamma(a) = Gamma(1 + a) / a keeps the digits of a tiny shape.
  [[nodiscard]] Values<1> values(const Nodes& eta) const {
    const Nodes x = direction * eta;
    const Nodes odds = exponential(x);
    const Nodes rest = (1 + odds).inverse();
    const Nodes mu = odds * rest;
    if (limit > 0 && is_surely_censored(mu.maxCoeff())) return {Nodes::Zero(), Nodes::Zero(), {Nodes::Zero()}};
    const Nodes a = precision * mu;
    const Nodes b = precision * rest;
    const Nodes log_b = log_precision - softplus(x, odds);
    const ShiftedGamma of_a = shifted_gamma(a);
    const ShiftedGamma of_b = shifted_gamma(b);
    Nodes by_a = log_y - of_a.digamma;
    const Nodes by_b = log_rest - of_b.digamma;
    Values<1> values;
    values.value =
        a * log_y + b * log_rest - of_a.log - of_b.log + log_one_plus(of_a.product * of_b.product - 1) + log_b;
    values.slope = -mu;
    values.gradient[0] = 1 + b * by_b;
    if (limit > 0) {
      const TailSeries series = tail_series(limit, a, precision);
      by_a += series.by_a;
      values.value += series.log;
      values.gradient[0] += precision * series.by_total;
    } else {
      values.value += x + log_b;
      values.slope += rest;
      values.gradient[0] += 1;
    }
    values.value = weight * (values.value + constant);
    values.slope = direction * weight * (values.slope + a * rest * (by_a - by_b));
    values.gradient[0] = weight * (values.gradient[0] + a * by_a + constant_slope);
    return values;
  }
};

}  // namespace

FamilyLikelihood beta_likelihood(const FamilyValues& values) {
  const double precision = values.at(0);
  const double limit = values.at(1);
  const double log_precision = std::log(precision);
  const double constant = log_gamma(precision) - kLogTwoPi;
  const double constant_slope = precision * digamma(precision);
  return {1, 1, [=](const FamilyRow& row, FamilyGradient& gradient) {
            const bool is_censored = row.y[0] <= 0 || row.y[0] >= 1;
            const double y = is_censored ? limit : row.y[0];
            const double direction = row.y[0] >= 1 ? -1 : 1;
            const Beta beta{std::log(y),    std::log1p(-y), precision, log_precision,          constant,
                            constant_slope, row.weight,     direction, is_censored ? limit : 0};
            Tilted tilted = integrate_tilted(beta, row.link, gradient, direction * (beta.log_y - beta.log_rest));
            if (!is_censored) tilted.log_mass -= row.weight * (beta.log_y + beta.log_rest);
            return tilted;
          }};
}

}  // namespace sparsegp
