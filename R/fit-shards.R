# From a spec and shards to a fit. `recipe` holds the formula, basis, weights, subset and na_action as given, and the
# caller's `env`.

fit_shards <- function(shards, recipe, spec, call) {
  # Refuses a wrong method before any part is read. The default one waits for the response, which may be censored.
  if (!any(vapply(spec[component_arguments], is_by_component, NA))) shard_method(spec)
  pool <- NULL
  on.exit(if (!is.null(pool)) close_pool(pool))
  read <- function() {
    if (!is.null(pool)) close_pool(pool)
    pool <<- new_pool(shards)
    open_pool(pool, shards, spec$control, reading_setup(recipe, spec, shards$cluster))
    read_parts(pool)
  }
  read()
  counts <- count_rows(pool)
  prototype <- common_prototype(pool$summaries, pool$parts)

  train <- sample_design(pool, recipe, spec, prototype, counts$kept)
  counts$share <- NROW(train$y) / counts$kept
  is_fresh <- TRUE
  fit_each_component(train, spec, call, function(train, spec, call) {
    # A fit turns the parts' rows into its own, so each further component reads them again.
    if (!is_fresh) read()
    is_fresh <<- FALSE
    fit_pool(pool, train, spec, call, prototype, counts, is.null(shards$cluster))
  })
}

# One component, from the rows of a `pool` and the `train` of its sample, which is `counts$share` of them.
fit_pool <- function(pool, train, spec, call, prototype, counts, is_local) {
  spec$family <- train$observation$family
  low_rank <- shard_method(spec)
  # The prior that keeps beta finite is spread over all the rows.
  separation <- train$observation$separation
  if (!is.null(separation)) train$observation$separation <- separation * sqrt(counts$share)
  if (isTRUE(train$observation$has_copies)) {
    train$design$copies <- find_copies(pool, train, counts$kept, spec$control)
  }
  whole <- measure_pool(pool, train, portable_observation(train$observation))
  order <- counted_rows(train, spec, train$sampled)
  if (spec$method == "auto") order <- utils::head(order, most_held_rows(train, spec))
  shards <- list(pool = pool, train = train, whole = whole, problem = function(method) {
    plan <- plan_shard_inducing(pool, spec$inducing, method, train, prototype, counts$rows)
    replace(training_problem(train, spec, method, plan, order, whole$center), "basis", whole["basis"])
  })
  estimate <- if (spec$method == "auto") {
    estimate_automatically(shards, spec, low_rank)
  } else {
    estimate_on_pool(shards, shards$problem(low_rank), spec)
  }

  train[c("data", "y", "weights", "rows", "n_data", "na.action")] <- list(NULL)
  estimate[c("order", "inducing_rows")] <- list(NULL)
  estimate$problem$inducing["rows"] <- list(NULL)
  copies <- sum(lengths(train$design$copies))
  train$design$copies <- NULL
  omitted <- if (!isTRUE(train$design$drops_rows)) counts$kept - whole$n - copies
  component <- estimated_component(train, spec, estimate, call, shards = list(
    parts = length(pool$parts), rows = counts$rows, omitted = omitted, copies = copies, sample = length(order),
    workers = if (is_local) 0L else pool$started, lost = pool$started - length(pool$workers)
  ))
  holds_rows <- !is.null(estimate$rows) && estimate$held$kind != "cells"
  with_local_scale(component, train$h, estimate$rows, if (!holds_rows) training_subset(component$basis, train, order))
}

# By a low-rank method, whose sums the workers add up. The `problem` is that of the sample.
estimate_on_pool <- function(shards, problem, spec) {
  train <- shards$train
  problem[c("n", "whole")] <- list(shards$whole$n, shards$whole[c("n", "corners")])
  # The cache fills only now, so that it does not add to the memory of the search on the sample.
  problem$open_all <- function(model, tol) {
    source <- pool_source(shards$pool, list(
      design = train$design, observation = portable_observation(train$observation), basis = problem$basis,
      m = problem$inducing$m, passes = inference_passes
    ))
    new_likelihood(source, train$observation, problem$reml, spec$control, tol)
  }
  estimate_parameters(problem, spec, train$design)
}

# As in memory, on the rows that this process can hold (see R/fit-cells.R). If those are only a sample, the `low_rank`
# method on all rows may predict better.
estimate_automatically <- function(shards, spec, low_rank) {
  is_large <- shards$whole$n > most_held_rows(shards$train, spec)
  additive <- if (is_large) additive_problem(shards, low_rank)
  if (!is.null(additive)) return(estimate_on_pool(shards, additive, spec))
  held <- held_rows(shards, spec)
  method <- choose_method(rbind(shards$train$x, held$rows$x), spec, has_only_levels(shards$train$design, spec))
  problem <- with_rows(shards$problem(method), held$rows)
  estimate <- estimate_parameters(problem, spec, shards$train$design)
  may_change <- held$kind == "sample" && is.null(spec$neighbors) && !identical(problem$inducing$m, 0L)
  m <- if (may_change) sufficient_points(estimate, low_rank, shards$whole$n)
  if (is.null(m)) return(c(estimate, list(held = held[c("kind", "of", "merged")])))
  problem <- shards$problem(low_rank)
  problem$inducing$m <- m
  estimate_on_pool(shards, problem, spec)
}

# The sums of a model that carries every term add over the parts, so it needs no rows here. This is its problem, with a
# start from the sample, or NULL. Any curve that all the rows need too many knots for goes to the `low_rank` method.
additive_problem <- function(shards, low_rank) {
  problem <- shards$problem("vecchia")
  if (is.null(additive_plan(problem, starting_model(problem)))) return(NULL)
  search <- search_parameters(replace(problem, "rows", list(with_sample_basis(problem$rows))))
  search$stage$likelihood$close()
  start <- search$candidates[[1L]][c("model", "curvature")]
  if (!is_additive(start$model$method)) return(NULL)
  search$problem$inducing$m <- method_records[[low_rank]]$inducing
  replace(search$problem, c("rows", "method", "start"), list(problem$rows, low_rank, start))
}

low_rank_sizing <- list(counts = c(256L, 512L, 1024L), worthwhile = 0.95)

# The fewest inducing points with which `method` on all n rows would predict as well as the `estimate` from a sample, or
# NULL. Both leave out rows of the sample. Each point adds at most 1 / n to a low-rank fit's squared error on n rows.
sufficient_points <- function(estimate, method, n) {
  problem <- estimate$problem
  error <- function(stage) {
    on.exit(stage$likelihood$close())
    candidate <- evaluate_jittered(problem, stage, on_stage(stage, estimate$model))
    stage$likelihood$left_out_error(candidate$model, candidate$evaluation)
  }
  of_sample <- error(open_stage(problem, list(
    method = problem$method, size = problem$n, final = TRUE, m = inducing_count(estimate$model)
  ), estimate$model))
  previous <- Inf
  is_affordable <- function(m) {
    m <= problem$n / 4 && method_bytes(method, n, m, 0, ncol(problem$rows$r), TRUE) <= problem$control$max_memory
  }
  for (m in problem$inducing$m %||% Filter(is_affordable, low_rank_sizing$counts)) {
    of_all <- error(open_stage(problem, list(method = method, size = problem$n, m = m), estimate$model))
    of_all <- of_all * sqrt((1 + m / n) / (1 + m / problem$n))
    if (isTRUE(of_all <= of_sample)) return(m)
    if (!isTRUE(of_all < low_rank_sizing$worthwhile * previous)) break
    previous <- of_all
  }
  NULL
}

# The method that adds up over the parts, if one is needed.
shard_method <- function(spec) {
  method <- if (spec$method != "auto") spec$method else if (is_gaussian(spec$family)) "vfe" else "fic"
  if (!is_low_rank(method)) {
    sgp_abort(
      "`method` is \"", method, "\", but shards need \"auto\" or one that adds up over rows (",
      enumerate(Filter(is_low_rank, named_methods()), "\""), "). Change it, or pass the rows as one data frame."
    )
  }
  # "auto" takes neighbours, and a low-rank method only in their place.
  check_spec(if (spec$method == "auto") replace(spec, "neighbors", list(NULL)) else spec, method)
  check_inducing_method(spec$inducing, if (spec$method == "auto") "vecchia" else method)
  method
}

# What a process needs to know to keep the right rows and columns of a part.
reading_setup <- function(recipe, spec, cluster) {
  argument <- function(expr) {
    scope <- environment(recipe$formula) %||% recipe$env
    list(expr = expr, scope = portable_scope(expr, scope, cluster), env = portable_scope(expr, recipe$env, cluster))
  }
  basis <- basis_formula(recipe$basis, recipe$env)
  list(
    variables = c(
      all.vars(recipe$formula), setdiff(all.vars(basis), "."), kernel_by_columns(any_kernel(spec)),
      if (is_noise_formula(spec$sigma)) all.vars(spec$sigma)
    ),
    weights = argument(recipe$weights), subset = argument(recipe$subset), na_policy = missing_policy(recipe$na_action)
  )
}

count_rows <- function(pool) {
  counts <- lapply(c(rows = "rows", kept = "kept"), function(name) sum(vapply(pool$summaries, `[[`, 0, name)))
  if (counts$rows == 0) sgp_abort("`data` has no rows in any part. Check the function that reads them.")
  if (counts$kept == 0) sgp_abort("`subset` and `weights` leave no row in any part. Change them to keep some.")
  counts
}

# design_train() on the sample and its extreme rows, with the rows that are `sampled`.
sample_design <- function(pool, recipe, spec, prototype, n) {
  first <- Find(function(summary) summary$rows > 0, pool$summaries)
  na_policy <- missing_policy(recipe$na_action)
  na_action <- if (na_policy == "pass") stats::na.pass else stats::na.omit
  settle <- function(excerpt) {
    # The columns that were not kept are named, for the message about a misspelt one.
    frame <- excerpt$frame
    frame[setdiff(first$names, c(names(frame), "", NA))] <- NA
    settled <- replace(recipe, c("weights", "subset", "na_action"), list(excerpt$weights, NULL, na_action))
    training_rows(settled, frame, spec)
  }
  sample <- fetch_excerpt(pool, sample_positions(n, sample_size, spec$control$seed), "kept", prototype)
  train <- settle(sample)
  if (n > sample_size && needs_extreme_rows(train$design)) {
    excerpts <- ask_pool(pool, "extreme_rows", design = train$design, prototype = prototype)
    extremes <- merge_extreme_rows(excerpts, train$design, prototype)
    if (length(extremes$row)) train <- suppressWarnings(settle(join_excerpts(list(sample, extremes), prototype)))
  }
  for (name in names(train$design$sources)) train$design$sources[[name]]["units"] <- list(first$units[[name]])
  train$sampled <- which(row_labels(train$data) %in% row_labels(sample$frame))
  train$na_policy <- na_policy
  train
}

# Inducing points given as rows are fetched from their parts, and then stand in for the data.
plan_shard_inducing <- function(pool, inducing, method, train, prototype, n) {
  rows <- inducing$rows
  if (is.null(rows)) return(plan_points(inducing, method, train))
  positions <- if (is.logical(rows)) which(rows) else unique(rows)
  excerpt <- fetch_excerpt(pool, positions[positions <= n], "row", prototype)
  fetched <- list(n_data = n, rows = integer())
  if (!is.null(excerpt)) {
    built <- design_rows(train$design, excerpt$frame, response = TRUE, what = "data")
    before <- rows_before(pool, "rows")
    fetched$x <- built$x
    fetched$rows <- replace(before[excerpt$part] + excerpt$row, is.na(excerpt$weights), NA)[built$complete]
  }
  plan_inducing(inducing, method, fetched)
}
