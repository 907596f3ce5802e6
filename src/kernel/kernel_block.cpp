#include "kernel/kernel_block.h"

#include <algorithm>

namespace sparsegp {
namespace {

ConstView coordinates(const Leaf& leaf, const ConstMatrixRef& features) {
  return const_view(features.middleCols(leaf.offset, leaf.dimensions));
}

// For these, -2 dk/dr^2 is k itself.
bool is_gaussian(const Leaf& leaf) { return leaf.family == Family::kGaussian || leaf.family == Family::kPeriodic; }

// out = a b' over the leaf's coordinates.
void set_dot_products(MatrixRef out, const Leaf& leaf, const ConstMatrixRef& a, const ConstMatrixRef& b) {
  out.setZero();
  add_product(out, a.middleCols(leaf.offset, leaf.dimensions), transposed(b.middleCols(leaf.offset, leaf.dimensions)));
}

void evaluate_leaf(const Leaf& leaf, MatrixRef value, const ConstMatrixRef& a, const ConstMatrixRef& b, Part part,
                   double* slope = nullptr, double* shape = nullptr) {
  if (leaf.family == Family::kLinear) {
    set_dot_products(value, leaf, a, b);
  } else {
    ops().radial(leaf.radial(), coordinates(leaf, a), coordinates(leaf, b), part, {view(value), slope, shape});
  }
}

void contract_linear(const Leaf& leaf, const ConstMatrixRef& adjoint, const ConstMatrixRef& a, const ConstMatrixRef& b,
                     Vector& gradient, Matrix* b_adjoint) {
  const Matrix pulled = inner(adjoint, a.middleCols(leaf.offset, leaf.dimensions));
  for (Index c = 0; c < leaf.dimensions; ++c) {
    gradient(leaf.lengthscales[c]) -= 2 * pulled.col(c).dot(b.col(leaf.offset + c));
  }
  if (b_adjoint != nullptr) b_adjoint->middleCols(leaf.offset, leaf.dimensions) += pulled;
}

// dk/dlog(period) = k (s - t) sin(s - t) / lengthscale^2 for angles s and t, which expands into products of features.
double period_gradient(const Leaf& leaf, const ConstMatrixRef& weighted, const ConstMatrixRef& a,
                       const ConstMatrixRef& b) {
  const Index d = leaf.input_count();
  const Matrix pulled = inner(weighted, a.middleCols(leaf.offset, 4 * d));
  const auto pair = [&](Index of_a, Index of_b) {
    return pulled.middleCols(of_a * d, d).cwiseProduct(b.middleCols(leaf.offset + of_b * d, d)).sum();
  };
  return pair(3, 0) - pair(2, 1) - pair(1, 2) + pair(0, 3);
}

}  // namespace

void KernelBlock::evaluate_leaves(const ConstMatrixRef& a, const ConstMatrixRef& b, Part part, bool derivatives) {
  auto buffers = leaves_.begin();
  for (const Leaf& leaf : kernel_->leaves()) {
    const bool slope = derivatives && !is_gaussian(leaf) && leaf.family != Family::kLinear;
    const bool shape = derivatives && leaf.family == Family::kRationalQuadratic;
    evaluate_leaf(leaf, buffers->value.shape(a.rows(), b.rows()), a, b, part,
                  slope ? buffers->slope.shape(a.rows(), b.rows()).data() : nullptr,
                  shape ? buffers->shape.shape(a.rows(), b.rows()).data() : nullptr);
    ++buffers;
  }
}

// Adds every term to `out`; or, by the product rule, the terms that hold one leaf, with another block in its place.
void KernelBlock::add_terms(MatrixRef out, int through_leaf, const ConstMatrixRef* in_place_of_leaf) {
  const auto factor = [&](int leaf) {
    return leaf == through_leaf ? *in_place_of_leaf : ConstMatrixRef(leaves_[leaf].value.get());
  };
  for (const Term& term : kernel_->terms()) {
    if (through_leaf >= 0 && std::find(term.begin(), term.end(), through_leaf) == term.end()) continue;
    if (term.size() == 1) {
      out += factor(term[0]);
    } else if (term.size() == 2) {
      out += factor(term[0]).cwiseProduct(factor(term[1]));
    } else {
      MatrixMap running = term_.shape(out.rows(), out.cols());
      running.setOnes();
      for (const int leaf : term) running.array() *= factor(leaf).array();
      out += running;
    }
  }
}

MatrixMap KernelBlock::slope_of(int leaf) {
  return is_gaussian(kernel_->leaves()[leaf]) ? leaves_[leaf].value.get() : leaves_[leaf].slope.get();
}

void KernelBlock::values(MatrixRef out, const ConstMatrixRef& a, const ConstMatrixRef& b, Part part) {
  if (kernel_->is_single_leaf()) {
    evaluate_leaf(kernel_->leaves()[0], out, a, b, part);
    return;
  }
  evaluate_leaves(a, b, part, false);
  out.setZero();
  add_terms(out, -1, nullptr);
}

MatrixMap KernelBlock::prepare(const ConstMatrixRef& a, const ConstMatrixRef& b, Part part) {
  evaluate_leaves(a, b, part, true);
  if (kernel_->is_single_leaf()) return leaves_[0].value.get();
  MatrixMap total = total_.shape(a.rows(), b.rows());
  total.setZero();
  add_terms(total, -1, nullptr);
  return total;
}

void KernelBlock::contract_radial(int l, const ConstMatrixRef& adjoint, const ConstMatrixRef& a,
                                  const ConstMatrixRef& b, Vector& gradient, Matrix* b_adjoint, Part part) {
  const Leaf& leaf = kernel_->leaves()[l];
  if (leaf.family == Family::kRationalQuadratic) {
    gradient(leaf.shape) += adjoint.cwiseProduct(leaves_[l].shape.get()).sum();
  }
  // dk/dlog(lengthscale) is the slope times that coordinate's share of r^2.
  MatrixMap weighted = weighted_.shape(a.rows(), b.rows());
  gradient(leaf.sd) +=
      2 * ops().weigh(view(weighted), const_view(adjoint), const_view(slope_of(l)), const_view(leaves_[l].value.get()));
  double* moments = moments_.shape(leaf.dimensions, 1).data();
  ops().squared_moments(leaf.radial(), const_view(weighted), coordinates(leaf, a), coordinates(leaf, b), part, moments);
  for (Index c = 0; c < leaf.dimensions; ++c) gradient(leaf.lengthscales[c % leaf.input_count()]) += moments[c];
  if (leaf.family == Family::kPeriodic) gradient(leaf.shape) += period_gradient(leaf, weighted, a, b);

  if (b_adjoint == nullptr) return;
  // dk/db = slope (a - b)
  const Index numeric = leaf.dimensions - leaf.categorical;
  add_inner(b_adjoint->middleCols(leaf.offset, numeric), weighted, a.middleCols(leaf.offset, numeric));
  const Matrix totals = inner(weighted, Matrix::Ones(a.rows(), 1));
  for (Index c = leaf.offset; c < leaf.offset + numeric; ++c) b_adjoint->col(c) -= totals.col(0).cwiseProduct(b.col(c));
}

void KernelBlock::contract(const ConstMatrixRef& adjoint, const ConstMatrixRef& a, const ConstMatrixRef& b,
                           Vector& gradient, Matrix* b_adjoint, Part part) {
  const auto contract_leaf = [&](int l, const ConstMatrixRef& leaf_adjoint) {
    if (kernel_->leaves()[l].family == Family::kLinear) {
      contract_linear(kernel_->leaves()[l], leaf_adjoint, a, b, gradient, b_adjoint);
    } else {
      contract_radial(l, leaf_adjoint, a, b, gradient, b_adjoint, part);
    }
  };
  const std::vector<Term>& terms = kernel_->terms();
  for (int l = 0; l < static_cast<int>(leaves_.size()); ++l) {
    const auto stands_alone = [l](const Term& term) { return term.size() == 1 && term[0] == l; };
    if (std::any_of(terms.begin(), terms.end(), stands_alone)) {
      contract_leaf(l, adjoint);
    } else {
      MatrixMap through_products = total_.shape(a.rows(), b.rows());
      through_products.setZero();
      add_terms(through_products, l, &adjoint);
      contract_leaf(l, through_products);
    }
  }
}

void KernelBlock::slopes(MatrixRef out, const ConstMatrixRef& a, const ConstMatrixRef& tangents,
                         const ConstMatrixRef& b) {
  evaluate_leaves(a, b, Part::kFull, true);
  out.setZero();
  MatrixMap derivative = weighted_.shape(a.rows(), b.rows());
  for (int l = 0; l < static_cast<int>(leaves_.size()); ++l) {
    const Leaf& leaf = kernel_->leaves()[l];
    if (leaf.family == Family::kLinear) {
      set_dot_products(derivative, leaf, tangents, b);
    } else {
      // dk/da = slope (b - a)
      derivative.setZero();
      for (Index c = leaf.offset; c < leaf.offset + leaf.dimensions - leaf.categorical; ++c) {
        for (Index j = 0; j < b.rows(); ++j) {
          derivative.col(j).array() += (b(j, c) - a.col(c).array()) * tangents.col(c).array();
        }
      }
      derivative.array() *= slope_of(l).array();
    }
    const ConstMatrixRef in_place_of_leaf(derivative);
    add_terms(out, l, &in_place_of_leaf);
  }
}

}  // namespace sparsegp
