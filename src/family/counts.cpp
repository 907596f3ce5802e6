// Poisson and negative binomial counts, whole or truncated to those above zero.
#include <algorithm>
#include <cmath>
#include <vector>

#include "family/likelihoods.h"
#include "family/quadrature.h"
#include "family/shapes.h"
#include "family/special.h"

namespace sparsegp {
namespace {

// The part of a count's log probability that does not depend on its mean, and its derivative in the log of a size.
struct CountConstant {
  double value;
  double by_size;
};

// `of(y)`, from a table for the small counts that most rows have.
template <typename Function>
auto tabled(Function of) {
  constexpr int kTabled = 64;
  std::vector<CountConstant> table(kTabled);
  for (int y = 0; y < kTabled; ++y) table[y] = of(y);
  return [=](double y) { return y >= 0 && y < kTabled && y == std::floor(y) ? table[static_cast<size_t>(y)] : of(y); };
}

// r / (1 - e^-r) - 1, which is r / 2 for a small r.
Nodes truncation_excess(const Nodes& r) {
  constexpr double kSeriesBelow = 0.02;
  const Nodes large = r.max(kSeriesBelow);
  const Nodes small = r.min(kSeriesBelow);
  return (r < kSeriesBelow)
      .select(small * (0.5 + small * (1.0 / 12 - small.square() / 720)), large / (1 - exponential(-large)) - 1);
}

// The chance of a zero is e^-r. These are log r and its derivatives in eta and in the log of a size.
struct ZeroRate {
  Nodes log;
  Nodes by_eta;
  Nodes by_size;
};

ZeroRate zero_rate(const LogGammaShaped<0>& /*poisson*/, const Nodes& eta) {
  return {eta, Nodes::Ones(), Nodes::Zero()};
}

// r = size * log(1 + odds)
ZeroRate zero_rate(const Logit<1>& negbin, const Nodes& eta) {
  const Nodes odds = exponential((eta - negbin.log_size).max(-kLargestExponent));
  const Nodes ratio = odds / log_one_plus(odds);
  const Nodes by_eta = ratio / (1 + odds);
  return {eta - log_one_plus((ratio - 1).max(0)), by_eta, 1 - by_eta};
}

// A count's log likelihood less weight * log(1 - e^-r).
template <typename Whole>
struct Truncated {
  Whole whole;
  double weight;

  [[nodiscard]] double longest_step() const { return std::min(whole.longest_step(), kExponentialStep); }

  [[nodiscard]] Bend bend(double eta) const { return bend_by_differences(*this, eta); }

  [[nodiscard]] auto values(const Nodes& eta) const {
    auto values = whole.values(eta);
    const ZeroRate rate = zero_rate(whole, eta);
    const Nodes r = exponential(rate.log);
    const Nodes excess = truncation_excess(r);
    const Nodes by_log_rate = weight * (1 + excess) * exponential(-r);
    values.value -= weight * (rate.log - log_one_plus(excess));
    values.slope -= by_log_rate * rate.by_eta;
    for (Nodes& by_size : values.gradient) by_size -= by_log_rate * rate.by_size;
    return values;
  }
};

template <bool kTruncated, typename Whole>
Tilted tilt_count(const Whole& whole, CountConstant constant, const FamilyRow& row, FamilyGradient& gradient) {
  Tilted tilted = kTruncated ? integrate_tilted(Truncated<Whole>{whole, row.weight}, row.link, gradient)
                             : integrate_tilted(whole, row.link, gradient);
  tilted.log_mass += row.weight * constant.value;
  gradient += row.weight * constant.by_size;
  return tilted;
}

template <bool kTruncated>
FamilyLikelihood poisson_counts() {
  const auto constant = tabled([](double y) { return CountConstant{-log_gamma(y + 1), 0}; });
  return {1, 0, [=](const FamilyRow& row, FamilyGradient& gradient) {
            const LogGammaShaped<0> whole{row.weight * row.y[0], row.weight, 1, 0};
            return tilt_count<kTruncated>(whole, constant(row.y[0]), row, gradient);
          }};
}

template <bool kTruncated>
FamilyLikelihood negbin_counts(double size) {
  const double log_size = std::log(size);
  const auto constant = tabled([size, at_zero = log_gamma(size), slope_at_zero = digamma(size)](double y) {
    return CountConstant{log_gamma(y + size) - at_zero - log_gamma(y + 1), size * (digamma(y + size) - slope_at_zero)};
  });
  return {1, 1, [=](const FamilyRow& row, FamilyGradient& gradient) {
            const Logit<1> whole{{row.weight * row.y[0], row.weight * size}, log_size};
            return tilt_count<kTruncated>(whole, constant(row.y[0]), row, gradient);
          }};
}

}  // namespace

FamilyLikelihood poisson_likelihood(const FamilyValues& /*values*/) { return poisson_counts<false>(); }
FamilyLikelihood truncated_poisson_likelihood(const FamilyValues& /*values*/) { return poisson_counts<true>(); }
FamilyLikelihood negbin_likelihood(const FamilyValues& values) { return negbin_counts<false>(values.at(0)); }
FamilyLikelihood truncated_negbin_likelihood(const FamilyValues& values) { return negbin_counts<true>(values.at(0)); }

}  // namespace sparsegp
