// A block of kernel values out, a block of adjoints in. No matrix of derivatives per parameter is ever formed.
#ifndef SPARSEGP_KERNEL_KERNEL_BLOCK_H_
#define SPARSEGP_KERNEL_KERNEL_BLOCK_H_

#include <vector>

#include "kernel/kernel.h"

namespace sparsegp {

// One thread's workspace. `a` and `b` hold features, a row for each point.
class KernelBlock {
 public:
  explicit KernelBlock(const Kernel& kernel) : kernel_(&kernel), leaves_(kernel.leaves().size()) {}

  // out = k(a, b)
  void values(MatrixRef out, const ConstMatrixRef& a, const ConstMatrixRef& b, Part part = Part::kFull);

  // k(a, b), keeping what contract() needs. The result lasts until the next call.
  MatrixMap prepare(const ConstMatrixRef& a, const ConstMatrixRef& b, Part part = Part::kFull);

  // After prepare(), adds the derivative of sum(adjoint * k(a, b)) in the log parameters to `gradient`, and that in the
  // features of b to `b_adjoint` if given. Under kLower the adjoint must be zero above the diagonal.
  void contract(const ConstMatrixRef& adjoint, const ConstMatrixRef& a, const ConstMatrixRef& b, Vector& gradient,
                Matrix* b_adjoint = nullptr, Part part = Part::kFull);

  // out = the derivative of k(a, b) as a moves along `tangents`.
  void slopes(MatrixRef out, const ConstMatrixRef& a, const ConstMatrixRef& tangents, const ConstMatrixRef& b);

 private:
  struct LeafBuffers {
    Buffer value;
    Buffer slope;
    Buffer shape;
  };

  void evaluate_leaves(const ConstMatrixRef& a, const ConstMatrixRef& b, Part part, bool derivatives);
  void add_terms(MatrixRef out, int through_leaf, const ConstMatrixRef* in_place_of_leaf);
  MatrixMap slope_of(int leaf);
  void contract_radial(int l, const ConstMatrixRef& adjoint, const ConstMatrixRef& a, const ConstMatrixRef& b,
                       Vector& gradient, Matrix* b_adjoint, Part part);

  const Kernel* kernel_;
  std::vector<LeafBuffers> leaves_;
  Buffer total_;
  Buffer term_;
  Buffer weighted_;
  Buffer moments_;
};

}  // namespace sparsegp

#endif  // SPARSEGP_KERNEL_KERNEL_BLOCK_H_
