#include "model/carried.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace sparsegp {
namespace {

// Returns whether every row's level is known.
bool fill_loads(const CarriedTerm& term, const ConstMatrixRef& x, Index first, IndexMatrixRef columns,
                MatrixRef values) {
  term.form->fill(x, columns, values);
  if (!term.factor && !term.multiplier) {
    columns.array() += static_cast<int>(first);
    return true;
  }
  bool all_known = true;
  for (Index i = 0; i < x.rows(); ++i) {
    const std::optional<int> level = level_of(term, x, i);
    all_known = all_known && level;
    const double multiplier = !level ? 0 : term.multiplier ? x(i, *term.multiplier) : 1;
    const auto shift = static_cast<int>(first + level.value_or(0) * term.m());
    for (Index k = 0; k < columns.rows(); ++k) {
      columns(k, i) += shift;
      values(k, i) *= multiplier;
    }
  }
  return all_known;
}

}  // namespace

std::optional<int> level_of(const CarriedTerm& term, const ConstMatrixRef& x, Index row) {
  double code = term.factor ? x(row, *term.factor) : 1;
  if (term.areas && term.areas->by && code >= 1)
    code += static_cast<double>(term.areas->count) * (x(row, *term.areas->by) - 1);
  if (code >= 1 && code <= static_cast<double>(term.levels)) return static_cast<int>(code) - 1;
  return std::nullopt;
}

Loads term_loads(const CarriedTerm& term, const ConstMatrixRef& x) {
  Loads loads{IndexMatrix(term.form->width(), x.rows()), Matrix(term.form->width(), x.rows())};
  fill_loads(term, x, 0, loads.columns, loads.values);
  return loads;
}

Index loads_per_row(const Model& model) {
  Index width = 0;
  for (const CarriedTerm& term : model.carried) width += term.form->width();
  return width;
}

Loads row_loads(const Model& model, const ConstMatrixRef& x, Index responses) {
  const Index width = loads_per_row(model);
  Loads loads{IndexMatrix(width, x.rows()), Matrix(width, x.rows())};
  Index at = 0;
  for (const CarriedTerm& term : model.carried) {
    const Index first = model.m() + term.first + (term.is_sparse ? model.dense_count() + responses : 0);
    const Index count = term.form->width();
    if (!fill_loads(term, x, first, loads.columns.middleRows(at, count), loads.values.middleRows(at, count))) {
      throw std::invalid_argument("sparsegp: a row is of none of its term's levels");
    }
    at += count;
  }
  return loads;
}

CarriedSums::CarriedSums(const Model& model, Index responses)
    : m_(model.m()),
      dense_count_(model.dense_count()),
      responses_(responses),
      products_(Matrix::Zero(m_ + dense_count_ + responses, dense_count_ + model.sparse_count())) {}

void CarriedSums::add_rows(const Loads& loads, const ConstMatrixRef& w, const Vector& precisions) {
  const auto width = static_cast<int>(products_.rows());
  const Index count = loads.values.rows();
  const Matrix plain = transposed(w);
  for (Index i = 0; i < plain.cols(); ++i) {
    const int* columns = &loads.columns(0, i);
    const double* values = &loads.values(0, i);
    // The dense terms come first.
    const Index dense = std::count_if(columns, columns + count, [width](int column) { return column < width; });
    for (Index a = 0; a < count; ++a) {
      const double load = values[a] * precisions(i);
      double* sums = column_of(columns[a]);
      for (Index k = 0; k < m_; ++k) sums[k] += load * plain(k, i);
      for (Index k = m_; k < plain.rows(); ++k) sums[k + dense_count_] += load * plain(k, i);
      const Index both_dense = std::min(a + 1, dense);
#pragma GCC unroll 4
      for (Index b = 0; b < both_dense; ++b) sums[columns[b]] += load * values[b];
      for (Index b = dense; b <= a; ++b) sparse_.add(columns[a] - width, columns[b] - width, load * values[b]);
    }
  }
}

void CarriedSums::add_products(const std::vector<int>& columns, const ConstMatrixRef& products) {
  const auto width = static_cast<int>(products_.rows());
  const Index plain = m_ + responses_;
  for (Index j = 0; j < products.cols(); ++j) {
    const int own = columns[plain + j];
    double* sums = column_of(own);
    Index i = 0;
    for (; i <= plain + j && columns[i] < width; ++i) sums[columns[i]] += products(i, j);
    for (; i <= plain + j; ++i) sparse_.add(own - width, columns[i] - width, products(i, j));
  }
}

Sums CarriedSums::joined(Sums plain) const {
  if (products_.cols() == 0) {
    mirror(plain.s);
    return plain;
  }
  const Matrix corners = std::exchange(plain.s, Matrix::Zero(products_.rows(), products_.rows()));
  plain.s.middleCols(m_, dense_count_) = products_.leftCols(dense_count_);
  const Vector diagonal = plain.s.diagonal();
  plain.s += transposed(plain.s);
  plain.s.diagonal() = diagonal;
  plain.s.topLeftCorner(m_, m_) = corners.topLeftCorner(m_, m_);
  plain.s.bottomLeftCorner(responses_, m_) = corners.bottomLeftCorner(responses_, m_);
  plain.s.bottomRightCorner(responses_, responses_) = corners.bottomRightCorner(responses_, responses_);
  mirror(plain.s);
  plain.cross = products_.rightCols(products_.cols() - dense_count_);
  plain.sparse = sparse_.entries();
  return plain;
}

}  // namespace sparsegp
