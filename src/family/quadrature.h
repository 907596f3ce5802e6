// Tilted moments of a likelihood, by the trapezoid rule about the tilted mode. The rule converges
// geometrically in its step and goes on until the density has vanished, so unlike Gauss-Hermite it is as accurate for
// a wide normal cut off by a step as for a bell.
//
// A log likelihood l(eta), less any constant, has
//   Bend bend(double eta)                its slope and curvature, which only place the nodes
//   Values<k> values(const Nodes& eta)   its value, slope and derivatives in k parameters
//   double longest_step()                the step that resolves its sharpest turn
#ifndef SPARSEGP_FAMILY_QUADRATURE_H_
#define SPARSEGP_FAMILY_QUADRATURE_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "family/tilted.h"
#include "numeric/block_ops.h"

namespace sparsegp {

constexpr double kLogTwoPi = 1.8378770664093454836;
constexpr double kLargestExponent = 600;
constexpr double kNegligible = 1e-8;

constexpr int kNodes = kShortRun;
using Nodes = Eigen::Array<double, kNodes, 1>;

inline Nodes exponential(const Nodes& x) {
  Nodes result = x.min(kLargestExponent);
  ops().exponentials(result.data(), kNodes);
  return result;
}

inline Nodes log_one_plus(Nodes u) {
  ops().logs_of_one_plus(u.data(), kNodes);
  return u;
}

// log(1 + e^x) from the exponential of x. Past the largest exponent it goes on as x.
inline Nodes softplus(const Nodes& x, const Nodes& exp_x) { return log_one_plus(exp_x).max(x); }

// Batch 0 is centred on zero, and the others continue it on either side.
inline Nodes batch_of_nodes(int batch, double step) {
  static const Nodes kCentered = Nodes::LinSpaced(-0.5 * (kNodes - 1), 0.5 * (kNodes - 1));
  return (kCentered + batch * kNodes) * step;
}

// The step for a bell of this precision, shortened to below `longest`.
inline double trapezoid_step(double precision, double longest) {
  constexpr double kStepsPerSd = 1.1;
  const double of_bell = kStepsPerSd * kStepsPerSd * precision;
  const double of_turn = 1 / (longest * longest);
  // The two add where the turn is the sharper. A bell that is far narrower hardly sees it.
  return 1 / std::sqrt(of_bell + of_turn * of_turn / (of_turn + of_bell / 4));
}

struct Bend {
  double slope;
  double curvature;  // -l'', which is not negative
};

template <size_t kParameters>
struct Values {
  Nodes value;
  Nodes slope;
  std::array<Nodes, kParameters> gradient;
};

// For a likelihood whose nodes cost little more than one point would.
template <typename Likelihood>
Bend bend_by_differences(const Likelihood& likelihood, double eta) {
  constexpr double kSpacing = 1e-4;
  const Nodes slope = likelihood.values(eta + batch_of_nodes(0, kSpacing)).slope;
  return {slope.mean(), std::max((slope[0] - slope[kNodes - 1]) / ((kNodes - 1) * kSpacing), 0.0)};
}

struct Peak {
  double at;
  Bend likelihood;
};

// Near enough to the mode. Where Newton's steps do not halve, they double until the mode is bracketed, and then bisect.
template <typename Likelihood>
Peak find_peak(const Likelihood& likelihood, Normal normal, double start, double stride) {
  constexpr int kMostSteps = 200;
  constexpr double kCloseInSd = 0.2;
  double below = -std::numeric_limits<double>::infinity();
  double above = std::numeric_limits<double>::infinity();
  double last = stride;
  Peak peak{start, likelihood.bend(start)};
  for (int i = 0; i < kMostSteps; ++i) {
    const double slope = peak.likelihood.slope - (peak.at - normal.mean) / normal.variance;
    double step = slope / (peak.likelihood.curvature + 1 / normal.variance);
    if (step * slope < kCloseInSd * kCloseInSd && std::abs(step) < 1) break;
    (slope > 0 ? below : above) = peak.at;
    if (!(std::abs(step) <= last / 2 && peak.at + step > below && peak.at + step < above)) {
      step = std::isfinite(above - below) ? (below + above) / 2 - peak.at : std::copysign(2 * last, slope);
    }
    last = std::abs(step);
    peak = {peak.at + step, likelihood.bend(peak.at + step)};
  }
  return peak;
}

// The highest peak, and another that matters or else the same.
struct Peaks {
  Peak highest;
  Peak other;
};

// A likelihood that is not log-concave can give a second peak near its `own`, when that is far from the normal.
template <typename Likelihood>
Peaks find_peaks(const Likelihood& likelihood, Normal normal, std::optional<double> own) {
  constexpr double kNegligibleDrop = 25;
  const Peak first = find_peak(likelihood, normal, normal.mean, 4);
  if (!own || std::abs(*own - first.at) < 2) return {first, first};
  // Short steps do not leap the valley between the two.
  const Peak second = find_peak(likelihood, normal, *own, 0.5);
  if (std::abs(second.at - first.at) < 1) return {first, first};
  Nodes at = Nodes::Constant(first.at);
  at[1] = second.at;
  const Nodes heights = likelihood.values(at).value - (at - normal.mean).square() * (0.5 / normal.variance);
  const Peaks peaks = heights[0] > heights[1] ? Peaks{first, second} : Peaks{second, first};
  return std::abs(heights[0] - heights[1]) < kNegligibleDrop ? peaks : Peaks{peaks.highest, peaks.highest};
}

// By Stein's identity the precision gained is -Cov(eta, l') / Var(eta). Unlike a difference of two precisions, that
// keeps its digits however much narrower the normal is than the likelihood. `gradient` must start at zero.
template <typename Likelihood>
Tilted integrate_tilted(const Likelihood& likelihood, Normal normal, FamilyGradient& gradient,
                        std::optional<double> own_peak = std::nullopt) {
  constexpr int kMostBatches = 400;
  constexpr double kMostStepsPerSd = 200;
  constexpr double kLeastVariance = 1e-14;
  normal.variance = std::max(normal.variance, kLeastVariance);
  const Peaks peaks = find_peaks(likelihood, normal, own_peak);
  const Peak peak = peaks.highest;
  const double curvature = std::max(peak.likelihood.curvature, peaks.other.likelihood.curvature);
  const double longest = std::max(likelihood.longest_step(), std::sqrt(normal.variance) / kMostStepsPerSd);
  const double step = trapezoid_step(curvature + 1 / normal.variance, longest);

  // Sums over nodes of the density times powers of d = eta - peak and s = l'(eta) - l'(peak).
  double mass = 0;
  double sum_d = 0;
  double sum_dd = 0;
  double sum_s = 0;
  double sum_ds = 0;
  double top = 0;
  const auto add_batch = [&](int batch) {
    const Nodes d = batch_of_nodes(batch, step);
    const auto values = likelihood.values(peak.at + d);
    const Nodes log_density = values.value - (d + (peak.at - normal.mean)).square() * (0.5 / normal.variance);
    if (batch == 0) top = log_density.maxCoeff();
    Nodes density = exponential(log_density - top);
    const Nodes by_s = density * (values.slope - peak.likelihood.slope);
    mass += density.sum();
    sum_d += (density * d).sum();
    sum_dd += (density * d.square()).sum();
    sum_s += by_s.sum();
    sum_ds += (by_s * d).sum();
    Eigen::Index parameter = 0;
    for (const Nodes& derivative : values.gradient) gradient[parameter++] += (density * derivative).sum();
    return density;
  };
  const Nodes middle = add_batch(0);
  for (const int side : {-1, 1}) {
    const int outermost = side < 0 ? 0 : kNodes - 1;
    double edge = middle[outermost];
    const double to_other = side * (peaks.other.at - peak.at) / (kNodes * step);
    for (int batch = 1; (edge > kNegligible || batch < to_other + 0.5) && batch <= kMostBatches; ++batch) {
      edge = add_batch(side * batch)[outermost];
    }
  }

  gradient /= mass;
  const double shift = sum_d / mass;
  return {top + std::log(mass * step / std::sqrt(normal.variance)) - kLogTwoPi / 2, peak.at + shift,
          peak.likelihood.slope + sum_s / mass, (shift * sum_s - sum_ds) / (sum_dd - shift * sum_d)};
}

}  // namespace sparsegp

#endif  // SPARSEGP_FAMILY_QUADRATURE_H_
