#ifndef SPARSEGP_NUMERIC_QR_H_
#define SPARSEGP_NUMERIC_QR_H_

#include "numeric/dense.h"
#include "numeric/parallel.h"

namespace sparsegp {

// The R of a = QR, with the columns in their order, whatever their rank.
Matrix upper_factor(Matrix a, const Executor& executor);

}  // namespace sparsegp

#endif  // SPARSEGP_NUMERIC_QR_H_
