// A leaf is a kernel that is no sum or product, at given parameter values. It turns each point's inputs into a few
// features once, and works on those from then on.
#ifndef SPARSEGP_KERNEL_LEAF_H_
#define SPARSEGP_KERNEL_LEAF_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "numeric/dense.h"

namespace sparsegp {

// A parameter's position in the gradient, and its value. Gradients are in the logs of positive parameters.
struct Parameter {
  Index at;
  double value;
};
using Parameters = std::vector<Parameter>;

// The user's kernel between the rows of two matrices of inputs, at the given parameter values.
using CustomFunction = std::function<Matrix(const ConstMatrixRef&, const ConstMatrixRef&, const Vector&)>;

// What a leaf is made from. Each type looks up what it needs by name; a name that is not there has no elements.
struct LeafSpec {
  std::string type;
  std::vector<int> inputs;  // Columns of x; the last `categorical` hold level codes.
  Index categorical = 0;
  Vector center;  // For each of `inputs`.
  std::map<std::string, Parameters> parameters;
  std::map<std::string, std::vector<Matrix>> settings;
  CustomFunction function;

  [[nodiscard]] Index input_count() const { return static_cast<Index>(inputs.size()); }
  [[nodiscard]] Parameters all(const std::string& name) const;
  [[nodiscard]] Parameters exactly(Index count, const std::string& name) const;
  [[nodiscard]] std::vector<Matrix> setting(const std::string& name) const;
};

// Throws unless a leaf's description is consistent.
void check_spec(bool holds);

// One thread's memory for one leaf. `value` holds the latest block, and the rest is the leaf's own.
struct LeafWork {
  Buffer value;
  Buffer slope;
  Buffer shape;
  Buffer weighted;
  Buffer moments;
  Buffer a_pull;
  Buffer b_pull;
};

// Two sets of points, as a row of the leaf's features for each. Under kLower only the lower triangle is wanted.
struct Points {
  ConstMatrixRef a;
  ConstMatrixRef b;
  Part part;
};

class Leaf {
 public:
  virtual ~Leaf() = default;

  [[nodiscard]] virtual Index feature_count() const = 0;
  virtual void features(MatrixRef out, const ConstMatrixRef& x) const = 0;
  // Coordinates in which nearer points are more correlated, in length-scale units. There may be none.
  [[nodiscard]] virtual Matrix embedding(const ConstMatrixRef& features) const { return Matrix(features.rows(), 0); }

  // out = k(a, b)
  virtual void values(MatrixRef out, const Points& points) const = 0;
  // The same into work.value, along with whatever contract() and slopes() will need.
  virtual void prepare(const Points& points, LeafWork& work) const {
    values(work.value.shape(points.a.rows(), points.b.rows()), points);
  }
  // Adds the derivative of sum(adjoint * k(a, b)) in the parameters to `gradient`, and that in the features of b to
  // `b_adjoint` unless it has no rows.
  virtual void contract(const ConstMatrixRef& adjoint, const Points& points, LeafWork& work, Vector& gradient,
                        MatrixRef b_adjoint) const = 0;

  // k(x, x), and its share of the gradient.
  [[nodiscard]] virtual Vector diagonal(const ConstMatrixRef& features) const = 0;
  virtual void contract_diagonal(const ConstMatrixRef& features, const Vector& adjoint, Vector& gradient) const = 0;

  // The rest are derivatives in the inputs, which a leaf of categories alone does not have. Each `out` starts as zero.

  // How the features change as the inputs move along `direction`.
  virtual void tangents(MatrixRef /*out*/, const ConstMatrixRef& /*features*/,
                        const ConstMatrixRef& /*direction*/) const {}
  // The transpose of tangents(): adds the adjoint of the inputs, given that of the features.
  virtual void add_input_adjoint(Matrix& /*inputs*/, const ConstMatrixRef& /*features*/,
                                 const ConstMatrixRef& /*adjoint*/) const {}
  // After prepare(), the derivative of k(a, b) as a moves along `tangents`.
  virtual void slopes(MatrixRef /*out*/, const Points& /*points*/, const ConstMatrixRef& /*tangents*/,
                      LeafWork& /*work*/) const {}
  // Two columns: the derivative of k(x, x') at x = x' as one argument moves along `tangents`, and as both do.
  virtual void diagonal_slopes(MatrixRef /*out*/, const ConstMatrixRef& /*features*/,
                               const ConstMatrixRef& /*tangents*/) const {}
};

using LeafPointer = std::shared_ptr<const Leaf>;

// Each is in the file of its name.
LeafPointer radial_leaf(const LeafSpec& spec);
LeafPointer periodic_leaf(const LeafSpec& spec);
LeafPointer linear_leaf(const LeafSpec& spec);
LeafPointer group_leaf(const LeafSpec& spec);
LeafPointer coefficients_leaf(const LeafSpec& spec);
LeafPointer area_leaf(const LeafSpec& spec);
LeafPointer levels_leaf(const LeafSpec& spec);
LeafPointer custom_leaf(const LeafSpec& spec);

// By its type. One that has no file of its own is radial, and is looked up in profiles.cpp.
LeafPointer make_leaf(const LeafSpec& spec);

}  // namespace sparsegp

#endif  // SPARSEGP_KERNEL_LEAF_H_
