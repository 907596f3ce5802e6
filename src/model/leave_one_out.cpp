#include "model/whitening.h"

namespace sparsegp {

// With P = C^-1 - C^-1 H Cov(beta) H' C^-1, the residual is (P y)_i / P_ii and its variance is 1 / P_ii.
Matrix leave_one_out(Whitening& whitening, const Model& model, const Executor& executor) {
  const Likelihood likelihood(whitening.sums(model, executor), model.m(), false, executor);
  Matrix result(whitening.rows().n(), 3);
  whitening.visit_precision(model, executor,
                            [&](Range rows, const ConstMatrixRef& w, const Vector& precision, const Vector& noise) {
                              const Vector p = precision - row_norms(likelihood.loadings(w, true));
                              auto out = result.middleRows(rows.start, rows.size);
                              out.col(0) = product(w, likelihood.q.col(0)).col(0).cwiseQuotient(p);
                              out.col(1) = p.cwiseInverse();
                              out.col(2) = 1 - noise.array() * p.array();
                            });
  return result;
}

}  // namespace sparsegp
