# The default kernel is a Matern that tries each extension in turn, and keeps one only on clear evidence.
#
# An extension has `kernel(found)`, which gives the extended kernel or NULL where it does not apply;
# `starts(problem, values, stage)`, which gives starts from the `values` carried over to the extended problem; and
# perhaps `prune(trial)`, which gives the fitted kernel without the parts that it did not need, and another
# `smoothness` to start from. One that `stands_alone` is not built on: the next must beat it from the kernel before.
# One that `is_slow` makes the rest of the fit take much longer, and so has more to prove on large data.

carried_start <- function(problem, values, stage) list(values)

kernel_extensions <- list(
  rotate = list(
    kernel = function(search, problem = search$problem) {
      if (length(numeric_inputs(problem)) %in% 2:3) replace(problem$kernel, "rotate", TRUE)
    },
    starts = carried_start
  ),
  warp = list(
    kernel = function(search, problem = search$problem) {
      if (length(numeric_inputs(problem))) replace(problem$kernel, "warp", list(inputs_to_warp(search)))
    },
    starts = function(problem, values, stage) list(values, warp_start(problem$layout, problem$parameters, values)),
    prune = function(trial) replace(trial$problem$kernel, "warp", list(useful_warps(trial))),
    is_slow = TRUE
  ),
  # The rational quadratic is a continuum of scales of one shape. A second Matern in its place is drawn to the finest
  # detail, of which the rows say most, and leaves the long range to chance.
  many_scales = list(
    kernel = function(search, problem = search$problem) {
      if (can_show_scales(problem)) kernel_rq(rotate = problem$kernel$rotate, warp = problem$kernel$warp)
    },
    starts = function(problem, values, stage) many_scales_starts(problem, values, stage),
    stands_alone = TRUE
  ),
  second_scale = list(
    kernel = function(search, problem = search$problem) {
      if (can_show_scales(problem)) problem$kernel + replace(problem$kernel, "warp", FALSE)
    },
    starts = function(problem, values, stage) second_scale_starts(problem, values, stage),
    # One rough Matern stands in for two smooth ones.
    smoothness = 2.5, is_slow = TRUE
  )
)

numeric_inputs <- function(problem) {
  inputs <- problem$layout$leaves[[1L]]$inputs
  inputs[!problem$categorical[inputs]]
}

can_show_scales <- function(problem) length(numeric_inputs(problem)) %in% seq_len(search_settings$most_scales_inputs)

# A step of the optimiser costs the cube of the number of parameters, and few rows cannot tell many warps. So of many
# inputs only those with the shortest length scales are tried.
inputs_to_warp <- function(search) {
  problem <- search$problem
  inputs <- numeric_inputs(problem)
  most <- min(max(search$stage$effective_n %/% warp_segments, 8), 32)
  if (length(inputs) <= most) return(TRUE)
  inputs <- inputs[!problem$columns$sphere[inputs]]
  turns <- (problem$spread / input_lengthscales(search$candidates[[1L]]$model, problem$spread))[inputs]
  problem$columns$name[utils::head(inputs[order(-turns)], most)]
}

# `search` is what run_stage() returned. 
extend_kernel <- function(search) {
  has_others <- has_other_rows(search$problem, search$stage)
  others <- record <- kept <- NULL
  on.exit(if (!is.null(others)) others$likelihood$close())
  base <- search
  for (name in names(kernel_extensions)) {
    extension <- kernel_extensions[[name]]
    trial <- try_extension(base, extension)
    if (is.null(trial)) next
    others <- others %||% if (has_others) other_rows(base$problem, base$stage)
    # The plain kernel goes first, so its neighbours serve for all, and an extension has to win with them.
    record <- record %||% held_out_record(search, others)
    trial_record <- held_out_record(trial, others)
    if (!has_evidence(trial_record, record, least_evidence(trial$problem, trial_record$stage, extension))) next
    trial$problem$extensions <- c(base$problem$extensions, name)
    search <- trial
    record <- trial_record
    kept <- extension
    if (!isTRUE(extension$stands_alone)) base <- trial
  }
  if (is.null(kept)) return(search)
  if (is.null(kept$smoothness)) search$candidates <- climb_smoothness(search$problem, search$stage, search$candidates)
  # New neighbours would mean a new sample, and the next stage is a larger one.
  if (has_others) search else settle_stage(search$problem, search$stage, search$candidates)
}

# `search` under the extension, or NULL if that adds nothing or has not even gained on the rows that it was fitted to.
# With nearly as many parameters as rows, the posterior has spikes where the kernel passes through every row by chance.
try_extension <- function(search, extension) {
  count <- function(problem) free_count(problem)
  least <- least_evidence(search$problem, search$stage, extension)
  gains <- function(trial) {
    count(trial$problem) > count(search$problem) &&
      isTRUE(search$candidates[[1L]]$neg_log_lik - trial$candidates[[1L]]$neg_log_lik > least)
  }
  kernel <- extension$kernel(search)
  if (is.null(kernel)) return(NULL)
  problem <- search$problem$bind(search$problem, kernel)
  if (count(problem) > search$stage$n) return(NULL)
  trial <- refit_as(search, problem, extension$starts, extension$smoothness)
  if (!is.null(extension$prune) && gains(trial)) {
    trial <- refit_as(trial, problem$bind(problem, extension$prune(trial)), carried_start)
  }
  if (!gains(trial) || search_settings$rows_per_parameter * count(trial$problem) > search$stage$n) return(NULL)
  if (is.null(extension$smoothness)) return(trial)
  replace(trial, "candidates", list(climb_smoothness(trial$problem, trial$stage, trial$candidates)))
}

# `search` carried over to a problem with another kernel, and optimised there.
refit_as <- function(search, problem, starts, smoothness = NULL) {
  base <- search$problem
  best <- search$candidates[[1L]]
  stage <- search$stage
  table <- problem$parameters
  origin <- match(parameter_keys(table), parameter_keys(base$parameters))
  values <- ifelse(is.na(origin), table$start, model_values(best$model)[origin])
  model <- on_stage(stage, new_model(problem$layout, table, values, best$model$jitter))
  model$nugget <- best$model$nugget
  positions <- match(origin, which(!base$parameters$fixed))
  starts <- starts(problem, values, stage)
  # A kernel with no smoothness to choose has one run.
  choices <- if (length(choosing_leaves(problem$layout))) union(smoothness_of(best$model), smoothness) else NA
  candidates <- lapply(choices, function(nu) {
    model <- with_smoothness(model, rep(nu, length(problem$layout$leaves)))
    screened <- lapply(starts, function(values) screen(problem, stage, with_values(model, admissible(values, table))))
    start <- by_value(screened)[[1L]]
    replace(start, "curvature", list(extended_curvature(problem, start$model, best, positions, stage)))
  })
  list(problem = problem, stage = stage, candidates = optimize_each(problem, stage, by_value(candidates)))
}

# The inputs whose warps cannot be straightened without a clear loss.
useful_warps <- function(trial) {
  table <- trial$problem$parameters
  best <- trial$candidates[[1L]]
  input <- ifelse(table$kind == "warp", sub("[.][0-9]+$", "", table$input), NA)
  Filter(function(name) {
    own <- which(input == name)
    straight <- screen(trial$problem, trial$stage, with_values(best$model, replace(model_values(best$model), own, 0)))
    !isTRUE(straight$value - best$value < search_settings$evidence_per_warp * log(trial$stage$effective_n + 1))
  }, unique(stats::na.omit(input)))
}

parameter_keys <- function(table) {
  make.unique(paste(table$block, table$leaf, table$kind, table$input))
}

# The heavier the tail, the shorter the length scales that give the same fall near zero.
many_scales_starts <- function(problem, values, stage) {
  table <- problem$parameters
  scales <- table$role == "lengthscale"
  Map(function(alpha, stretch) {
    replace(values * ifelse(scales, stretch, 1), table$kind == "alpha", alpha)
  }, c(2, 0.1, 0.1, 0.1), c(0.8, 1, 0.3, 0.1))
}

# The new Matern starts longer than the first and takes over its variance, or shorter and takes over some of the noise.
second_scale_starts <- function(problem, values, stage) {
  table <- problem$parameters
  of_leaf <- function(leaf, role) which(table$leaf %in% leaf & table$role == role)
  first <- of_leaf(1L, "lengthscale")
  amplitudes <- of_leaf(1:2, "amplitude")
  noise <- table$role == "sigma"
  finest <- finest_stretch(problem, stage_density(problem, stage))[1L] * min(table$start[first] / values[first])
  lapply(c(10, 3, if (finest < 0.3) stretch_ladder(0.3, finest)), function(stretch) {
    values[of_leaf(2L, "lengthscale")] <- values[first] * stretch
    if (stretch > 1) {
      values[first] <- values[first] / 2
      values[amplitudes] <- values[amplitudes[1L]] * c(0.5, 1)
    } else {
      spare <- c(values[noise] / sqrt(typical_weight(stage$rows)), values[amplitudes[1L]] / 2)[1L]
      values[amplitudes[2L]] <- 0.4 * spare
      values[noise] <- 0.9 * values[noise]
    }
    values
  })
}
