// z' C z, for correlated coefficients with the covariance C. The features are the loads z = (1, inputs) T, with T the
// setting "transform". Times a group leaf, it gives each level its own coefficients.
#include "kernel/covariance.h"
#include "kernel/leaf.h"

namespace sparsegp {
namespace {

class CoefficientsLeaf final : public Leaf {
 public:
  explicit CoefficientsLeaf(const LeafSpec& spec)
      : inputs_(spec.inputs),
        transform_(spec.setting("transform").at(0)),
        covariance_(spec.all("sd"), spec.all("mixing")) {
    check_spec(spec.categorical == 0 && transform_.rows() == spec.input_count() + 1 &&
               transform_.cols() == covariance_.size());
  }

  [[nodiscard]] Index feature_count() const override { return covariance_.size(); }

  void features(MatrixRef out, const ConstMatrixRef& x) const override {
    out.rowwise() = transform_.row(0);
    add_loads(out, x);
  }

  void values(MatrixRef out, const Points& points) const override {
    out.setZero();
    add_product(out, points.a, transposed(product(points.b, covariance_.matrix())));
  }

  void contract(const ConstMatrixRef& adjoint, const Points& points, LeafWork& /*work*/, Vector& gradient,
                MatrixRef b_adjoint) const override {
    const Matrix pulled = inner(adjoint, points.a);
    covariance_.add_gradient(inner(pulled, points.b), gradient);
    if (b_adjoint.rows() > 0) add_product(b_adjoint, pulled, covariance_.matrix());
  }

  [[nodiscard]] Vector diagonal(const ConstMatrixRef& features) const override {
    return row_norms(product(features, covariance_.root()));
  }

  void contract_diagonal(const ConstMatrixRef& features, const Vector& adjoint, Vector& gradient) const override {
    const Matrix weighted = adjoint.asDiagonal() * features;
    covariance_.add_gradient(inner(weighted, features), gradient);
  }

  void tangents(MatrixRef out, const ConstMatrixRef& /*features*/, const ConstMatrixRef& direction) const override {
    add_loads(out, direction);
  }

  void add_input_adjoint(Matrix& inputs, const ConstMatrixRef& /*features*/,
                         const ConstMatrixRef& adjoint) const override {
    for (Index c = 1; c < transform_.rows(); ++c) {
      for (Index j = 0; j < adjoint.cols(); ++j) inputs.col(inputs_[c - 1]) += adjoint.col(j) * transform_(c, j);
    }
  }

  void slopes(MatrixRef out, const Points& points, const ConstMatrixRef& tangents, LeafWork& /*work*/) const override {
    values(out, {tangents, points.b, Part::kFull});
  }

  void diagonal_slopes(MatrixRef out, const ConstMatrixRef& features, const ConstMatrixRef& tangents) const override {
    out.col(0) = product(tangents, covariance_.matrix()).cwiseProduct(features).rowwise().sum();
    out.col(1) = diagonal(tangents);
  }

 private:
  void add_loads(MatrixRef out, const ConstMatrixRef& x) const {
    for (Index c = 1; c < transform_.rows(); ++c) {
      for (Index j = 0; j < out.cols(); ++j) out.col(j) += x.col(inputs_[c - 1]) * transform_(c, j);
    }
  }

  std::vector<int> inputs_;
  Matrix transform_;
  Covariance covariance_;
};

}  // namespace

LeafPointer coefficients_leaf(const LeafSpec& spec) { return std::make_shared<CoefficientsLeaf>(spec); }

}  // namespace sparsegp
