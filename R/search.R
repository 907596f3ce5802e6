# The search for the parameters. It scouts with an exact model on a few rows, from several starts; climbs through larger
# subsets with the cheap form of the method; and finishes on all rows.
#
# A problem is a list of the kernel's `layout`, the parameter `table`, shuffled `rows` (all `n` of them, or a sample
# with `open_all(model)` to open a source on all), the `method`, the `inducing` plan, `neighbors`, `reml`, `control`
# and the `monitor` of R/progress.R.

# Returns the final state, with the `evaluation` on all rows, the `neighbors` used and the `inducing_rows` chosen.
search_parameters <- function(problem) {
  problem <- prepare_search(problem)
  table <- problem$table
  model <- new_model(problem$layout, start_values(problem), problem$control$jitter)
  # Without noise, the least jitter that factorises would change from step to step.
  if (table$fixed[length(table$fixed)] && model$sigma == 0 && problem$searches) model$nugget <- 1e-10
  field <- list(list(model = model))
  if (problem$searches && anyNA(table$value)) {
    field <- scout(problem, model)
    for (size in climb_sizes(problem)) field <- run_stage(problem, field, size)
  }
  state <- run_stage(problem, field, problem$n, final = TRUE)[[1L]]
  state$evaluations <- problem$monitor$evaluations
  state$scouted_signal <- problem$monitor$scouted_signal
  state
}

prepare_search <- function(problem) {
  threads <- thread_count(problem$control)
  problem$iterations <- problem$control$max_iter %||% 300L
  problem$smooth_leaves <- which(vapply(problem$layout$leaves, `[[`, NA, "chooses_smoothness"))
  problem$searches <- problem$iterations > 0L && !all(problem$table$fixed)
  problem$evaluate <- function(source, model) {
    record_evaluation(problem$monitor, model, evaluate_model(source, model, problem$reml, threads))
  }
  problem$gradient <- function(source, model, evaluation) {
    evaluate_gradient(source, model, evaluation, problem$reml, threads)
  }
  problem
}

# Enough rows to tell relevant inputs from the rest, and few enough for an evaluation to take milliseconds.
scout_size <- function(problem) {
  size <- min(max(300 + 200 * (length(problem$layout$leaves) > 1L), 32 * ncol(problem$rows$x)), 1000)
  size <- min(size + 2 * ncol(problem$rows$r), floor(sqrt(problem$control$max_memory / 16)))
  if (nrow(problem$rows$x) <= 1.3 * size) nrow(problem$rows$x) else as.integer(size)
}

climb_sizes <- function(problem) {
  n <- nrow(problem$rows$x)
  if (problem$method %in% low_rank_methods) {
    sizes <- max(2500, 10 * problem$inducing$m) * 8^(0:2)
    return(sizes[sizes <= min(n, problem$n / 3)])
  }
  if (n <= 2.5 * scout_size(problem)) return(NULL)
  sizes <- 3000 * 6^(0:4)
  c(sizes[sizes <= n / 2], if (n <= 40000 && !is_plain_vecchia(problem)) n)
}

is_plain_vecchia <- function(problem) problem$method == "vecchia" && identical(problem$inducing$m, 0L)

# The leading rows, with a basis of full rank on them.
leading_rows <- function(rows, size) {
  if (size >= nrow(rows$x)) return(rows)
  rows <- subset_of(rows, seq_len(size))
  h <- rows$r[, -ncol(rows$r), drop = FALSE]
  if (ncol(h) > 1L || ncol(h) == 1L && all(h == 0)) {
    decomposition <- svd(h, nv = 0L)
    independent <- decomposition$d > 1e-6 * sqrt(size)
    rows$r <- cbind(decomposition$u[, independent, drop = FALSE] * sqrt(size), response_of(rows))
  }
  rows
}

# The field that the first stage starts from: the best state for each smoothness that is still in the running.
scout <- function(problem, model) {
  stage <- open_stage(problem, model, scout_size(problem), "exact")
  on.exit(stage$source$close())
  screen <- function(values) screen_model(problem, stage, with_values(model, values))
  starts <- lapply(candidate_starts(problem, stage$n), screen)
  leaves <- length(problem$layout$leaves)
  tries <- if (leaves > 1L) min(2L + 2L * leaves, 10L) else if (stage$n <= 200L) 4L else 2L
  starts <- c(distinct_best(problem, starts, tries), lapply(uneven_starts(problem, stage$n), screen))
  if (leaves > 1L) {
    starts <- lapply(starts, function(state) {
      optimize_state(problem, state, stage$source, stage$n, stage$tolerance, iterations = min(15L, problem$iterations))
    })
    starts <- utils::head(by_value(starts), 4L)
  }
  leader <- try_few_inputs(problem, stage, race(problem, stage, starts)[[1L]])
  leader <- revive_inputs(problem, stage, leader)$leader
  field <- climb_smoothness(problem, stage, list(leader))
  problem$monitor$scouted_signal <- signal_strength(problem, stage, field[[1L]])
  field
}

# The best few states that differ, by a factor of 5 or more, in some length scale or period.
distinct_best <- function(problem, states, count) {
  shaping <- problem$table$role %in% c("lengthscale", "period") & !problem$table$fixed
  gap <- ifelse(problem$table$role == "period", 0.01, log(5))[shaping]
  chosen <- list()
  for (state in by_value(states)) {
    values <- model_values(state$model)
    apart <- vapply(chosen, function(other) any(abs(log(values / model_values(other$model)))[shaping] > gap), NA)
    if (all(apart) && length(chosen) < count) chosen <- c(chosen, list(state))
  }
  chosen
}

by_value <- function(states) states[order(vapply(states, `[[`, 0, "value"))]

# A state at the model, with the whole covariance scaled to fit where the parameters allow: multiplying it by c adds
# (n log c + quadratic (1 / c - 1)) / 2 to the value.
screen_model <- function(problem, stage, model, keep_starts = TRUE) {
  evaluation <- problem$evaluate(stage$source, model)
  state <- list(model = model, value = evaluation$value %||% Inf)
  table <- problem$table
  scaling <- table$power != 0 & model_values(model) > 0
  held <- if (keep_starts) !is.na(table$value) else table$fixed
  if (is.null(evaluation) || !problem$scalable || any(held[scaling & table$role == "sigma" | scaling & !table$fixed])) {
    return(state)
  }
  factor <- max(evaluation$quadratic / stage$n, 1e-12)
  scaled <- model_values(model) * ifelse(table$fixed, 1, sqrt(factor)^table$power)
  state$model <- with_values(model, admissible(scaled, table))
  state$value <- state$value + (stage$n * (log(factor) + 1) - evaluation$quadratic) / 2
  state
}

# Optimises each state in turn, giving up on those that cannot win. Best first.
race <- function(problem, stage, states, rival = Inf) {
  for (i in seq_along(states)) {
    states[[i]] <- optimize_state(problem, states[[i]], stage$source, stage$n, stage$tolerance, rival)
    rival <- min(rival, states[[i]]$value)
  }
  by_value(states)
}

# How much better than noise alone a value explains the stage's rows, in log likelihood.
gain_over_noise <- function(problem, stage, value) {
  weights <- stage$rows$weights %||% rep(1, nrow(stage$rows$x))
  r <- stage$rows$r * sqrt(weights)
  decomposition <- qr(r[, -ncol(r), drop = FALSE])
  count <- nrow(r) - problem$reml * decomposition$rank
  variance <- sum(qr.resid(decomposition, r[, ncol(r)])^2) / count
  noise_only <- (count * (log(2 * pi * variance) + 1) - sum(log(weights))) / 2
  if (problem$reml) noise_only <- noise_only + sum(log(abs(diag(decomposition$qr)[seq_len(decomposition$rank)])))
  if (is.finite(noise_only - value)) noise_only - value else Inf
}

# Each estimated parameter can find about a unit in pure noise.
signal_strength <- function(problem, stage, state) {
  gain_over_noise(problem, stage, state$value) - sum(!problem$table$fixed)
}
