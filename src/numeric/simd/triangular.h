// Triangular solves. See table.h.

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
