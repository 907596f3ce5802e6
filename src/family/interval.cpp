// A censored value and an ordered class both say that the link plus some noise lies between two limits.
#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <vector>

#include "family/likelihoods.h"
#include "family/quadrature.h"
#include "family/special.h"

namespace sparsegp {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Limits {
  double lower;
  double upper;
};

// The log chance that mean + sd * (a standard normal) is within the limits, and its derivatives in the mean and in
// them.
struct NormalInterval {
  LogChance chance;
  double by_lower;
  double by_upper;
};

NormalInterval normal_interval(Limits limits, double mean, double sd) {
  const double a = (limits.lower - mean) / sd;
  const double b = (limits.upper - mean) / sd;
  // The lower tail keeps its digits, so an interval in the upper one is mirrored.
  const bool is_mirrored = a > -b;
  const double far = is_mirrored ? -b : a;
  const LogChance outer = log_normal_cdf(is_mirrored ? -a : b);
  const LogChance inner = std::isfinite(far) ? log_normal_cdf(far) : LogChance{-kInfinity, {0, 0}};
  const double kept = -std::expm1(inner.value - outer.value);
  const double lost = std::exp(inner.value - outer.value);
  const double gap = (inner.bend.slope - outer.bend.slope) / kept;
  const double curvature = (outer.bend.curvature - lost * inner.bend.curvature) / kept + lost * gap * gap;
  const double by_near = outer.bend.slope / (kept * sd);
  const double by_far = lost * inner.bend.slope / (kept * sd);
  const double by_lower = is_mirrored ? -by_near : -by_far;
  const double by_upper = is_mirrored ? by_far : by_near;
  return {{outer.value + std::log(kept), {-by_lower - by_upper, std::clamp(curvature, 0.0, 1.0) / (sd * sd)}},
          by_lower,
          by_upper};
}

// The two below are weight * log P(the limits hold eta + noise). Their parameters are the two limits.
struct ProbitClass {
  Limits limits;
  double weight;

  [[nodiscard]] double longest_step() const { return 0.45 / std::sqrt(1 + std::log1p(weight) / 3); }

  [[nodiscard]] Bend bend(double eta) const {
    const Bend bend = normal_interval(limits, eta, 1).chance.bend;
    return {weight * bend.slope, weight * bend.curvature};
  }

  [[nodiscard]] Values<2> values(const Nodes& eta) const {
    Values<2> values;
    for (int i = 0; i < kNodes; ++i) {
      const NormalInterval node = normal_interval(limits, eta[i], 1);
      values.value[i] = weight * node.chance.value;
      values.slope[i] = weight * node.chance.bend.slope;
      values.gradient[0][i] = weight * node.by_lower;
      values.gradient[1][i] = weight * node.by_upper;
    }
    return values;
  }
};

// With F the logistic cdf, F(b - eta) - F(a - eta) = F(b - eta) F(eta - a) (1 - e^(a - b)). This is the first two
// factors.
struct LogitClass {
  Limits limits;
  double weight;

  [[nodiscard]] double longest_step() const { return weight <= 1 ? 0.9 : 0.5; }

  [[nodiscard]] Bend bend(double eta) const {
    const double below = 1 / (1 + std::exp(eta - limits.lower));
    const double above = 1 / (1 + std::exp(limits.upper - eta));
    return {weight * (below - above), weight * (below * (1 - below) + above * (1 - above))};
  }

  [[nodiscard]] Values<2> values(const Nodes& eta) const {
    Values<2> values{Nodes::Zero(), Nodes::Zero(), {Nodes::Zero(), Nodes::Zero()}};
    const auto add_limit = [&](double limit, double side, Nodes& by_limit) {
      if (!std::isfinite(limit)) return;
      const Nodes beyond = side * (eta - limit);
      const Nodes odds = exponential(beyond);
      by_limit = (side * weight) * (odds / (1 + odds));
      values.value -= weight * softplus(beyond, odds);
      values.slope -= by_limit;
    };
    add_limit(limits.lower, -1, values.gradient[0]);
    add_limit(limits.upper, 1, values.gradient[1]);
    return values;
  }
};

Tilted tilt_logit_class(Limits limits, const FamilyRow& row, FamilyGradient& by_limits) {
  Tilted tilted = integrate_tilted(LogitClass{limits, row.weight}, row.link, by_limits);
  const double share = -std::expm1(limits.lower - limits.upper);
  tilted.log_mass += row.weight * std::log(share);
  by_limits += row.weight * (1 - share) / share * Eigen::Array2d(-1, 1);
  return tilted;
}

Tilted tilt_probit_class(Limits limits, const FamilyRow& row, FamilyGradient& by_limits) {
  if (row.weight != 1) return integrate_tilted(ProbitClass{limits, row.weight}, row.link, by_limits);
  const NormalInterval interval = normal_interval(limits, row.link.mean, std::sqrt(1 + row.link.variance));
  by_limits << interval.by_lower, interval.by_upper;
  return closed_tilted(interval.chance, row.link);
}

// Class k lies between the cutpoints k - 1 and k, and the width j between the cutpoints j + 1 and j + 2.
template <Tilted (*kTiltClass)(Limits, const FamilyRow&, FamilyGradient&)>
FamilyLikelihood ordinal_classes(const FamilyValues& values) {
  const auto widths = static_cast<Eigen::Index>(values.size()) - 1;
  const auto anchor = static_cast<Eigen::Index>(values.at(widths));
  std::vector<double> cutpoints{-kInfinity, 0};
  for (Eigen::Index j = 0; j < widths; ++j) cutpoints.push_back(cutpoints.back() + values[j]);
  const double origin = cutpoints.at(anchor);
  for (double& cutpoint : cutpoints) cutpoint -= origin;
  cutpoints.push_back(kInfinity);
  return {1, widths, [=](const FamilyRow& row, FamilyGradient& gradient) {
            const auto k = static_cast<Eigen::Index>(row.y[0]);
            if (k < 1 || k > widths + 2) throw std::invalid_argument("sparsegp: no such class");
            Eigen::Array2d by_limits = Eigen::Array2d::Zero();
            FamilyGradient view(by_limits.data(), 2, Eigen::InnerStride<>(1));
            const Tilted tilted = kTiltClass({cutpoints[k - 1], cutpoints[k]}, row, view);
            // A width moves the cutpoints beyond it, as seen from the anchor.
            for (Eigen::Index j = 0; j < widths; ++j) {
              const auto move = [&](Eigen::Index cut) {
                return (cut > j + 1 ? 1.0 : 0.0) - (anchor > j + 1 ? 1.0 : 0.0);
              };
              gradient[j] = values[j] * (move(k - 1) * by_limits[0] + move(k) * by_limits[1]);
            }
            return tilted;
          }};
}

}  // namespace

FamilyLikelihood ordinal_logit_likelihood(const FamilyValues& values) {
  return ordinal_classes<tilt_logit_class>(values);
}
FamilyLikelihood ordinal_probit_likelihood(const FamilyValues& values) {
  return ordinal_classes<tilt_probit_class>(values);
}

FamilyLikelihood censored_likelihood(const FamilyValues& values) {
  // An interval this narrow, in standard deviations, has the density at its middle times its width.
  constexpr double kPointWidth = 1e-5;
  return {2, 1, [scale = values.at(0)](const FamilyRow& row, FamilyGradient& gradient) {
            const Limits limits{row.y[0], row.y[1]};
            const double noise = scale * scale / row.weight;
            const double total = row.link.variance + noise;
            const double width = limits.upper - limits.lower;
            LogChance mass{};
            if (width > kPointWidth * std::sqrt(total)) {
              mass = normal_interval(limits, row.link.mean, std::sqrt(total)).chance;
            } else {
              const double residual = limits.lower + width / 2 - row.link.mean;
              mass = {
                  (width > 0 ? std::log(width) : 0) - (residual * residual / total + std::log(total) + kLogTwoPi) / 2,
                  {residual / total, 1 / total}};
            }
            const auto [slope, curvature] = mass.bend;
            gradient[0] = noise * (slope * slope - curvature);
            Tilted tilted = closed_tilted(mass, row.link);
            // Written so that a site keeps its digits when the normal is far wider than the noise.
            const double share = std::min(curvature * total, 1.0);
            tilted.precision = share / (noise + row.link.variance * (1 - share));
            return tilted;
          }};
}

}  // namespace sparsegp
