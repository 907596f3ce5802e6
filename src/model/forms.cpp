#include "model/forms.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <stdexcept>
#include <utility>

namespace sparsegp {
namespace {

class LinearForm final : public Form {
 public:
  LinearForm(std::vector<int> inputs, Matrix transform)
      : inputs_(std::move(inputs)), transform_(std::move(transform)) {}

  [[nodiscard]] Index width() const override { return transform_.cols(); }
  [[nodiscard]] bool is_exact() const override { return true; }

  void fill(const ConstMatrixRef& x, IndexMatrixRef columns, MatrixRef values) const override {
    for (int k = 0; k < width(); ++k) {
      columns.row(k).setConstant(k);
      values.row(k).setConstant(transform_(0, k));
      Index row = 0;
      for (const int input : inputs_) values.row(k) += transform_(++row, k) * x.col(input).transpose();
    }
  }

 private:
  std::vector<int> inputs_;
  Matrix transform_;
};

class KnotsForm final : public Form {
 public:
  KnotsForm(int input, Vector knots, double period)
      : input_(input),
        knots_(std::move(knots)),
        period_(period),
        intervals_(static_cast<int>(knots_.size()) - 2 * kDegree - 1),
        inverse_spans_(Matrix::Zero(kDegree, knots_.size())) {
    for (int degree = 1; degree <= kDegree; ++degree) {
      for (Index j = 0; j + degree < knots_.size(); ++j) {
        if (knots_(j + degree) > knots_(j)) inverse_spans_(degree - 1, j) = 1 / (knots_(j + degree) - knots_(j));
      }
    }
  }

  [[nodiscard]] Index width() const override { return kDegree + 1; }

  void fill(const ConstMatrixRef& x, IndexMatrixRef columns, MatrixRef values) const override {
    Vector at = x.col(input_);
    if (period_ > 0) at.array() -= period_ * ((at.array() - knots_(kDegree)) / period_).floor();
    const std::vector<int> intervals = intervals_of(at);
    for (Index i = 0; i < x.rows(); ++i) {
      const int interval = intervals[i];
      const std::array<double, kDegree + 1> splines = splines_at<kDegree>(at(i), interval);
      for (int k = 0; k <= kDegree; ++k) {
        columns(k, i) = period_ > 0 ? (interval + k) % intervals_ : interval + k;
        values(k, i) = splines[k];
      }
    }
  }

 private:
  static constexpr int kDegree = 3;

  // Binary searches in step and without branches, so that none waits for its own last comparison.
  [[nodiscard]] std::vector<int> intervals_of(const Vector& at) const {
    std::vector<int> first(at.size());
    for (int length = intervals_; length > 1; length -= length / 2) {
      const int half = length / 2;
      const double* middles = knots_.data() + kDegree + half;
      for (Index i = 0; i < at.size(); ++i) first[i] += half * static_cast<int>(middles[first[i]] <= at(i));
    }
    return first;
  }

  // The recurrence of de Boor (1972).
  template <int Degree>
  [[nodiscard]] std::array<double, Degree + 1> splines_at(double at, int interval) const {
    if constexpr (Degree == 0) {
      return {1};
    } else {
      const std::array<double, Degree> lower = splines_at<Degree - 1>(at, interval);
      std::array<double, Degree + 1> splines{};
#pragma GCC unroll 3
      for (int k = 0; k < Degree; ++k) {
        const int first = interval + kDegree + 1 + k - Degree;
        const double share = lower[k] * inverse_spans_(Degree - 1, first);
        splines[k] += (knots_(first + Degree) - at) * share;
        splines[k + 1] = (at - knots_(first)) * share;
      }
      return splines;
    }
  }

  int input_;
  Vector knots_;
  double period_;
  int intervals_;
  Matrix inverse_spans_;
};

class PointsForm final : public Form {
 public:
  PointsForm(std::vector<int> inputs, const ConstMatrixRef& points) : inputs_(std::move(inputs)) {
    std::vector<double> key;
    for (int i = 0; i < points.rows(); ++i) numbers_.emplace(key_of(points, i, key), i);
  }

  [[nodiscard]] Index width() const override { return 1; }

  void fill(const ConstMatrixRef& x, IndexMatrixRef columns, MatrixRef values) const override {
    std::vector<double> key;
    for (Index i = 0; i < x.rows(); ++i) {
      const auto point = numbers_.find(key_of(x, i, key));
      if (point == numbers_.end()) throw std::invalid_argument("sparsegp: a row is at none of its term's points");
      columns(0, i) = point->second;
    }
    values.setOnes();
  }

 private:
  const std::vector<double>& key_of(const ConstMatrixRef& x, Index row, std::vector<double>& key) const {
    key.clear();
    for (const int input : inputs_) key.push_back(x(row, input));
    return key;
  }

  std::vector<int> inputs_;
  std::map<std::vector<double>, int> numbers_;
};

}  // namespace

FormPointer linear_form(std::vector<int> inputs, Matrix transform) {
  return std::make_shared<LinearForm>(std::move(inputs), std::move(transform));
}

FormPointer knots_form(int input, Vector knots, double period) {
  return std::make_shared<KnotsForm>(input, std::move(knots), period);
}

FormPointer points_form(std::vector<int> inputs, const ConstMatrixRef& points) {
  return std::make_shared<PointsForm>(std::move(inputs), points);
}

}  // namespace sparsegp
