// Working state shared by the files that implement Posterior.
#ifndef SPARSEGP_MODEL_POSTERIOR_PARTS_H_
#define SPARSEGP_MODEL_POSTERIOR_PARTS_H_

#include "model/posterior.h"

namespace sparsegp {

struct Posterior::Workspace {
  Workspace(const Target& wanted, const Model& model, const RowColumns& columns)
      : target(wanted), neighborhood(model, columns) {}

  TargetBlock target;
  Neighborhood neighborhood;
  Buffer stacked;
  Buffer cross;
};

// The joint covariance is the (conditioned) prior - explained explained' + loadings loadings'.
struct Posterior::Joint {
  Matrix loadings;
  Matrix explained;
  Matrix weights;  // For vecchia, a column b for each point.
};

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_POSTERIOR_PARTS_H_
