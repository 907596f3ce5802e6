# Bringing the rows of all parts to one process: some of them as they are, or all of them pooled into the cells of a
# grid (see R/engine-grid.R). A `recipe` has the `design` and the `basis` of all n rows, and says whether cells take
# the `mean` of the response.

# A share of the rows' design, or NULL: of those in any `patches`, and that many kept rows `before` each part.
collect_rows <- function(job, recipe, share, before, patches = NULL) {
  stack_rows(lapply(job$pieces, function(place) {
    visit_piece(job, place, function(piece) {
      built <- whole_design(job, piece, recipe$design)
      if (!nrow(built$x)) return(NULL)
      wanted <- is_sampled(built$h, recipe, share, before[place$id] + place$kept[1L])
      subset_of(built, which(if (is.null(patches)) wanted else wanted & in_patches(patches, built$x)))
    })
  }))
}

# A sample takes about this many rows of each rare level of the basis, or all that it has.
rare_level_rows <- 30

# Steps of the golden ratio spread evenly over any stretch of rows, and fall in with no period. Rows of high leverage
# are likelier, so that the sample sets every coefficient.
is_sampled <- function(h, recipe, share, first) {
  if (share >= 1) return(rep(TRUE, nrow(h)))
  leverage <- rowSums(conditioned_basis(recipe$basis, h)^2) / recipe$n
  ((first + seq_len(nrow(h))) * (sqrt(5) - 1) / 2) %% 1 < pmax(share, rare_level_rows * leverage)
}

# As piece_design(), with an offset for each row.
whole_design <- function(job, piece, design) {
  built <- piece_design(piece, design, job$na_policy)
  replace(built, "offset", list(rep_len(built$offset, nrow(built$x))))
}

# The rows' cells, or NULL if there are no rows, or FALSE if there are more than `most` cells.
pool_pieces <- function(job, recipe, grid, most) {
  cells <- NULL
  waiting <- list()
  for (i in seq_along(job$pieces)) {
    waiting[[length(waiting) + 1L]] <- visit_piece(job, job$pieces[[i]], function(piece) {
      poolable_rows(whole_design(job, piece, recipe$design), recipe)
    })
    # Each merge goes through the cells again, so it waits for as many rows.
    count <- sum(vapply(waiting, function(rows) nrow(rows$x), 0))
    if (count < NROW(cells$x) && i < length(job$pieces)) next
    cells <- merge_cells(c(list(cells), waiting), recipe, grid, job$control)
    waiting <- list()
    if (NROW(cells$x) > most) return(FALSE)
    collect_garbage(job$store, 32 * (length(cells$x) + length(cells$r)))
  }
  cells
}

# A Gaussian response pools by its mean. Under a family, rows pool only with those of the same basis, offset and
# response, and then count as that many copies.
poolable_rows <- function(built, recipe) {
  if (!nrow(built$x)) return(NULL)
  weights <- built$weights %||% rep(1, nrow(built$x))
  if (recipe$mean) return(conditioned_rows(recipe$basis, built$x, built$h, built$y - built$offset, weights))
  list(x = built$x, r = cbind(built$h, built$offset, built$y, deparse.level = 0L), weights = weights)
}

# The design of cells that did not pool by their mean.
unpacked_cells <- function(cells, recipe) {
  p <- length(recipe$basis$shift)
  y <- cells$r[, -seq_len(p + 1L)]
  list(x = cells$x, h = cells$r[, seq_len(p), drop = FALSE], offset = cells$r[, p + 1L], y = y, weights = cells$weights)
}

# Sets of rows or of cells, as one set of cells.
merge_cells <- function(sets, recipe, grid, control) {
  rows <- stack_rows(sets)
  if (is.null(rows)) return(NULL)
  cell <- grid_cells(grid, rows$x)
  if (!recipe$mean) cell <- core_equal_rows(cbind(cell, rows$r))
  threads <- thread_count(control)
  x <- structure(core_cell_means(rows$x, rows$weights, cell, threads)$means, dimnames = list(NULL, colnames(rows$x)))
  pool_rows(rows, list(cell = cell), x, threads)
}
