// Single passes over a block. See table.h.

inline double weigh(View out, ConstView adjoint, ConstView slope, ConstView value) {
  Vec sum = {};
  for (Index j = 0; j < out.cols; ++j) {
    Vec column_sum = {};
    for (Index i = 0; i < out.rows; i += kLanes) {
      const Index left = out.rows - i;
      const Vec weight = load(adjoint.data + j * adjoint.stride + i, left);
      column_sum += weight * load(value.data + j * value.stride + i, left);
      store(out.data + j * out.stride + i, weight * load(slope.data + j * slope.stride + i, left), left);
    }
    sum += column_sum;
  }
  return total(sum);
}

inline void row_norms(ConstView a, double* norms) {
  std::fill(norms, norms + a.rows, 0.0);
  for (Index j = 0; j < a.cols; ++j) {
    for (Index i = 0; i < a.rows; i += kLanes) {
      const Vec x = load(a.data + j * a.stride + i, a.rows - i);
      store(norms + i, load(norms + i, a.rows - i) + x * x, a.rows - i);
    }
  }
}

inline void scale_rows(View out, ConstView a, const double* scale) {
  for (Index j = 0; j < a.cols; ++j) {
    for (Index i = 0; i < a.rows; i += kLanes) {
      const Index left = a.rows - i;
      store(out.data + j * out.stride + i, load(a.data + j * a.stride + i, left) * load(scale + i, left), left);
    }
  }
}

inline void scale_rows_less(View a, const double* scale, ConstView b) {
  for (Index j = 0; j < a.cols; ++j) {
    for (Index i = 0; i < a.rows; i += kLanes) {
      const Index left = a.rows - i;
      double* out = a.data + j * a.stride + i;
      store(out, load(out, left) * load(scale + i, left) - load(b.data + j * b.stride + i, left), left);
    }
  }
}

inline void sum(View out, ConstView a, ConstView b) {
  for (Index j = 0; j < out.cols; ++j) {
    for (Index i = 0; i < out.rows; i += kLanes) {
      const Index left = out.rows - i;
      const Vec both = load(a.data + j * a.stride + i, left) + load(b.data + j * b.stride + i, left);
      store(out.data + j * out.stride + i, both, left);
    }
  }
}

// Of the square of kLanes at (i, j), of which so many rows and columns are there.
SPARSEGP_INLINE void transpose_square(const View& out, const ConstView& a, Index i, Index j, Index rows, Index cols) {
  Vec square[kLanes];
  SPARSEGP_UNROLL for (Index c = 0; c < kLanes; ++c) {
    square[c] = c < cols ? load(a.data + (j + c) * a.stride + i, rows) : Vec{};
  }
  transpose(square);
  SPARSEGP_UNROLL for (Index r = 0; r < kLanes; ++r) {
    if (r < rows) store(out.data + (i + r) * out.stride + j, square[r], cols);
  }
}

// A strip of columns at a time, so that both sides use whole cache lines.
inline void transpose(View out, ConstView a) {
  for (Index strip = 0; strip < a.cols; strip += kMostLanes) {
    for (Index i = 0; i < a.rows; i += kLanes) {
      for (Index j = strip; j < std::min(strip + kMostLanes, a.cols); j += kLanes) {
        if (i + kLanes <= a.rows && j + kLanes <= a.cols) {
          transpose_square(out, a, i, j, kLanes, kLanes);
        } else {
          transpose_square(out, a, i, j, a.rows - i, a.cols - j);
        }
      }
    }
  }
}

template <Index kVectors>
SPARSEGP_INLINE void combine_run(double* out, const Columns& a, const double* weights, Index start, Index count) {
  Vec sums[kVectors] = {};
  for (Index j = 0; j < a.count; ++j) {
    const double* column = column_at(a, j) + start;
    SPARSEGP_UNROLL for (Index v = 0; v < kVectors; ++v) sums[v] +=
        load(column + v * kLanes, count - v * kLanes) * weights[j];
  }
  SPARSEGP_UNROLL for (Index v = 0; v < kVectors; ++v) store(out + start + v * kLanes, sums[v], count - v * kLanes);
}

inline void combine(double* out, Columns a, const double* weights, Index length) {
  constexpr Index kRun = 8;
  Index i = 0;
  for (; i + kRun * kLanes <= length; i += kRun * kLanes) combine_run<kRun>(out, a, weights, i, kRun * kLanes);
  for (; i < length; i += kRun / 2 * kLanes) combine_run<kRun / 2>(out, a, weights, i, length - i);
}

inline Index find_below(const double* values, Index length, double limit) {
  Index i = 0;
  for (; i + 2 * kLanes <= length; i += 2 * kLanes) {
    if (any_below(smaller(load(values + i), load(values + i + kLanes)), splat(limit))) break;
  }
  while (i < length && !(values[i] < limit)) ++i;
  return i;
}

inline void exponentials(double* x, Index length) {
  constexpr Index kRun = std::min<Index>(kShortRun / kLanes, 4);
  for (Index i = 0; i < length; i += kRun * kLanes) {
    Vec run[kRun];
    SPARSEGP_UNROLL for (Index v = 0; v < kRun; ++v) run[v] = load(x + i + v * kLanes);
    exp_in_place(run);
    SPARSEGP_UNROLL for (Index v = 0; v < kRun; ++v) store(x + i + v * kLanes, run[v]);
  }
}

inline void logs_of_one_plus(double* u, Index length) {
  for (Index i = 0; i < length; i += kLanes) store(u + i, log_one_plus(load(u + i)));
}
