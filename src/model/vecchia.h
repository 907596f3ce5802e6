// vecchia: each block of rows is whitened given its neighbours. With L L' = R on the neighbours and then the block, and
// T' the block's rows of L^-1, the block's innovations are E = W T.
#ifndef SPARSEGP_MODEL_VECCHIA_H_
#define SPARSEGP_MODEL_VECCHIA_H_

#include <optional>
#include <vector>

#include "model/block_factor.h"

namespace sparsegp {

class BlockWhitening : public Whitening {
 public:
  // Up to `cache` bytes of the blocks' factors are kept from the first pass for the second.
  BlockWhitening(Rows rows, Blocks blocks, double cache);

  // Each row given the other members of its block. It does not need the first pass.
  LeftOut left_out(const Model& model, const Likelihood& likelihood, const Executor& executor) override;
  // The listed rows given all others under the likelihood's own Lambda. That is coarser, but agrees with its B.
  LeftOut left_out_as_fitted(const Model& model, const Likelihood& likelihood, const std::vector<int>& which,
                             const Executor& executor);
  // After sums(): Cov(y)^-1 x under the approximation.
  Matrix solve(const Model& model, const Likelihood& likelihood, const ConstMatrixRef& x, const Executor& executor);

 private:
  struct Workspace;
  struct Share;
  struct Total;

  Sums whitened_sums(const Model& model, const Executor& executor) override;
  Gradient whitened_gradient(const Model& model, const Likelihood& likelihood, RowAdjoints* by_row,
                             const Executor& executor) override;

  void fill_columns(const Model& model, const Executor& executor);
  void plan_cache(Index m);
  void gather(Neighborhood& neighborhood, Index block) const {
    neighborhood.gather(blocks_.members_of(block), blocks_.size_of(block), blocks_.own[block]);
  }
  // Where the block's factor is kept, or null.
  double* kept(Index block) {
    return block < static_cast<Index>(kept_starts_.size()) ? kept_.data() + kept_starts_[block] : nullptr;
  }
  static void add_block_gradient(Workspace& work, const Model& model, const ConstMatrixRef& sums_adjoint,
                                 Gradient& part);
  Gradient inducing_gradient(const Model& model, const Executor& executor);

  // Rows are renumbered in the order of their blocks, so that neighbours are near in memory.
  std::vector<int> order_;
  Blocks blocks_;
  double cache_;
  RowColumns columns_;
  Vector kept_;
  std::vector<Index> kept_starts_;
  Matrix adjoints_;  // For each row, V^ above what RowAdjoints holds.
  std::optional<BlockFactor> factor_;
};

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_VECCHIA_H_
