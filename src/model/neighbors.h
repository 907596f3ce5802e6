// Ranks training rows by their correlation with a query under the kernel. Ties go to the earlier row.
#ifndef SPARSEGP_MODEL_NEIGHBORS_H_
#define SPARSEGP_MODEL_NEIGHBORS_H_

#include "kernel/kernel.h"
#include "numeric/parallel.h"

namespace sparsegp {

struct NeighborQuery {
  ConstMatrixMap points;
  // Query j may take only the first limits[j] rows.
  Eigen::Map<const Eigen::VectorXi> limits;
  // A row of 1-based proposals for each query. With no columns, every row is one.
  ConstIndexMap candidates;
  Index k;
};

struct Neighbors {
  IndexMatrix rows;  // A column for each query, nearest first, 0-based and padded with -1.
  Vector reach;      // The remoteness of the k-th, which is r^2 for one radial kernel; infinite if there are fewer.
};

Neighbors rank_neighbors(const Kernel& kernel, const ConstMatrixRef& x, const NeighborQuery& query,
                         const Executor& executor);

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_NEIGHBORS_H_
