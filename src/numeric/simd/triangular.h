// Triangular solves and the small Cholesky factorisation. See table.h.

// x_j = (x_j - sum_{l < j} x_l t_lj) / t_jj, for many rows at once. Solved columns go into the packed panel as they
// appear, so the solve runs at the speed of a product. `step` is the distance from t_lj to t_(l+1)j.
inline void solve_panel(View x, const double* t, Index step, Index stride, double* panel) {
  for (Index j = 0; j < x.cols; j += kTileCols) {
    const double* columns[kTileCols];
    point_at_columns(columns, t + j * stride, stride, x.cols - j);
    double reciprocal[kTileCols];
    SPARSEGP_UNROLL for (Index c = 0; c < kTileCols; ++c) {
      reciprocal[c] = 1 / columns[c][std::min(j + c, x.cols - 1) * step];
    }
    for (Index i = 0; i < x.rows; i += kTileRows) {
      double* strip = panel + i * x.cols;
      double* corner = x.data + j * x.stride + i;
      prefetch_tile(corner, x.stride);
      Tile<kTileVectors> tile;
      multiply_tile(tile, strip, kTileRows, columns, step, j);
      SPARSEGP_UNROLL for (Index c = 0; c < kTileCols; ++c) {
        if (j + c >= x.cols) break;
        SPARSEGP_UNROLL for (Index v = 0; v < kTileVectors; ++v) {
          double* out = corner + c * x.stride + v * kLanes;
          const Index left = x.rows - i - v * kLanes;
          Vec value = load(out, left) - tile.at[c][v];
          SPARSEGP_UNROLL for (Index l = 0; l < c; ++l) value -= tile.at[l][v] * columns[c][(j + l) * step];
          tile.at[c][v] = value * reciprocal[c];
          store(out, tile.at[c][v], left);
          store(strip + (j + c) * kTileRows + v * kLanes, tile.at[c][v]);
        }
      }
    }
  }
}

inline void solve(View x, ConstView t, bool upper) {
  const std::unique_ptr<Panel> panel(new Panel);
  // A lower triangle read backwards is an upper one.
  const Index start = upper ? 0 : x.cols - 1;
  const Index step = upper ? 1 : -1;
  for (Index i = 0; i < x.rows; i += kPanelRows) {
    solve_panel({x.data + start * x.stride + i, std::min(kPanelRows, x.rows - i), x.cols, step * x.stride},
                t.data + start * (t.stride + 1), step, step * t.stride, panel->values);
  }
}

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
