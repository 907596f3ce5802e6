// The nearest rows are not always the most informative: they repeat one another, and may all speak of one term. So
// only half of a block's neighbours are the nearest. The rest are chosen from candidates one at a time, each for how
// much it lowers the block's variance.
#ifndef SPARSEGP_NEIGHBORS_CHOICE_H_
#define SPARSEGP_NEIGHBORS_CHOICE_H_

#include <vector>

#include "kernel/kernel_block.h"

namespace sparsegp {

// One thread's workspace.
class NeighborChoice {
 public:
  // `features` has a column for each row, and `noise` its noise variance.
  NeighborChoice(const Kernel& kernel, const Matrix& features, const Vector& noise)
      : features_(&features), noise_(&noise), block_(kernel) {}

  // Keeps `count` of the candidates for the given rows: the best `by_gain`, or else the nearest, which come first.
  // Returns the fall in the rows' log determinant, apart from what the two ways have in common.
  double choose(const int* rows, Index size, Index count, std::vector<int>& candidates, bool by_gain = true);

 private:
  // A pivoted Cholesky factor of the candidates' covariance, with the variances that it leaves.
  struct Conditioning {
    // The covariance is `lower` less explained explained'.
    void start(const ConstMatrixRef& lower, const ConstMatrixRef& explained, Index most);
    void add(Index pivot);

    Buffer covariance;  // Its lower triangle.
    Buffer factor;
    Index rank = 0;
    Vector left;
    Vector weights;
  };

  bool start(const int* rows, Index size, Index sure, Index count, const std::vector<int>& candidates);

  const Matrix* features_;
  const Vector* noise_;
  KernelBlock block_;
  Buffer gathered_;
  std::vector<int> members_;
  Buffer joint_;
  Conditioning alone_;
  Conditioning with_block_;
  Vector gains_;
};

}  // namespace sparsegp

#endif  // SPARSEGP_NEIGHBORS_CHOICE_H_
