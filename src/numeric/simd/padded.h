// The Cholesky factor of a small padded matrix, and what goes with it. Vectors must be no wider than kPad. See table.h.

static_assert(kLanes <= kPad && kTileCols == kPad);

// Takes the j finished columns out of columns j to j + 3, from row i down.
template <Index kVectors>
SPARSEGP_INLINE void update_tile(View a, Index i, Index j) {
  const double* rows[kTileCols];
  point_at_columns(rows, a.data + j, 1, kTileCols);
  Tile<kVectors> tile;
  multiply_tile(tile, a.data + i, a.stride, rows, a.stride, j);
  SPARSEGP_UNROLL for (Index c = 0; c < kTileCols; ++c) {
    SPARSEGP_UNROLL for (Index v = 0; v < kVectors; ++v) {
      double* out = a.data + (j + c) * a.stride + i + v * kLanes;
      store(out, load(out) - tile.at[c][v]);
    }
  }
}

// Factors the kPad x kPad corner as M D M', which keeps the square roots off the chain of dependent steps.
SPARSEGP_INLINE bool factor_corner(double* corner, Index stride, double (&l)[kPad][kPad], double (&reciprocal)[kPad]) {
  double unit[kPad][kPad];
  bool positive = true;
  SPARSEGP_UNROLL for (Index c = 0; c < kPad; ++c) {
    SPARSEGP_UNROLL for (Index r = c; r < kPad; ++r) {
      l[c][r] = corner[c * stride + r];
      SPARSEGP_UNROLL for (Index k = 0; k < c; ++k) l[c][r] -= l[k][r] * unit[k][c];
    }
    positive = positive && l[c][c] > 0;
    reciprocal[c] = 1 / l[c][c];
    SPARSEGP_UNROLL for (Index r = c + 1; r < kPad; ++r) unit[c][r] = l[c][r] * reciprocal[c];
  }
  if (!positive) return false;
  SPARSEGP_UNROLL for (Index c = 0; c < kPad; ++c) {
    reciprocal[c] *= root(splat(l[c][c]))[0];
    SPARSEGP_UNROLL for (Index r = c; r < kPad; ++r) {
      l[c][r] *= reciprocal[c];
      corner[c * stride + r] = l[c][r];
    }
  }
  return true;
}

inline bool factor(View a) {
  for (Index j = 0; j < a.cols; j += kPad) {
    Index i = j;
    for (; i + kTileRows <= a.rows; i += kTileRows) update_tile<kTileVectors>(a, i, j);
    if (a.rows - i == 2 * kLanes) update_tile<2>(a, i, j);
    if (a.rows - i == kLanes) update_tile<1>(a, i, j);

    double* columns = a.data + j * a.stride;
    double l[kPad][kPad];
    double reciprocal[kPad];
    if (!factor_corner(columns + j, a.stride, l, reciprocal)) return false;
    for (i = j + kPad; i < a.rows; i += kLanes) {
      Vec solved[kPad];
      SPARSEGP_UNROLL for (Index c = 0; c < kPad; ++c) {
        Vec value = load(columns + c * a.stride + i);
        SPARSEGP_UNROLL for (Index k = 0; k < c; ++k) value -= solved[k] * l[k][c];
        solved[c] = value * reciprocal[c];
        store(columns + c * a.stride + i, solved[c]);
      }
    }
  }
  return true;
}

inline void forward_substitute(ConstView l, double* x) {
  for (Index j = 0; j < l.cols; j += kPad) {
    const double* columns = l.data + j * l.stride;
    double solved[kPad];
    SPARSEGP_UNROLL for (Index c = 0; c < kPad; ++c) {
      double value = x[j + c];
      SPARSEGP_UNROLL for (Index k = 0; k < c; ++k) value -= solved[k] * columns[k * l.stride + j + c];
      solved[c] = value * (1 / columns[c * l.stride + j + c]);
      x[j + c] = solved[c];
    }
    for (Index i = j + kPad; i < l.rows; i += kLanes) {
      Vec value = load(x + i);
      SPARSEGP_UNROLL for (Index c = 0; c < kPad; ++c) value -= load(columns + c * l.stride + i) * solved[c];
      store(x + i, value);
    }
  }
}

inline void back_substitute(ConstView l, double* x) {
  for (Index j = l.cols - kPad; j >= 0; j -= kPad) {
    const double* columns = l.data + j * l.stride;
    Vec sums[kPad] = {};
    for (Index i = l.rows - kLanes; i >= j + kPad; i -= kLanes) {
      SPARSEGP_UNROLL for (Index c = 0; c < kPad; ++c) sums[c] += load(columns + c * l.stride + i) * load(x + i);
    }
    double solved[kPad];
    SPARSEGP_UNROLL for (Index c = 0; c < kPad; c += kLanes) store(solved + c, load(x + j + c) - lane_sums(sums + c));
    SPARSEGP_UNROLL for (Index c = kPad - 1; c >= 0; --c) {
      SPARSEGP_UNROLL for (Index k = kPad - 1; k > c; --k) solved[c] -= solved[k] * columns[c * l.stride + j + k];
      solved[c] *= 1 / columns[c * l.stride + j + c];
      x[j + c] = solved[c];
    }
  }
}

inline void symmetric_outer(View out, const double* y, const double* t) {
  constexpr double kShares[] = {0, 0, 0, 0.5, 1, 1, 1};
  for (Index j = 0; j < out.cols; j += kPad) {
    double* columns = out.data + j * out.stride;
    for (Index i = 0; i < j; i += kLanes) {
      SPARSEGP_UNROLL for (Index c = 0; c < kPad; ++c) store(columns + c * out.stride + i, Vec{});
    }
    Vec y_at[kPad];
    Vec t_at[kPad];
    SPARSEGP_UNROLL for (Index c = 0; c < kPad; ++c) {
      y_at[c] = splat(y[j + c]);
      t_at[c] = splat(t[j + c]);
    }
    for (Index i = j; i < out.rows; i += kLanes) {
      const Vec y_down = load(y + i);
      const Vec t_down = load(t + i);
      SPARSEGP_UNROLL for (Index c = 0; c < kPad; ++c) {
        Vec value = y_down * t_at[c] + t_down * y_at[c];
        if (i < j + kPad) value *= load(kShares + kPad - 1 + (i - j) - c);
        store(columns + c * out.stride + i, value);
      }
    }
  }
}

constexpr PaddedOps kPaddedOps = {factor, forward_substitute, back_substitute, symmetric_outer};
