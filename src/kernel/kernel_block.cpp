#include "kernel/kernel_block.h"

namespace sparsegp {

Points KernelBlock::points_of(int leaf, const ConstMatrixRef& a, const ConstMatrixRef& b, Part part) const {
  return {kernel_->columns_of_leaf(a, leaf), kernel_->columns_of_leaf(b, leaf), part};
}

Buffer& KernelBlock::value_of(int slot) {
  return slot < kernel_->leaf_count() ? leaves_[slot].value : slots_[slot].value;
}

void KernelBlock::run_steps(MatrixRef out) {
  for (int slot = kernel_->leaf_count(); slot < kernel_->slot_count(); ++slot) {
    const Kernel::Step& step = kernel_->step_of(slot);
    MatrixRef result = slot == kernel_->result_ ? out : MatrixRef(value_of(slot).shape(out.rows(), out.cols()));
    if (step.is_product) {
      result = value_of(step.left).get().cwiseProduct(value_of(step.right).get());
    } else {
      ops().sum(view(result), const_view(value_of(step.left).get()), const_view(value_of(step.right).get()));
    }
  }
}

void KernelBlock::values(MatrixRef out, const ConstMatrixRef& a, const ConstMatrixRef& b, Part part) {
  if (kernel_->result_ < 0) out.setZero();
  for (int l = 0; l < kernel_->leaf_count(); ++l) {
    if (kernel_->uses_[l] == 0) continue;
    kernel_->leaves_[l]->values(l == kernel_->result_ ? out : MatrixRef(value_of(l).shape(a.rows(), b.rows())),
                                points_of(l, a, b, part));
  }
  run_steps(out);
}

MatrixMap KernelBlock::prepare(const ConstMatrixRef& a, const ConstMatrixRef& b, Part part) {
  if (kernel_->result_ < 0) return derivative_.shape(a.rows(), b.rows()).setZero();
  for (int l = 0; l < kernel_->leaf_count(); ++l) {
    if (kernel_->uses_[l] > 0) kernel_->leaves_[l]->prepare(points_of(l, a, b, part), leaves_[l]);
  }
  MatrixMap result = value_of(kernel_->result_).shape(a.rows(), b.rows());
  run_steps(result);
  return result;
}

template <typename Visit>
void KernelBlock::pass_down(int slot, const ConstMatrixRef& adjoint, const Visit& visit) {
  if (slot < kernel_->leaf_count()) {
    if (kernel_->uses_[slot] == 1) {
      visit(slot, adjoint);
    } else {
      slots_[slot].adjoint.get() += adjoint;
    }
    return;
  }
  const Kernel::Step& step = kernel_->step_of(slot);
  if (!step.is_product) {
    pass_down(step.left, adjoint, visit);
    pass_down(step.right, adjoint, visit);
    return;
  }
  MatrixMap through = slots_[slot].adjoint.shape(adjoint.rows(), adjoint.cols());
  through = adjoint.cwiseProduct(value_of(step.right).get());
  pass_down(step.left, through, visit);
  through = adjoint.cwiseProduct(value_of(step.left).get());
  pass_down(step.right, through, visit);
}

template <typename Visit>
void KernelBlock::for_leaf_adjoints(const ConstMatrixRef& adjoint, const Visit& visit) {
  if (kernel_->result_ < 0) return;
  for (int l = 0; l < kernel_->leaf_count(); ++l) {
    if (kernel_->uses_[l] > 1) slots_[l].adjoint.shape(adjoint.rows(), adjoint.cols()).setZero();
  }
  pass_down(kernel_->result_, adjoint, visit);
  for (int l = 0; l < kernel_->leaf_count(); ++l) {
    if (kernel_->uses_[l] > 1) visit(l, slots_[l].adjoint.get());
  }
}

void KernelBlock::contract(const ConstMatrixRef& adjoint, const ConstMatrixRef& a, const ConstMatrixRef& b,
                           Vector& gradient, Matrix* b_adjoint, Part part) {
  Matrix none(0, kernel_->feature_count());
  Matrix& moved = b_adjoint != nullptr ? *b_adjoint : none;
  for_leaf_adjoints(adjoint, [&](int l, const ConstMatrixRef& own) {
    kernel_->leaves_[l]->contract(own, points_of(l, a, b, part), leaves_[l], gradient,
                                  kernel_->columns_of_leaf(moved, l));
  });
}

// By the chain rule: the adjoint of a leaf, given ones for the kernel's, is the kernel's derivative in that leaf.
void KernelBlock::slopes(MatrixRef out, const ConstMatrixRef& a, const ConstMatrixRef& tangents,
                         const ConstMatrixRef& b) {
  prepare(a, b);
  out.setZero();
  for_leaf_adjoints(ones_.shape(a.rows(), b.rows()).setOnes(), [&](int l, const ConstMatrixRef& own) {
    MatrixMap derivative = derivative_.shape(a.rows(), b.rows()).setZero();
    kernel_->leaves_[l]->slopes(derivative, points_of(l, a, b, Part::kFull), kernel_->columns_of_leaf(tangents, l),
                                leaves_[l]);
    out += own.cwiseProduct(derivative);
  });
}

}  // namespace sparsegp
