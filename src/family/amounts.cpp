// The exponential dispersion models with a log link whose variance is the mean to a power above 1, and up to 2.
#include <algorithm>
#include <cmath>
#include <vector>

#include "family/likelihoods.h"
#include "family/quadrature.h"
#include "family/shapes.h"
#include "family/special.h"

namespace sparsegp {
namespace {

// The part of a gamma's log density that has only its shape, and the derivative of that in the log of the shape.
struct GammaConstant {
  double value;
  double by_shape;
};

GammaConstant gamma_constant(double shape) {
  const double log_shape = std::log(shape);
  return {shape * log_shape - log_gamma(shape), shape * (log_shape + 1 - digamma(shape))};
}

// -(a + b), for a = y mu^-low / (low dispersion) and b = mu^high / (high dispersion), where low = power - 1 and
// high = 2 - power.
struct Tweedie {
  double low;
  double high;
  double a_factor;
  double b_factor;

  [[nodiscard]] double longest_step() const { return kExponentialStep / std::max(a_factor > 0 ? low : 0, high); }

  [[nodiscard]] Bend bend(double eta) const {
    const double a = a_factor * std::exp(std::min(-low * eta, kLargestExponent));
    const double b = b_factor * std::exp(high * eta);
    return {low * a - high * b, low * low * a + high * high * b};
  }

  [[nodiscard]] Values<2> values(const Nodes& eta) const {
    const Nodes a = a_factor * exponential(-low * eta);
    const Nodes b = b_factor * exponential(high * eta);
    Values<2> values;
    values.value = -(a + b);
    values.slope = low * a - high * b;
    values.gradient[0] = a * (eta + 1 / low) + b * (eta - 1 / high);
    values.gradient[1] = a + b;
    return values;
  }
};

// Holds the terms of the density's series that all rows share.
class TweedieSeries {
 public:
  explicit TweedieSeries(double power) : power_(power), shape_((2 - power) / (power - 1)) {
    constexpr int kTabled = 512;
    for (int j = 1; j <= kTabled; ++j) first_divisors_.push_back(divisor(j));
  }

  // Also adds its derivatives to `gradient`.
  [[nodiscard]] double log_factor(double y, double dispersion, FamilyGradient& gradient) const;

 private:
  // log(j! Gamma(j shape)), and its derivative in the shape.
  struct Divisor {
    double value;
    double by_shape;
  };

  [[nodiscard]] Divisor divisor(double j) const {
    if (j <= static_cast<double>(first_divisors_.size())) return first_divisors_[static_cast<size_t>(j) - 1];
    return {log_gamma(j + 1) + log_gamma(j * shape_), j * digamma(j * shape_)};
  }

  double power_;
  double shape_;
  std::vector<Divisor> first_divisors_;
};

// A positive y is the sum of j gamma variables, and its density has the factor sum_j z^j / (j! Gamma(j shape)) / y
// (Dunn and Smyth 2005). The terms form a bell in j, so where that is wide every few of them give the same sum.
double TweedieSeries::log_factor(double y, double dispersion, FamilyGradient& gradient) const {
  constexpr double kNegligibleTerm = 1e-13;
  const double low = power_ - 1;
  const double high = 2 - power_;
  const double log_ratio = std::log(y / (low * dispersion));
  const double log_z = shape_ * log_ratio - std::log(high * dispersion);
  const double peak = std::max(std::round(std::pow(y, high) / (high * dispersion)), 1.0);
  const double stride = std::max(std::floor(0.6 * std::sqrt(peak * low)), 1.0);
  const double top = peak * log_z - divisor(peak).value;
  double mass = 0;
  double sum_j = 0;
  double sum_by_shape = 0;
  for (const double step : {stride, -stride}) {
    double term = 1;
    // A peak too large to step from ends the loop too.
    for (double j = step > 0 ? peak : peak + step; j >= 1 && term > kNegligibleTerm && j + step != j; j += step) {
      const Divisor by = divisor(j);
      term = std::exp(j * log_z - by.value - top);
      mass += term;
      sum_j += term * j;
      sum_by_shape += term * by.by_shape;
    }
  }
  const double mean_j = sum_j / mass;
  // d shape / d power = -1 / low^2
  gradient[0] += mean_j * (1 / high - shape_ / low) - (mean_j * log_ratio - sum_by_shape / mass) / (low * low);
  gradient[1] -= mean_j * (1 + shape_);
  return top + std::log(mass * stride / y);
}

}  // namespace

FamilyLikelihood gamma_likelihood(const FamilyValues& values) {
  const double dispersion = values.at(0);
  const GammaConstant unweighted = gamma_constant(1 / dispersion);
  return {1, 1, [=](const FamilyRow& row, FamilyGradient& gradient) {
            const double shape = row.weight / dispersion;
            const double log_y = std::log(row.y[0]);
            const GammaConstant constant = row.weight == 1 ? unweighted : gamma_constant(shape);
            Tilted tilted = integrate_tilted(LogGammaShaped<1>{shape, shape, -1, log_y}, row.link, gradient);
            tilted.log_mass += constant.value - log_y;
            gradient[0] -= constant.by_shape;
            return tilted;
          }};
}

FamilyLikelihood tweedie_likelihood(const FamilyValues& values) {
  const double low = values.at(0) - 1;
  const double high = 2 - values.at(0);
  return {1, 2,
          [=, unweighted = values.at(1), series = TweedieSeries(values.at(0))](const FamilyRow& row,
                                                                               FamilyGradient& gradient) {
            const double y = row.y[0];
            const double dispersion = unweighted / row.weight;
            Tilted tilted = integrate_tilted(Tweedie{low, high, y / (low * dispersion), 1 / (high * dispersion)},
                                             row.link, gradient);
            if (y > 0) tilted.log_mass += series.log_factor(y, dispersion, gradient);
            return tilted;
          }};
}

}  // namespace sparsegp
