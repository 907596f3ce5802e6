// The tilted distribution of a row: p(y | eta) N(eta; mean, variance), as a density in eta.
#ifndef SPARSEGP_FAMILY_TILTED_H_
#define SPARSEGP_FAMILY_TILTED_H_

#include <Eigen/Core>
#include <functional>
#include <string>
#include <vector>

namespace sparsegp {

struct Normal {
  double mean;
  double variance;
};

// One row of a matrix.
using FamilyResponse = Eigen::Map<const Eigen::ArrayXd, Eigen::Unaligned, Eigen::InnerStride<>>;
using FamilyGradient = Eigen::Map<Eigen::ArrayXd, Eigen::Unaligned, Eigen::InnerStride<>>;

struct FamilyRow {
  FamilyResponse y;
  double weight;
  Normal link;
};

struct Tilted {
  double log_mass;
  double mean;
  // d log_mass / d (the normal's mean), which is also the tilted mean of d log p / d eta.
  double slope;
  // The tilted precision less the normal's.
  double precision;
};

struct FamilyLikelihood {
  Eigen::Index response_columns;
  Eigen::Index parameter_count;
  // Adds to the gradient, which starts at zero, the derivative of log_mass in each parameter on its link scale.
  // It may be called from any thread.
  std::function<Tilted(const FamilyRow&, FamilyGradient&)> tilt;
};

// A family's parameters in the order of its record in R, and then any constants that its likelihood takes.
using FamilyValues = std::vector<double>;

FamilyLikelihood make_family_likelihood(const std::string& name, const FamilyValues& values);

}  // namespace sparsegp

#endif  // SPARSEGP_FAMILY_TILTED_H_
