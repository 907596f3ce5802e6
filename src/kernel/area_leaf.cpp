// Areas with the covariance sd^2 Q^-1, where Q = rho (D - A) + (1 - rho) I for the adjacency A and its row sums D
// (Leroux et al. 2000). Q is sparse and its inverse is not, so a column of that is solved for only when first read.
// The code 0 is no area.
#include <Eigen/SparseCholesky>
#include <cmath>
#include <mutex>

#include "kernel/leaf.h"

namespace sparsegp {
namespace {

class AreaLeaf final : public Leaf {
 public:
  // The setting "edges" has a row for each pair of neighbours, counting from 1.
  explicit AreaLeaf(const LeafSpec& spec)
      : input_(spec.inputs.at(0)),
        sd_(spec.exactly(1, "sd")[0]),
        rho_(spec.exactly(1, "rho")[0]),
        count_(std::lround(spec.setting("count").at(0)(0))),
        edges_(spec.setting("edges").at(0).cast<int>().array() - 1),
        inverse_(count_),
        squared_(count_),
        diagonal_(count_) {
    check_spec(edges_.cols() == 2 && (edges_.array() >= 0).all() && (edges_.array() < count_).all());
  }

  [[nodiscard]] Index feature_count() const override { return 1; }

  void features(MatrixRef out, const ConstMatrixRef& x) const override {
    out = x.col(input_).array().round();
    check_spec((out.array() >= 0).all() && (out.array() <= static_cast<double>(count_)).all());
  }

  void values(MatrixRef out, const Points& points) const override {
    out.setZero();
    for (Index j = 0; j < out.cols(); ++j) {
      if (area(points.b, j) < 0) continue;
      const Vector& column = inverse_column(area(points.b, j));
      for (Index i = 0; i < out.rows(); ++i) {
        if (const Index a = area(points.a, i); a >= 0) out(i, j) = variance() * column(a);
      }
    }
  }

  void contract(const ConstMatrixRef& adjoint, const Points& points, LeafWork& /*work*/, Vector& gradient,
                MatrixRef /*b_adjoint*/) const override {
    for (Index j = 0; j < adjoint.cols(); ++j) {
      if (area(points.b, j) < 0) continue;
      const Vector& inverse = inverse_column(area(points.b, j));
      const Vector& squared = squared_column(area(points.b, j));
      double of_inverse = 0;
      double of_squared = 0;
      for (Index i = 0; i < adjoint.rows(); ++i) {
        if (const Index a = area(points.a, i); a >= 0) {
          of_inverse += adjoint(i, j) * inverse(a);
          of_squared += adjoint(i, j) * squared(a);
        }
      }
      add_gradient(of_inverse, of_squared, gradient);
    }
  }

  [[nodiscard]] Vector diagonal(const ConstMatrixRef& features) const override {
    Vector result = Vector::Zero(features.rows());
    for (Index i = 0; i < result.size(); ++i) {
      if (const Index a = area(features, i); a >= 0) result(i) = variance() * inverse_diagonal(a);
    }
    return result;
  }

  void contract_diagonal(const ConstMatrixRef& features, const Vector& adjoint, Vector& gradient) const override {
    for (Index i = 0; i < adjoint.size(); ++i) {
      if (const Index a = area(features, i); a >= 0) {
        add_gradient(adjoint(i) * inverse_column(a)(a), adjoint(i) * inverse_column(a).squaredNorm(), gradient);
      }
    }
  }

 private:
  using Sparse = Eigen::SparseMatrix<double>;
  using Factor = Eigen::SimplicialLLT<Sparse>;

  // A value for each area, which the first thread to want it computes.
  template <typename Value>
  class Lazy {
   public:
    explicit Lazy(Index count) : done_(count), values_(count) {}

    template <typename Compute>
    const Value& get(Index a, const Compute& compute) const {
      std::call_once(done_[a], [&] { values_[a] = compute(); });
      return values_[a];
    }

   private:
    mutable std::vector<std::once_flag> done_;
    mutable std::vector<Value> values_;
  };

  // From 0, or -1 for none.
  static Index area(const ConstMatrixRef& features, Index i) { return static_cast<Index>(features(i, 0)) - 1; }

  [[nodiscard]] double variance() const { return sd_.value * sd_.value; }

  // In logit(rho), dQ = (1 - rho) (Q - I), and so d Q^-1 = (1 - rho) (Q^-2 - Q^-1).
  void add_gradient(double of_inverse, double of_squared, Vector& gradient) const {
    gradient(sd_.at) += 2 * variance() * of_inverse;
    gradient(rho_.at) += (1 - rho_.value) * variance() * (of_squared - of_inverse);
  }

  const Factor& factor() const {
    std::call_once(factored_, [&] {
      std::vector<Eigen::Triplet<double>> entries;
      entries.reserve(count_ + 3 * edges_.rows());
      for (int a = 0; a < count_; ++a) entries.emplace_back(a, a, 1 - rho_.value);
      for (Index e = 0; e < edges_.rows(); ++e) {
        const int low = edges_.row(e).minCoeff();
        const int high = edges_.row(e).maxCoeff();
        entries.insert(entries.end(), {{low, low, rho_.value}, {high, high, rho_.value}, {high, low, -rho_.value}});
      }
      Sparse precision(count_, count_);
      precision.setFromTriplets(entries.begin(), entries.end());
      factor_.compute(precision);
    });
    check_spec(factor_.info() == Eigen::Success);
    return factor_;
  }

  const Vector& inverse_column(Index a) const {
    return inverse_.get(a, [&]() -> Vector { return factor().solve(Vector(Vector::Unit(count_, a))); });
  }

  const Vector& squared_column(Index a) const {
    return squared_.get(a, [&]() -> Vector { return factor().solve(inverse_column(a)); });
  }

  // A forward solve from a unit vector touches few columns of the factor, and no column need be kept.
  double inverse_diagonal(Index a) const {
    return diagonal_.get(a, [&] {
      Vector unit = Vector::Unit(count_, factor().permutationP().indices()(a));
      factor().matrixL().solveInPlace(unit);
      return unit.squaredNorm();
    });
  }

  int input_;
  Parameter sd_;
  Parameter rho_;
  Index count_;
  IndexMatrix edges_;
  mutable std::once_flag factored_;
  mutable Factor factor_;
  Lazy<Vector> inverse_;
  Lazy<Vector> squared_;
  Lazy<double> diagonal_;
};

}  // namespace

LeafPointer area_leaf(const LeafSpec& spec) { return std::make_shared<AreaLeaf>(spec); }

}  // namespace sparsegp
