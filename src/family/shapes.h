// Log likelihoods, as quadrature.h takes them, that several families share.
#ifndef SPARSEGP_FAMILY_SHAPES_H_
#define SPARSEGP_FAMILY_SHAPES_H_

#include <algorithm>
#include <cmath>

#include "family/quadrature.h"

namespace sparsegp {

// exp(-e^eta) is bounded only within pi / 2 of the real line.
constexpr double kExponentialStep = 0.45;

struct Trials {
  double successes;
  double failures;

  [[nodiscard]] double total() const { return successes + failures; }
};

// successes * log P + failures * log(1 - P), at the odds exp(eta - log_size). With a parameter it is the negative
// binomial, whose failures grow with its size.
template <size_t kParameters>
struct Logit {
  Trials trials;
  double log_size;

  [[nodiscard]] double longest_step() const { return trials.total() <= 2 ? 0.9 : 0.5; }

  [[nodiscard]] Bend bend(double eta) const {
    const double odds = std::exp(std::min(eta - log_size, kLargestExponent));
    const double q = 1 / (1 + odds);
    return {(trials.successes - trials.failures * odds) * q, trials.total() * (odds * q) * q};
  }

  [[nodiscard]] Values<kParameters> values(const Nodes& eta) const {
    const Nodes x = eta - log_size;
    const Nodes odds = exponential(x);
    const Nodes log_q = -softplus(x, odds);
    Values<kParameters> values;
    values.value = trials.successes * (x + log_q) + trials.failures * log_q;
    values.slope = (trials.successes - trials.failures * odds) / (1 + odds);
    if constexpr (kParameters > 0) values.gradient[0] = trials.failures * log_q - values.slope;
    return values;
  }
};

// slope * x - size * exp(x), for x = direction * (eta - origin). Its parameter is a dispersion that divides it.
template <size_t kParameters>
struct LogGammaShaped {
  double slope;
  double size;
  double direction;
  double origin;

  [[nodiscard]] double longest_step() const { return kExponentialStep; }

  [[nodiscard]] Bend bend(double eta) const {
    const double rate = size * std::exp(std::min(direction * (eta - origin), kLargestExponent));
    return {direction * (slope - rate), rate};
  }

  [[nodiscard]] Values<kParameters> values(const Nodes& eta) const {
    const Nodes x = direction * (eta - origin);
    const Nodes rate = size * exponential(x);
    Values<kParameters> values;
    values.value = slope * x - rate;
    values.slope = direction * (slope - rate);
    if constexpr (kParameters > 0) values.gradient[0] = -values.value;
    return values;
  }
};

}  // namespace sparsegp

#endif  // SPARSEGP_FAMILY_SHAPES_H_
