// The tilted moments of Student's t give an outlier a negative precision, which no Gaussian row can stand for; and
// sites that are held away from their fixed point give a value that is not the likelihood. So its sites come from a
// smooth stand-in for the log mass, whose precisions are positive.
//
// It is the greatest log t(sqrt(r^2 + c v)) - KL(q, cavity) over normals q of residual r and variance v. With
// c = (df + 1) / (df + 3), a site's mean precision is Fisher's information, and the stand-in is right on average to
// first order in v. Under a cavity much wider than the noise it would be too high by a known `excess`, which is taken
// off as the cavity widens.
#include <algorithm>
#include <cmath>

#include "family/likelihoods.h"
#include "family/special.h"

namespace sparsegp {
namespace {

// In units of the row's scale.
class StudentSites {
 public:
  explicit StudentSites(double df)
      : df_(df),
        share_((df + 1) / (df + 3)),
        share_slope_(df / (df + 1) - df / (df + 3)),
        log_constant_(log_gamma((df + 1) / 2) - log_gamma(df / 2) - (std::log(df / 2) + kLogTwoPi) / 2),
        constant_slope_((df * (digamma((df + 1) / 2) - digamma(df / 2)) - 1) / 2),
        excess_(std::max((kLogTwoPi + 1 - std::log(share_)) / 2 + log_density(1), 0.0)),
        excess_slope_(excess_ > 0 ? density_slope(1) - share_slope_ / 2 : 0) {}

  [[nodiscard]] Tilted tilt(const FamilyRow& row, double scale, FamilyGradient& gradient) const {
    const double unit = scale / std::sqrt(row.weight);
    const Normal gap{(row.y[0] - row.link.mean) / unit, row.link.variance / (unit * unit)};
    Optimum best = climb(gap, (df_ + 1) / df_);
    // Only beyond the density's inflection can the row also be taken for an outlier.
    if (gap.mean * gap.mean > df_) {
      const Optimum outlier = climb(gap, 0);
      if (outlier.value > best.value) best = outlier;
    }

    const double width = share_ * gap.variance / (share_ * gap.variance + kHalfWidth);
    const double width_slope = 2 * excess_ * width * width * (1 - width);  // In the log of the cavity's variance.
    const double narrowing = 2 * gap.variance * width_slope;
    const double added = narrowing > 0 ? narrowing / (best.variance * (best.variance - narrowing)) : 0;
    gradient << density_slope(best.square) - (best.weight * share_ * best.variance / 2 + width_slope) * share_slope_ -
                    excess_slope_ * width * width,
        best.weight * best.square - 1 + 2 * width_slope;
    return {best.value - excess_ * width * width - std::log(unit), row.y[0] - best.residual * unit,
            best.weight * best.residual / unit, (share_ * best.weight + added) / (unit * unit)};
  }

 private:
  // The excess builds up as the square of x / (x + kHalfWidth), for x the cavity's variance times the information.
  static constexpr double kHalfWidth = 2;

  struct Optimum {
    double weight;  // (df + 1) / (df + square)
    double residual;
    double variance;
    double square;  // r^2 + c v
    double value;
  };

  [[nodiscard]] double log_density(double square) const {
    return log_constant_ - (df_ + 1) / 2 * std::log1p(square / df_);
  }

  // In log df.
  [[nodiscard]] double density_slope(double square) const {
    return constant_slope_ - df_ / 2 * std::log1p(square / df_) + (df_ + 1) * square / (2 * (df_ + square));
  }

  // Reweighting is monotone, so it ends at the local optimum that is nearest to its start.
  [[nodiscard]] Optimum climb(Normal gap, double weight) const {
    constexpr int kMostSteps = 200;
    constexpr double kTolerance = 1e-10;
    Optimum at{};
    for (int step = 0; step < kMostSteps; ++step) {
      at.weight = weight;
      at.residual = gap.mean / (1 + gap.variance * weight);
      at.variance = gap.variance / (1 + gap.variance * share_ * weight);
      at.square = at.residual * at.residual + share_ * at.variance;
      weight = (df_ + 1) / (df_ + at.square);
      if (std::abs(weight - at.weight) <= kTolerance * weight) break;
    }
    const double gain = gap.variance * share_ * at.weight;
    const double pull = at.weight * at.residual;
    at.value = log_density(at.square) - (gap.variance * pull * pull + std::log1p(gain) - gain / (1 + gain)) / 2;
    return at;
  }

  double df_;
  double share_;  // c
  double share_slope_;
  double log_constant_;
  double constant_slope_;
  double excess_;
  double excess_slope_;
};

}  // namespace

FamilyLikelihood student_sites_likelihood(const FamilyValues& values) {
  return {1, 2,
          [sites = StudentSites(values.at(0)), scale = values.at(1)](const FamilyRow& row, FamilyGradient& gradient) {
            return sites.tilt(row, scale, gradient);
          }};
}

}  // namespace sparsegp
