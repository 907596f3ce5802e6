// Operations on matrices that fit the cache, which therefore are not packed. See table.h.

constexpr Index kSmallVectors = kLanes == 8 ? 4 : 3;

// kVectors vectors down each of kPad columns. Unless it is whole, the last vector has `left` elements.
template <Index kVectors, bool kWhole>
struct SmallTile {
  Index left;
  Vec at[kPad][kVectors];

  SPARSEGP_INLINE Vec get(const double* column, Index v) const {
    return kWhole || v + 1 < kVectors ? load(column + v * kLanes) : load_part(column + v * kLanes, left);
  }

  SPARSEGP_INLINE void put(double* column, Index v, Vec x) const {
    if (kWhole || v + 1 < kVectors) {
      store(column + v * kLanes, x);
    } else {
      store_part(column + v * kLanes, x, left);
    }
  }

  SPARSEGP_INLINE void clear() {
    SPARSEGP_UNROLL for (auto& column : at) { SPARSEGP_UNROLL for (Vec& value : column) value = Vec{}; }
  }

  // Adds the column times b[c][offset] to each column c.
  SPARSEGP_INLINE void add(const double* column, const double* const (&b)[kPad], Index offset) {
    Vec down[kVectors];
    SPARSEGP_UNROLL for (Index v = 0; v < kVectors; ++v) down[v] = in_register(get(column, v));
    SPARSEGP_UNROLL for (Index c = 0; c < kPad; ++c) {
      const Vec weight = splat(b[c][offset]);
      SPARSEGP_UNROLL for (Index v = 0; v < kVectors; ++v) at[c][v] += down[v] * weight;
    }
  }
};

template <Index kVectors, typename Job>
SPARSEGP_INLINE void last_strip(const Job& job, Index first, Index rows) {
  if (rows == kVectors * kLanes) {
    job.template run<kVectors, true>(first, kLanes);
  } else if (rows > (kVectors - 1) * kLanes) {
    job.template run<kVectors, false>(first, rows - (kVectors - 1) * kLanes);
  } else if constexpr (kVectors > 1) {
    last_strip<kVectors - 1>(job, first, rows);
  }
}

// Runs a job on the rows from `first` to `last`, a tile's height at a time.
template <typename Job>
SPARSEGP_INLINE void for_strips(const Job& job, Index first, Index last) {
  constexpr Index kRows = kSmallVectors * kLanes;
  for (; first + kRows < last; first += kRows) job.template run<kSmallVectors, true>(first, kLanes);
  last_strip<kSmallVectors>(job, first, last - first);
}

// Columns j to j + 3 of c += alpha a b.
struct ProductStrip {
  const View& c;
  const Columns& a;
  const Stepped& b;
  double alpha;
  bool adds;
  Index j;

  template <Index kVectors, bool kWhole>
  void run(Index i, Index left) const {
    const double* columns[kPad];
    point_at_columns(columns, b.data + j * b.column_step, b.column_step, c.cols - j);
    SmallTile<kVectors, kWhole> tile;
    tile.left = left;
    tile.clear();
    if (a.picks == nullptr) {
      for (Index k = 0; k < a.count; ++k) tile.add(a.data + k * a.stride + i, columns, k * b.row_step);
    } else {
      for (Index k = 0; k < a.count; ++k) tile.add(a.data + a.picks[k] * a.stride + i, columns, k * b.row_step);
    }
    const Vec scale = splat(alpha);
    double* out = c.data + j * c.stride + i;
    const bool is_added = adds;
    const Index stride = c.stride;
    const Index width = c.cols - j;
    SPARSEGP_UNROLL for (Index col = 0; col < kPad; ++col) {
      if (col >= width) break;
      SPARSEGP_UNROLL for (Index v = 0; v < kVectors; ++v) {
        tile.put(out + col * stride, v, (is_added ? tile.get(out + col * stride, v) : Vec{}) + tile.at[col][v] * scale);
      }
    }
  }
};

inline void small_product(View c, Columns a, Stepped b, double alpha, Part part, bool adds) {
  if (part == Part::kLower) {
    for (Index j = 0; j < c.cols; j += kPad) for_strips(ProductStrip{c, a, b, alpha, adds, j}, j - j % kLanes, c.rows);
    return;
  }
  // A strip of a stays in the first-level cache while it meets every column of b.
  for (Index i = 0; i < c.rows; i += kSmallVectors * kLanes) {
    const Index last = std::min(i + kSmallVectors * kLanes, c.rows);
    for (Index j = 0; j < c.cols; j += kPad) for_strips(ProductStrip{c, a, b, alpha, adds, j}, i, last);
  }
}

// Factors the kPad x kPad corner as M D M', which keeps the square roots off the chain of dependent steps.
SPARSEGP_INLINE bool factor_corner(const double* corner, Index stride, double (&l)[kPad][kPad],
                                   double (&reciprocal)[kPad]) {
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
    SPARSEGP_UNROLL for (Index r = c; r < kPad; ++r) l[c][r] *= reciprocal[c];
  }
  return true;
}

// Vectors start at multiples of their width, so some elements above the diagonal are overwritten.
inline bool factor(View a) {
  for (Index j = 0; j < a.cols; j += kPad) {
    const Index top = j - j % kLanes;
    const Columns finished{a.data, a.stride, nullptr, j};
    const Stepped rows{a.data, a.stride, 1};
    if (j > 0) for_strips(ProductStrip{a, finished, rows, -1, true, j}, top, a.rows);

    double* columns = a.data + j * a.stride;
    double l[kPad][kPad];
    double reciprocal[kPad];
    if (!factor_corner(columns + j, a.stride, l, reciprocal)) return false;
    for (Index i = top; i < a.rows; i += kLanes) {
      Vec solved[kPad];
      SPARSEGP_UNROLL for (Index c = 0; c < kPad; ++c) {
        Vec value = load(columns + c * a.stride + i, a.rows - i);
        SPARSEGP_UNROLL for (Index k = 0; k < c; ++k) value -= solved[k] * l[k][c];
        solved[c] = value * reciprocal[c];
        store(columns + c * a.stride + i, solved[c], a.rows - i);
      }
    }
    SPARSEGP_UNROLL for (Index c = 0; c < kPad; ++c) columns[c * a.stride + j + c] = l[c][c];
  }
  return true;
}

// x = x t^-1 for an upper triangle t.
struct SolveStrip {
  View x;
  Stepped t;

  template <Index kVectors, bool kWhole>
  void run(Index i, Index left) const {
    double* const first = x.data + i;
    const Index stride = x.stride;
    const Index step = t.row_step;
    for (Index j = 0; j < x.cols; j += kPad) {
      const double* columns[kPad];
      point_at_columns(columns, t.data + j * t.column_step, t.column_step, kPad);
      SmallTile<kVectors, kWhole> tile;
      tile.left = left;
      tile.clear();
      for (Index k = 0; k < j; ++k) tile.add(first + k * stride, columns, k * step);
      SPARSEGP_UNROLL for (Index c = 0; c < kPad; ++c) {
        const double reciprocal = 1 / columns[c][(j + c) * step];
        SPARSEGP_UNROLL for (Index v = 0; v < kVectors; ++v) {
          Vec value = tile.get(first + (j + c) * stride, v) - tile.at[c][v];
          SPARSEGP_UNROLL for (Index l = 0; l < c; ++l) value -= tile.at[l][v] * columns[c][(j + l) * step];
          tile.at[c][v] = value * reciprocal;
        }
      }
      SPARSEGP_UNROLL for (Index c = 0; c < kPad; ++c) {
        SPARSEGP_UNROLL for (Index v = 0; v < kVectors; ++v) tile.put(first + (j + c) * stride, v, tile.at[c][v]);
      }
    }
  }
};

inline void whiten_small(View x, ConstView l) { for_strips(SolveStrip{x, {l.data, l.stride, 1}}, 0, x.rows); }

// A lower triangle read backwards is an upper one.
inline void unwhiten_small(View x, ConstView l) {
  if (x.cols == 0) return;
  const Index last = x.cols - 1;
  const View backwards{x.data + last * x.stride, x.rows, x.cols, -x.stride};
  for_strips(SolveStrip{backwards, {l.data + last * (l.stride + 1), -1, -l.stride}}, 0, x.rows);
}

template <Index kPoints>
struct DistanceStrip {
  double* out;
  ConstView a;
  ConstView b;

  template <Index kVectors, bool kWhole>
  void run(Index i, Index left) const {
    SmallTile<kVectors, kWhole> tile;
    tile.left = left;
    Vec least[kVectors];
    SPARSEGP_UNROLL for (Vec& value : least) value = splat(__builtin_inf());
    for (Index j = 0; j < b.rows; j += kPoints) {
      const double* points[kPoints];
      point_at_columns(points, b.data + j, 1, b.rows - j);
      tile.clear();
      for (Index d = 0; d < a.cols; ++d) {
        SPARSEGP_UNROLL for (Index v = 0; v < kVectors; ++v) {
          const Vec down = tile.get(a.data + d * a.stride + i, v);
          SPARSEGP_UNROLL for (Index c = 0; c < kPoints; ++c) {
            const Vec difference = down - points[c][d * b.stride];
            tile.at[c][v] += difference * difference;
          }
        }
      }
      SPARSEGP_UNROLL for (Index c = 0; c < kPoints; ++c) {
        SPARSEGP_UNROLL for (Index v = 0; v < kVectors; ++v) least[v] = smaller(tile.at[c][v], least[v]);
      }
    }
    SPARSEGP_UNROLL for (Index v = 0; v < kVectors; ++v) tile.put(out + i, v, least[v]);
  }
};

inline void least_distances(double* out, ConstView a, ConstView b) {
  if (b.rows == 1) {
    for_strips(DistanceStrip<1>{out, a, b}, 0, a.rows);
  } else {
    for_strips(DistanceStrip<kPad>{out, a, b}, 0, a.rows);
  }
}

inline double box_distance(const double* a, const double* b, Index dimensions) {
  Vec sum = {};
  for (Index c = 0; c < dimensions; c += kLanes) {
    const Index left = dimensions - c;
    const Vec before = load(a + dimensions + c, left) - load(b + c, left);
    const Vec after = load(b + dimensions + c, left) - load(a + c, left);
    const Vec gap = smaller(smaller(before, after), Vec{});
    sum += gap * gap;
  }
  return total(sum);
}
