// A covariance among a factor's levels: W W' + c I, rescaled so that each level has its own sd. At a low rank W has
// few columns of free weights, and c = 1. At full rank c = 0 and W is the root of a Covariance, or in fits of format 2
// unit lower triangular. A level that the fit never saw is independent of the rest, with their mean variance. The
// features are the level's rescaled row of W, and then its code.
#include <cmath>
#include <optional>

#include "kernel/covariance.h"
#include "kernel/leaf.h"

namespace sparsegp {
namespace {

class LevelsLeaf final : public Leaf {
 public:
  // The setting "entries" has the row and column of W for each free weight, counting from 1.
  explicit LevelsLeaf(const LeafSpec& spec)
      : input_(spec.inputs.at(0)),
        sds_(spec.all("sd")),
        count_(static_cast<Index>(sds_.size())),
        rank_(std::lround(spec.setting("rank").at(0)(0))),
        own_(Vector::Zero(count_ + 1)) {
    check_spec(rank_ >= 1 && rank_ <= count_);
    const double c = rank_ == count_ ? 0 : 1;
    if (spec.setting("entries").empty()) {
      check_spec(rank_ == count_);
      w_ = full_.emplace(sds_, spec.all("mixing")).root();
    } else {
      read_weights(spec);
    }
    norms_ = w_.rowwise().squaredNorm().array() + c;
    scales_.resize(count_);
    for (Index l = 0; l < count_; ++l) {
      scales_(l) = sds_[l].value / std::sqrt(norms_(l));
      own_(l) = c * scales_(l) * scales_(l);
      own_(count_) += variance(l) / static_cast<double>(count_);
    }
  }

  [[nodiscard]] Index feature_count() const override { return rank_ + 1; }

  void features(MatrixRef out, const ConstMatrixRef& x) const override {
    out.setZero();
    out.col(rank_) = x.col(input_).array().round();
    for (Index i = 0; i < x.rows(); ++i) {
      const Index l = level(out, i);
      if (l < count_) out.row(i).head(rank_) = w_.row(l) * scales_(l);
    }
  }

  void values(MatrixRef out, const Points& points) const override {
    out.setZero();
    add_product(out, points.a.leftCols(rank_), transposed(points.b.leftCols(rank_)));
    for_own_parts(points, [&](Index i, Index j, Index l) { out(i, j) += own_(l); });
  }

  void contract(const ConstMatrixRef& adjoint, const Points& points, LeafWork& /*work*/, Vector& gradient,
                MatrixRef /*b_adjoint*/) const override {
    if (full_) {
      contract_by_pair(*full_, adjoint, points, gradient);
      return;
    }
    Matrix shared = Matrix::Zero(count_ + 1, rank_);
    const auto collect = [&](const Matrix& pulled, const ConstMatrixRef& features) {
      for (Index i = 0; i < pulled.rows(); ++i) shared.row(level(features, i)) += pulled.row(i);
    };
    collect(product(adjoint, points.b.leftCols(rank_)), points.a);
    collect(inner(adjoint, points.a.leftCols(rank_)), points.b);
    Vector own = Vector::Zero(count_ + 1);
    for_own_parts(points, [&](Index i, Index j, Index l) { own(l) += adjoint(i, j); });

    // The derivative in the log of each level's scale, which its sd raises and its row's norm lowers.
    Vector by_scale(count_);
    for (Index l = 0; l < count_; ++l) {
      by_scale(l) = shared.row(l).dot(w_.row(l)) * scales_(l) + 2 * own(l) * own_(l);
      gradient(sds_[l].at) += by_scale(l) + 2 * own(count_) * variance(l) / static_cast<double>(count_);
    }
    for (Index p = 0; p < entries_.rows(); ++p) {
      const Index l = entries_(p, 0);
      gradient(weights_[p].at) += shared(l, entries_(p, 1)) * scales_(l) - by_scale(l) * weights_[p].value / norms_(l);
    }
  }

  [[nodiscard]] Vector diagonal(const ConstMatrixRef& features) const override {
    Vector result(features.rows());
    for (Index i = 0; i < result.size(); ++i) {
      const Index l = level(features, i);
      result(i) = l < count_ ? variance(l) : own_(l);
    }
    return result;
  }

  void contract_diagonal(const ConstMatrixRef& features, const Vector& adjoint, Vector& gradient) const override {
    Vector totals = Vector::Zero(count_ + 1);
    for (Index i = 0; i < adjoint.size(); ++i) totals(level(features, i)) += adjoint(i);
    for (Index l = 0; l < count_; ++l) {
      gradient(sds_[l].at) += 2 * variance(l) * (totals(l) + totals(count_) / static_cast<double>(count_));
    }
  }

 private:
  void read_weights(const LeafSpec& spec) {
    entries_ = spec.setting("entries").at(0).cast<int>().array() - 1;
    check_spec(entries_.cols() == 2);
    weights_ = spec.exactly(entries_.rows(), "mixing");
    w_.setZero(count_, rank_);
    if (rank_ == count_) w_.setIdentity();
    for (Index p = 0; p < entries_.rows(); ++p) {
      check_spec(entries_.row(p).minCoeff() >= 0 && entries_(p, 0) < count_ && entries_(p, 1) < rank_);
      w_(entries_(p, 0), entries_(p, 1)) = weights_[p].value;
    }
  }

  // Sums the adjoint over each pair of levels.
  void contract_by_pair(const Covariance& covariance, const ConstMatrixRef& adjoint, const Points& points,
                        Vector& gradient) const {
    Matrix by_column = Matrix::Zero(points.a.rows(), count_ + 1);
    for (Index j = 0; j < points.b.rows(); ++j) by_column.col(level(points.b, j)) += adjoint.col(j);
    Matrix by_pair = Matrix::Zero(count_ + 1, count_);
    for (Index i = 0; i < points.a.rows(); ++i) by_pair.row(level(points.a, i)) += by_column.row(i).head(count_);
    double unknown = 0;
    for_own_parts(points, [&](Index i, Index j, Index /*level*/) { unknown += adjoint(i, j); });
    by_pair.diagonal().array() += unknown / static_cast<double>(count_);
    covariance.add_gradient(by_pair.topRows(count_), gradient);
  }

  [[nodiscard]] double variance(Index l) const { return sds_[l].value * sds_[l].value; }

  // From 0, or count_ for any level that is not known.
  template <typename Features>
  [[nodiscard]] Index level(const Features& features, Index i) const {
    const double code = features(i, rank_);
    return code >= 1 && code <= static_cast<double>(count_) ? static_cast<Index>(code) - 1 : count_;
  }

  // Visits the pairs of one level, where that level has variance that it shares with no other.
  template <typename Visit>
  void for_own_parts(const Points& points, const Visit& visit) const {
    for (Index j = 0; j < points.b.rows(); ++j) {
      const Index l = level(points.b, j);
      if (own_(l) == 0) continue;
      for (Index i = 0; i < points.a.rows(); ++i) {
        if (points.a(i, rank_) == points.b(j, rank_)) visit(i, j, l);
      }
    }
  }

  int input_;
  Parameters sds_;
  Index count_;
  Index rank_;
  std::optional<Covariance> full_;
  IndexMatrix entries_;
  Parameters weights_;
  Matrix w_;
  Vector own_;     // The variance that each level does not share, and then that of an unknown one.
  Vector norms_;   // The diagonal of W W' + c I.
  Vector scales_;  // sd / sqrt(norm)
};

}  // namespace

LeafPointer levels_leaf(const LeafSpec& spec) { return std::make_shared<LevelsLeaf>(spec); }

}  // namespace sparsegp
