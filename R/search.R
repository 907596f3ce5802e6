# The search for the parameters: one loop over growing samples of the data. Each stage screens the candidates that
# survived the last one and some new starts, optimises the best few, and drops those far behind. The first sample is a
# few rows under the exact model, the next ones are blocks of rows that keep their neighbours, and the last is all rows.
# Some models need only the last; see R/search-additive.R.
#
# A candidate is a `model` with its `value`, the negative log posterior on `n` rows, and the `curvature` learnt there.
# A search is a `problem`, its open `stage`, and its `candidates` on that stage, best first.

# The search at its last stage, and the model of its `pilot`. The problem's kernel may have grown.
search_parameters <- function(problem) {
  problem$inference <- new_inference(problem$observation, problem$rows, problem$reml, problem$control)
  model <- starting_model(problem)
  additive <- search_additive(problem, model)
  if (!is.null(additive)) return(additive)
  if (uses_neighbors(problem$method) && has_search(problem)) {
    problem$patches <- patch_rows(model, problem$rows$x, patch_settings$rows / row_information(problem))
  }
  search <- list(problem = problem, candidates = list(list(model = model)))
  pilot <- NULL
  for (plan in stage_plans(problem)) {
    if (is_needless(plan, search)) next
    if (can_sample_points(plan, search)) {
      plan$m <- problem$inducing$m %||% choose_inducing_count(search$problem, search$candidates[[1L]]$model)
      if (plan$m > 0L) {
        search <- sample_with_points(search, plan$m)
        # The parameters are now near enough to choose neighbours and points once.
        plan$reopened <- Inf
      }
    }
    search <- run_stage(search$problem, plan, search$candidates)
    if (isTRUE(plan$starts)) search <- search_hidden_scales(search)
    if (isTRUE(plan$extends)) search <- extend_kernel(search)
    if (!plan$final) search$stage$likelihood$close()
    pilot <- pilot %||% search$candidates[[1L]]$model
  }
  c(search, list(pilot = pilot))
}

# A sample that holds much of the data costs nearly as much as the last stage, and without that stage's inducing points
# passes on parameters that do not suit it. Where rows pool, only the last sample tells how many the next would hold.
is_needless <- function(plan, search) {
  if (plan$final || isTRUE(plan$starts) || !uses_neighbors(plan$method)) return(FALSE)
  plan$size * search$stage$n / search$stage$plan$size > search_settings$largest_sample * search$problem$n
}

# Steps with inducing points are costly, and the curvature that was learnt without them is a poor guide. So where the
# rows are many, those of the last stage first get a sample of their own.
can_sample_points <- function(plan, search) {
  follows_blocks <- plan$final && uses_neighbors(plan$method) && uses_neighbors(search$stage$plan$method %||% "exact")
  follows_blocks && is.null(search$problem$inducing$points) && !carries_all(search$candidates[[1L]]$model) &&
    !is_needless(points_plan(search$problem), search)
}

sample_with_points <- function(search, m) {
  search <- run_stage(search$problem, c(points_plan(search$problem), m = m, climbs = TRUE), search$candidates)
  search$stage$likelihood$close()
  replace(search, "candidates", list(search$candidates[1L]))
}

starting_model <- function(problem) {
  model <- new_model(problem$layout, problem$parameters, start_values(problem), problem$control$jitter)
  # Without noise, the least jitter that factorises would change from step to step.
  if (model$sigma == 0 && has_search(problem)) model$nugget <- search_settings$nugget
  model
}

# For each stage: its `method` and `size`, whether it is `final`, whether it takes new `starts`, whether it `climbs`
# to other smoothnesses, and whether it `extends` the kernel.
stage_plans <- function(problem) {
  settings <- search_settings
  final <- list(method = problem$method, size = problem$n, final = TRUE, climbs = problem$n <= settings$first_sample)
  if (!has_search(problem) || !anyNA(problem$parameters$value)) return(list(replace(final, "climbs", TRUE)))

  held <- nrow(problem$rows$x)
  # Replicates pool, so they cost nothing.
  cells <- if (is_exact(problem$method)) max(core_equal_rows(problem$rows$x)) else held
  size <- min(max(settings$pilot_per_input * ncol(problem$rows$x), settings$pilot_rows[1L]), settings$pilot_rows[2L])
  affordable <- floor(sqrt(problem$control$max_memory / 16))
  size <- if (cells <= min(settings$pilot_margin * size, affordable)) held else min(size, affordable)
  pilot <- list(method = "exact", size = size, final = size == problem$n && is_exact(problem$method))
  plans <- c(list(pilot), if (size < held) sample_plans(problem, cells))
  if (!pilot$final) plans <- c(plans, list(final))

  # A subset of rows is thinner than the data, so the first stage that is not gets new starts too.
  first_dense <- if (size == held) 1L else 2L
  for (i in seq_len(first_dense)) plans[[i]][c("starts", "climbs")] <- TRUE
  plans[[first_dense]]$extends <- problem$extends
  # A few outlying rows can reverse the order of two smoothnesses, so the next sample has its say too.
  if (length(plans) > first_dense + 1L) plans[[first_dense + 1L]]$climbs <- TRUE
  plans
}

# The stages between the pilot and the last, for so many `cells` of rows.
sample_plans <- function(problem, cells) {
  settings <- search_settings
  low_rank <- is_low_rank(problem$method)
  first <- round(settings$first_sample / sqrt(row_information(problem)))
  sizes <- max(first, if (low_rank) settings$rows_per_point * problem$inducing$m)
  sizes <- sizes * settings$growth^(seq_len(settings$most_samples) - 1L)
  sizes <- sizes[sizes <= if (is.null(problem$open_all)) cells / 2 else min(cells, problem$n / 2)]
  if (!is.null(problem$patches)) sizes <- sizes[sizes <= max(length(problem$patches), sizes[1L])]
  if (!length(sizes) && !low_rank) sizes <- cells
  lapply(sizes, function(size) {
    neighbors <- round(settings$neighbors * min(max(settings$first_sample / size, 1), settings$neighbor_factor))
    list(method = if (low_rank) problem$method else "vecchia", size = size, final = FALSE, neighbors = neighbors)
  })
}
