// A term of the kernel that has a form (see forms.h) is carried by its coefficients, beside the inducing points. Each
// coefficient of each level has a column of W, in which a row has its load. Neighbours and inducing points then serve
// only the other terms.
#ifndef SPARSEGP_MODEL_CARRIED_H_
#define SPARSEGP_MODEL_CARRIED_H_

#include <functional>
#include <optional>
#include <vector>

#include "model/model.h"

namespace sparsegp {

// The nonzero entries of some rows of W in the carried columns, with a column for each row.
struct Loads {
  IndexMatrix columns;
  Matrix values;
};

// The level of a row of x, from 0; or nothing if the term has no columns for it.
std::optional<int> level_of(const CarriedTerm& term, const ConstMatrixRef& x, Index row);

// Of one term, in its own columns. A row of an unknown level has loads of 0.
Loads term_loads(const CarriedTerm& term, const ConstMatrixRef& x);
Index loads_per_row(const Model& model);
// Of all terms, for training rows, in the columns of a W that has `responses` columns of [H y].
Loads row_loads(const Model& model, const ConstMatrixRef& x, Index responses);

// Gathers the entries of W' Lambda^-1 W that involve a carried column.
class CarriedSums {
 public:
  CarriedSums(const Model& model, Index responses);

  // For independent rows, with their plain columns `w`.
  void add_rows(const Loads& loads, const ConstMatrixRef& w, const Vector& precisions);
  // For the products of some `columns` of W with the last of them, which are the carried ones in rising order.
  void add_products(const std::vector<int>& columns, const ConstMatrixRef& products);
  // The whole sums, given the lower triangle of those over the plain columns.
  [[nodiscard]] Sums joined(Sums plain) const;

 private:
  [[nodiscard]] double* column_of(Index column) {
    return &products_(0, column < products_.rows() ? column - m_ : column - m_ - responses_);
  }

  Index m_;
  Index dense_count_;
  Index responses_;
  // The dense columns by the carried ones. Two dense carried columns add to just one of their two entries.
  Matrix products_;
  SymmetricSum sparse_;
};

// A task's share of the sums. What it has for the carried columns is added to the one CarriedSums in its turn.
struct SumsShare {
  SumsShare& operator+=(const SumsShare& other) {
    plain += other.plain;
    for (const auto& add : other.additions) add();
    return *this;
  }

  Sums plain;
  std::vector<std::function<void()>> additions{};
};

}  // namespace sparsegp

#endif  // SPARSEGP_MODEL_CARRIED_H_
