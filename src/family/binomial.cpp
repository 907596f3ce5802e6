// Likelihoods of the form successes * log P(eta) + failures * log(1 - P(eta)).
#include <algorithm>
#include <cmath>

#include "family/likelihoods.h"
#include "family/quadrature.h"
#include "family/shapes.h"
#include "family/special.h"

namespace sparsegp {
namespace {

// log P and log(1 - P) at one value of eta.
struct LogChances {
  LogChance success;
  LogChance failure;
};

LogChances probit_chances(double eta) {
  LogChance failure = log_normal_cdf(-eta);
  failure.bend.slope = -failure.bend.slope;
  return {log_normal_cdf(eta), failure};
}

LogChances cloglog_chances(double eta) {
  constexpr double kLinearBelow = -30;
  const double rate = std::exp(std::min(eta, kLargestExponent));
  const LogChance failure{-rate, {-rate, rate}};
  if (eta < kLinearBelow) return {{eta, {1, rate / 2}}, failure};
  const double chance = -std::expm1(-rate);
  const double slope = rate * (1 - chance) / chance;
  return {{std::log(chance), {slope, slope * std::max(slope + rate - 1, 0.0)}}, failure};
}

template <LogChances (*kChances)(double)>
struct Linked {
  Trials trials;

  // Many trials with one outcome make a step, which sharpens slowly with their number.
  [[nodiscard]] double longest_step() const { return 0.45 / std::sqrt(1 + std::log1p(trials.total()) / 3); }

  [[nodiscard]] LogChance at(double eta) const {
    const auto [success, failure] = kChances(eta);
    const auto mix = [&](double a, double b) { return trials.successes * a + trials.failures * b; };
    return {mix(success.value, failure.value),
            {mix(success.bend.slope, failure.bend.slope), mix(success.bend.curvature, failure.bend.curvature)}};
  }

  [[nodiscard]] Bend bend(double eta) const { return at(eta).bend; }

  [[nodiscard]] Values<0> values(const Nodes& eta) const {
    Values<0> values;
    for (int i = 0; i < kNodes; ++i) {
      const LogChance node = at(eta[i]);
      values.value[i] = node.value;
      values.slope[i] = node.bend.slope;
    }
    return values;
  }
};

Trials as_trials(const FamilyRow& row) { return {row.weight * row.y[0], row.weight * (1 - row.y[0])}; }

template <typename Likelihood>
Tilted tilt_binomial(const Likelihood& likelihood, Normal normal, FamilyGradient& gradient) {
  Tilted tilted = integrate_tilted(likelihood, normal, gradient);
  const Trials trials = likelihood.trials;
  if (trials.successes > 0 && trials.failures > 0) {
    tilted.log_mass += log_gamma(trials.total() + 1) - log_gamma(trials.successes + 1) - log_gamma(trials.failures + 1);
  }
  return tilted;
}

}  // namespace

FamilyLikelihood logit_likelihood(const FamilyValues& /*values*/) {
  return {1, 0, [](const FamilyRow& row, FamilyGradient& gradient) {
            return tilt_binomial(Logit<0>{as_trials(row), 0}, row.link, gradient);
          }};
}

FamilyLikelihood cloglog_likelihood(const FamilyValues& /*values*/) {
  return {1, 0, [](const FamilyRow& row, FamilyGradient& gradient) {
            return tilt_binomial(Linked<cloglog_chances>{as_trials(row)}, row.link, gradient);
          }};
}

// One trial has the mass Phi(+-mean / sqrt(1 + variance)).
FamilyLikelihood probit_likelihood(const FamilyValues& /*values*/) {
  return {1, 0, [](const FamilyRow& row, FamilyGradient& gradient) {
            const double y = row.y[0];
            if (row.weight != 1 || (y != 0 && y != 1)) {
              return tilt_binomial(Linked<probit_chances>{as_trials(row)}, row.link, gradient);
            }
            const double scale = (2 * y - 1) / std::sqrt(1 + row.link.variance);
            const auto [value, bend] = log_normal_cdf(scale * row.link.mean);
            return closed_tilted({value, {scale * bend.slope, scale * scale * bend.curvature}}, row.link);
          }};
}

}  // namespace sparsegp
