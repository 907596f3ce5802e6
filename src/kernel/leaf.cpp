#include "kernel/leaf.h"

#include <stdexcept>

namespace sparsegp {

void check_spec(bool holds) {
  if (!holds) throw std::invalid_argument("sparsegp: inconsistent kernel");
}

Parameters LeafSpec::all(const std::string& name) const {
  const auto found = parameters.find(name);
  return found == parameters.end() ? Parameters() : found->second;
}

Parameters LeafSpec::exactly(Index count, const std::string& name) const {
  Parameters found = all(name);
  check_spec(static_cast<Index>(found.size()) == count);
  return found;
}

std::vector<Matrix> LeafSpec::setting(const std::string& name) const {
  const auto found = settings.find(name);
  return found == settings.end() ? std::vector<Matrix>() : found->second;
}

LeafPointer make_leaf(const LeafSpec& spec) {
  if (spec.type == "periodic") return periodic_leaf(spec);
  if (spec.type == "linear") return linear_leaf(spec);
  if (spec.type == "group") return group_leaf(spec);
  if (spec.type == "coefficients") return coefficients_leaf(spec);
  if (spec.type == "area") return area_leaf(spec);
  if (spec.type == "levels") return levels_leaf(spec);
  if (spec.type == "custom") return custom_leaf(spec);
  return radial_leaf(spec);
}

}  // namespace sparsegp
