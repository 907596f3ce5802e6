# Rows at one point are pooled into a cell: one row with their summed weight and their weighted mean of [H y]. What is
# left, the contrasts within cells, is noise alone, so nothing is lost.
#
# In an arrangement, `cell` gives each row's cell. Where the rows of a cell are only close, the function's variation
# among them adds to the variance of their contrasts, by the share `blur`.

# The `cell` and `blur` of an arrangement, or NULL if no rows pool. With `near`, rows also pool if the kernel cannot
# tell them apart beside their noise.
find_cells <- function(model, rows, near, control) {
  if (model$sigma == 0) return(NULL)
  cells <- if (near) {
    core_near_cells(model, rows[c("x", "r", "weights")], unpooled_inputs(model), control)
  } else {
    list(cell = core_equal_rows(rows$x))
  }
  if (max(cells$cell) < length(cells$cell)) Filter(length, cells)
}

# Those in which a cell's rows must be equal.
unpooled_inputs <- function(model) as.integer(union(categorical_inputs(model$layout), point_inputs(model)))

cell_weights <- function(rows, arrangement) {
  if (is.null(arrangement$cell)) return(rows$weights)
  core_cell_means(rows$x[, 0L, drop = FALSE], rows$weights, arrangement$cell, 1L)$weights
}

by_original_row <- function(values, arrangement) {
  if (is.null(arrangement$cell)) values else slice(values, arrangement$cell)
}

# Unweighted, so that cells stay in place when the weights change.
cell_inputs <- function(x, arrangement, threads = 1L) {
  if (is.null(arrangement$cell)) x else core_cell_means(x, NULL, arrangement$cell, threads)$means
}

# The cells as the core's rows, with the `contrasts` that they leave out. `x` are their inputs.
pool_rows <- function(rows, arrangement, x = cell_inputs(rows$x, arrangement, threads), threads = 1L) {
  if (is.null(arrangement$cell)) return(list(x = x, r = rows$r, weights = rows$weights, contrasts = rows$contrasts))
  pooled <- core_cell_means(rows$r, rows$weights, arrangement$cell, threads)
  precision <- contrast_precision(arrangement, nrow(x))
  within <- core_cell_deviations(rows$r, rows$weights, arrangement$cell, pooled$means, precision, threads)
  counted <- precision > 0
  contrasts <- list(
    scatter = within$scatter, count = within$count - sum(counted),
    log_det = sum(log((pooled$weights * precision)[counted])) - within$log_weights
  )
  list(x = x, r = pooled$means, weights = pooled$weights, contrasts = add_contrasts(contrasts, rows$contrasts))
}

blurred_contrasts <- function(contrasts, blur) {
  count <- contrasts$count
  list(scatter = contrasts$scatter / (1 + blur), count = count, log_det = contrasts$log_det + count * log1p(blur))
}

# For each cell, what multiplies the weights of its contrasts: 0 if it serves only as a neighbour.
contrast_precision <- function(arrangement, count) {
  rep_len((arrangement$counted %||% 1) / (1 + (arrangement$blur %||% 0)), count)
}

cell_deviations <- function(rows, cells, arrangement) rows$r - by_original_row(cells$r, arrangement)

# The columns of q that [H y] is multiplied by: the residual's, and with `trend` those of a root of Cov(beta).
basis_loadings <- function(likelihood, trend = TRUE) {
  residual <- c(-likelihood$beta, 1)
  if (trend) cbind(residual, rbind(likelihood$beta_root, numeric(length(residual) - 1L))) else cbind(residual)
}

# d value / d log s_i for the original rows, from the cells' `adjoints`. A row's noise moves its cell's noise, its
# cell's mean, and the contrasts.
row_noise_gradient <- function(adjoints, rows, cells, arrangement, reml, sigma) {
  cell <- arrangement$cell
  if (is.null(cell)) return(adjoints$noise)
  weights <- rows$weights %||% 1
  share <- weights / cells$weights[cell]
  deviations <- core_product(cell_deviations(rows, cells, arrangement), basis_loadings(adjoints, reml))
  precision <- contrast_precision(arrangement, nrow(cells$x))[cell]
  contrasts <- (precision > 0) * (1 - share) - precision * weights * rowSums(deviations^2) / sigma^2
  share * (adjoints$noise[cell] - rowSums(deviations * adjoints$solved[cell, , drop = FALSE])) + contrasts / 2
}
