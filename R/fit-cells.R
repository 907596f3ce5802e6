# "auto" from shards. The rows come to this process, pooled into cells if the kernel allows, and are then fitted like
# any rows in memory. `shards` has the `pool`, the `whole` of measure_pool(), and the sample's design `train` and
# `problem(method)`.

cell_settings <- list(
  # The kernel that sets the grid is found on so many rows.
  pilot_rows = 2e5,
  # Pooling must leave at most this share of the rows.
  most_share = 0.75,
  # The function's variance within cells, as a share of the noise. Sites cannot allow for it, so they bear less.
  most_blur = c(mean = 0.4, sites = 0.1)
)

# The rows that `max_memory` allows, each with its copies, its neighbours and what the search makes of it.
most_held_rows <- function(train, spec) {
  m <- spec$inducing$m %||% max(NROW(spec$inducing$at), length(spec$inducing$rows))
  bytes <- function(n) method_bytes("vecchia", n, m, spec$neighbors %||% default_neighbors, ncol(train$h), TRUE)
  width <- ncol(train$x) + ncol(train$h) + 2 + observed_width(train$observation)
  max(floor((spec$control$max_memory - bytes(0)) / (bytes(1) - bytes(0) + 8 * (8 * width + 18))), 100)
}

# The `rows` to fit, shuffled, and their `kind`: "all" the rows, all of them in "cells", or a "sample".
# They stand for some `of` all the rows, and so many of those have `merged` into copies that count once.
held_rows <- function(shards, spec) {
  control <- spec$control
  train <- shards$train
  n <- shards$whole$n
  shards$recipe <- list(design = train$design, basis = shards$whole$basis, n = n, mean = !has_sites(train$observation))
  most <- most_held_rows(train, spec)
  size <- min(cell_settings$pilot_rows, most)
  grid <- if (n > size && can_pool(train$observation)) choose_grid(shards, shards$problem("vecchia"), size)
  cells <- if (!is.null(grid)) gather_cells(shards, grid, most, control)
  if (!is.null(cells)) {
    return(list(rows = cells, kind = "cells", of = n, merged = n - nrow(cells$x) - sum(cells$contrasts$count)))
  }
  built <- gather_rows(shards$pool, shards$recipe, most / n)
  list(rows = shuffled_rows(shards, built, control), kind = if (n <= most) "all" else "sample", of = n, merged = 0)
}

can_pool <- function(observation) {
  is_counted <- family_record(observation$family)$is_discrete && !isTRUE(observation$counts_trials)
  is.null(observation$noise) && (!has_sites(observation) || is_counted)
}

# From rows of the design to those of the core.
shuffled_rows <- function(shards, built, control) {
  observed <- observe_design_rows(shards$train$observation, built, shards$train$design, control)
  training_subset(shards$recipe$basis, observed, shuffled_order(observed$x, observed$response, control$seed))
}

# Shards reach the methods in memory only through "auto", so a restart must ask for that.
with_rows <- function(problem, rows) {
  replace(problem, c("rows", "n", "restart_method"), list(rows, nrow(rows$x), "auto"))
}

# The grid for a kernel that is found on about `size` rows, with the `trial` rows to try it on. A sample spread over all
# the rows would miss their fine structure, so these come from patches.
choose_grid <- function(shards, problem, size) {
  recipe <- shards$recipe
  control <- problem$control
  sample <- problem$rows$x
  patches <- plan_patches(starting_model(problem), sample, recipe$n, size)
  in_sample <- mean(in_patches(patches, sample))
  built <- gather_rows(shards$pool, recipe, 2 * size / (in_sample * recipe$n), patches)
  problem <- with_rows(problem, with_sample_basis(shuffled_rows(shards, built, control)))
  problem[c("extends", "neighbors")] <- list(FALSE, search_settings$neighbors)
  problem$inducing[c("m", "points")] <- list(0L, NULL)
  search <- search_parameters(problem)
  search$stage$likelihood$close()
  model <- search$candidates[[1L]]$model
  noise <- model$sigma^2 / mean(search$problem$inference$arranging_rows(model)$weights %||% 1)
  grid <- plan_grid(model, noise, sample, shards$whole$corners, recipe$n)
  list(grid = grid, trial = poolable_rows(built, recipe))
}

# The cells of the finest grid that leaves at most so many, or NULL if those would be too coarse or would save little.
gather_cells <- function(shards, chosen, most, control) {
  recipe <- shards$recipe
  grid <- chosen$grid
  repeat {
    blur <- grid_blur(grid, chosen$trial$x)
    share <- nrow(merge_cells(list(chosen$trial), recipe, grid, control)$x) / nrow(chosen$trial$x)
    if (blur > cell_settings$most_blur[[if (recipe$mean) "mean" else "sites"]]) return(NULL)
    if (share > cell_settings$most_share && recipe$n <= most) return(NULL)
    cells <- if (share * recipe$n <= most) pool_parts(shards$pool, recipe, grid, most, control)
    if (!is.null(cells)) break
    if (!length(grid$cuts) || grid$loss > recipe$n) return(NULL)
    grid$loss <- 2 * grid$loss
  }
  if (!recipe$mean) return(shuffled_rows(shards, unpacked_cells(cells, recipe), control))
  shuffled <- subset_of(cells, shuffled_order(cells$x, response_of(cells), control$seed))
  c(shuffled, list(contrasts = blurred_contrasts(cells$contrasts, blur)))
}
