# A grid halves the inputs' box again and again (see src/neighbors/grid.h). It is plain data, so any process can find
# the cells of its own rows. It holds a `sample` of the rows for their density, and its cells have at most its `loss`.

# For n rows like the `sample` between the `corners`, whose typical `noise` variance sets how fine it is.
plan_grid <- function(model, noise, sample, corners, n) {
  codes <- unpooled_inputs(model)
  plan <- core_plan_grid(model, noise, sample, codes, corners, n)
  c(plan, list(codes = codes, sample = sample, stands_for = n / nrow(sample)))
}

# Where no grid is fine enough, only equal rows share a cell.
grid_cells <- function(grid, x) {
  if (!length(grid$cuts)) return(core_equal_rows(x))
  cell <- core_grid_cells(grid, grid$loss, x)
  if (length(grid$codes)) core_equal_rows(cbind(cell, x[, grid$codes, drop = FALSE])) else cell
}

# The mean share by which the function's variation within the cells adds to the variance of their contrasts.
grid_blur <- function(grid, x) {
  cell <- grid_cells(grid, x)
  cells <- core_cell_means(x, NULL, cell, 1L)
  squares <- core_product((x - cells$means[cell, , drop = FALSE])^2, 1 / grid$reach^2)
  losses <- cells$weights * (2 * core_cell_means(squares, NULL, cell, 1L)$means)^(grid$power / 2) / 2
  sum(losses) / max(length(cell) - length(losses), 1)
}

# By about what log factor the cells of one model are wider or narrower than those of another.
cell_size_change <- function(model, other, rows) {
  rows <- subset_of(rows, seq_len(min(nrow(rows$x), 256L)))
  steps <- lapply(list(model, other), function(one) {
    grid <- plan_grid(one, one$sigma^2 / mean(rows$weights %||% 1), rows$x, column_ranges(rows$x), 1)
    smooth <- setdiff(seq_along(grid$reach), grid$codes)
    sqrt(sum((grid$width / grid$reach)[smooth]^2)) / grid$loss^(1 / grid$power)
  })
  abs(log(steps[[1L]] / steps[[2L]]))
}

# Patches are boxes of a grid, spread at random. Their rows are few, but as dense as all the rows are.
# The search takes so many `rows` in about `count` patches. Each patch has about `sampled_rows` of the grid's sample.
patch_settings <- list(rows = 5e5, count = 256, sampled_rows = 22)

# Those that hold about `size` of n rows, of which x is a shuffled sample. Each has one of the `anchors`.
plan_patches <- function(model, x, n, size) {
  sample <- x[seq_len(min(nrow(x), patch_settings$sampled_rows * patch_settings$count * n / size)), , drop = FALSE]
  corners <- column_ranges(sample)
  # Every patch should hold every level.
  corners[, unpooled_inputs(model)] <- 0
  grid <- plan_grid(model, Inf, sample, corners, n)
  patch <- core_grid_cells(grid, Inf, sample)
  count <- which.max(cumsum(tabulate(patch)) >= min(size / n, 1) * length(patch))
  list(grid = grid, anchors = sample[match(seq_len(count), patch), , drop = FALSE])
}

in_patches <- function(patches, x) {
  count <- nrow(patches$anchors)
  core_grid_cells(patches$grid, Inf, rbind(patches$anchors, x))[-seq_len(count)] <= count
}

# About `size` of the shuffled rows x, in patches; or NULL if that would not leave out most of them.
patch_rows <- function(model, x, size) {
  if (nrow(x) <= 2 * size) return(NULL)
  patches <- plan_patches(model, x, nrow(x), size)
  unlist(lapply(row_blocks(x), function(rows) rows[in_patches(patches, x[rows, , drop = FALSE])]))
}
