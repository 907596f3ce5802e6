# An arrangement is how rows are handed to the core. It is plain data, and NULL where there is nothing to arrange.
#   cell, blur   for pooled rows, see R/engine-pooling.R
#   blocks       under "vecchia", blocks of nearby cells. `members` lists each block's neighbours and then its own
#                cells, `sizes` and `own` count them, and `turns` give the order in which blocks are conditioned.
#   k            the accuracy that the blocks were made for
#   counted      in a sample, whether each cell is a block's own and not only a neighbour

# The numbers of `rows` in a block and of its `neighbors` that are about as accurate as k neighbours for each row.
# What `inducing` points leave is of shorter range, so the rows of a block have fewer useful neighbours in common.
block_plan <- function(k, count, control, size = count, skip = 0, surrounds = FALSE, inducing = 0) {
  whole <- k >= count - 1
  rows <- if (whole) count else if (k >= 8) min(8 * round(k / 15), 128) else max(k %/% 2, 1)
  neighbors <- if (whole) 0 else if (k >= 8) 4 * ceiling(0.4 * k * (1 + min(inducing / 280, 0.9))) else k + rows - 1
  list(
    rows = rows, neighbors = neighbors, size = min(size, count), skip = min(skip, count), seed = control$seed,
    surrounds = surrounds
  )
}

# Under a factor with many levels, the most correlated rows can all be of other levels, and the level's own effect would
# be lost. So the search keeps a share of the neighbours for each of the model's `factors`.
with_factors <- function(model, x) {
  seen <- unlist(lapply(model$layout$leaves, function(leaf) if (leaf$type != "group") leaf$inputs))
  model$factors <- Filter(function(j) max(x[, j]) > 10, as.integer(intersect(categorical_inputs(model$layout), seen)))
  model
}

# `...` go to block_plan().
find_blocks <- function(model, cells, k, control, ...) {
  plan <- block_plan(k, nrow(cells$x), control, ...)
  level <- if (k > 0 && plan$neighbors > 0) small_levels(model$layout, cells$x, k)
  if (!is.null(level)) return(level_blocks(level, plan))
  if (!length(model$layout$terms)) plan$neighbors <- 0
  noise <- if (!plan$surrounds) rep_len(model$sigma^2 / (cells$weights %||% 1), nrow(cells$x))
  core_blocks(with_factors(model, cells$x), cells$x, noise, plan, control)
}

# Each row's level of a factor between whose levels every term is zero, if a new point's neighbours would hold any one
# level whole; or NULL.
small_levels <- function(layout, x, k) {
  for (factor in Reduce(intersect, lapply(layout$terms, separating_factors, layout = layout))) {
    if (max(tabulate(x[, factor])) <= prediction_neighbors(k)) return(as.integer(x[, factor]))
  }
  NULL
}

# Blocks of whole levels need no neighbours, and are exact. Levels go by their first rows, and so in a random order.
level_blocks <- function(level, plan) {
  level <- match(level, unique(level))
  counts <- tabulate(level)
  before <- cumsum(counts) - counts
  kept <- before >= plan$skip & before < plan$skip + plan$size
  own <- as.vector(rowsum(counts[kept], before[kept] %/% plan$rows))
  members <- order(level)
  list(members = members[kept[level[members]]], sizes = own, own = own, turns = seq_along(own))
}

# A new point has no later rows to make up for what its neighbours miss, so it takes more of them than the fit's k.
prediction_neighbors <- function(k) max(k, min(5L * k, 150L))

arrange_rows <- function(model, rows, k, control, ...) {
  if (is_low_rank(model$method)) return(NULL)
  k <- k %||% default_neighbors
  if (!uses_neighbors(model$method)) return(find_cells(model, rows, FALSE, control))
  # With no neighbours, replicates are as independent as any other rows; with all, nothing may be approximate.
  arrangement <- if (k > 0) find_cells(model, rows, k < nrow(rows$x) - 1, control)
  cells <- list(x = cell_inputs(rows$x, arrangement, thread_count(control)), weights = cell_weights(rows, arrangement))
  blocks <- find_blocks(without_carried(model), cells, k, control, inducing = inducing_count(model), ...)
  c(arrangement, list(blocks = blocks, k = k))
}

arranged_count <- function(arrangement, rows) if (is.null(arrangement$cell)) nrow(rows$x) else max(arrangement$cell)

# About `size` cells' worth of whole blocks, after the first `skip`, with their neighbours from all the rows. Gives
# those `rows`, their `arrangement`, their `index` among all, and the `n` of them that count.
sample_blocks <- function(model, rows, k, size, control, skip = 0) {
  rows_of_blocks(rows, arrange_rows(model, rows, k, control, size = size, skip = skip))
}

# The same for the blocks that come first, which are spread over the whole and are each other's only neighbours.
leading_blocks <- function(rows, arrangement, size) {
  blocks <- arrangement$blocks
  by_turn <- order(blocks$turns)
  kept <- seq_along(by_turn) %in% by_turn[cumsum(blocks$own[by_turn]) <= max(size, blocks$own)]
  members <- blocks$members[rep(kept, blocks$sizes)]
  arrangement$blocks <- c(list(members = members), subset_of(blocks[c("sizes", "own", "turns")], kept))
  rows_of_blocks(rows, arrangement)
}

rows_of_blocks <- function(rows, arrangement) {
  blocks <- arrangement$blocks
  used <- counted <- logical(arranged_count(arrangement, rows))
  used[blocks$members] <- TRUE
  counted[own_cells(blocks)] <- TRUE
  index <- which(by_original_row(used, arrangement))
  n <- sum(by_original_row(counted, arrangement))
  renumbered <- cumsum(used)
  arrangement$blocks$members <- renumbered[blocks$members]
  arrangement$cell <- if (!is.null(arrangement$cell)) renumbered[arrangement$cell[index]]
  arrangement$blur <- arrangement$blur[used]
  arrangement$counted <- counted[used]
  list(rows = subset_of(rows, index), arrangement = arrangement, index = index, n = n)
}

own_cells <- function(blocks) blocks$members[sequence(blocks$own, cumsum(blocks$sizes) - blocks$own + 1L)]

# Format 1 kept a column of 0-based neighbours for each row, padded with -1. Those are blocks of one row.
migrate_neighbors <- function(sets) {
  n <- ncol(sets)
  members <- rbind(sets + 1L, seq_len(n), deparse.level = 0L)
  sizes <- as.integer(colSums(members > 0L))
  blocks <- list(members = members[members > 0L], sizes = sizes, own = rep(1L, n), turns = seq_len(n))
  list(blocks = blocks, k = nrow(sets))
}
