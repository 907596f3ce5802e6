# The extensions of the default kernel. Each is a function of the search so far, and gives NULL where it does not apply
# or a cheap look finds nothing. Otherwise it gives a list of
#   kernel                    the extended kernel
#   starts(problem, values)   starts from the `values` carried over to the extended problem; by default those alone
#   smoothness                another smoothness to start from
#   prune(trial)              the fitted kernel without the parts that it did not need
#   log_choices(trial)        the log of the number of ways to keep as many inputs as it did
#   cost                      which of `evidence_settings$prices` it must pay, if not the usual
#   is_long_range             whether inducing points could find much of what it does
#   is_patient                whether it may start far behind and gain slowly, so that its run is never given up
#   is_simpler                whether it takes something away, so that it may fit its own rows a little worse
#   reopens                   whether the stage must be made again for it, as its knots start coarse
#   sequels, otherwise        extensions to try from it if it is kept, and in its place if it is not
#   stands_alone              whether only those build on it, so that the next must beat it from the kernel before
#   name                      what the fit lists it as, if not its name in the list that it came from

extension_settings <- list(
  # An extension must leave this many rows for each parameter. A simpler one may lose this much on its own rows.
  rows_per_parameter = 3, simpler = 10,
  # It gets no run if its best start is this far behind, plus this much a row.
  lag = 15, lag_per_row = 0.1,
  # At most so many inputs get a curve or a slope, and between so many a warp, as the rows allow.
  most_curves = 12L, most_warps = c(8L, 32L),
  # A curve's smoothness, which a new Matern also starts from, and its longest start in spreads.
  smoothness = 2.5, longest_curve = 4,
  # The gaps of a ladder, among so many rows, grow by this factor in all, and their logs rise with this correlation.
  ladder_rows = 2000L, ladder_growth = 10, ladder_correlation = 0.9,
  # Among more inputs than this, rows are too far apart to show more than one scale.
  most_scales_inputs = 12L
)

# For each start, the factors on the sets of parameters that its extension gives to scaled_starts().
extension_starts <- list(
  cycle = list(c(1, 1, 1), c(1, 0.3, 1), c(4, 1, 1), c(4, 0.3, 1), c(16, 1, 1), c(16, 1, 0.3), c(1, 1, 0.3)),
  drift = list(3, 15), amplitude = list(0.1, 0.5), linear = list(c(1, 1, 1), c(1, 0.4, 0.5), c(4, 1, 1)),
  curves = list(c(1, 1), c(0.5, 0.5)), beside = list(c(0.5, 0.3), c(0.2, 0.1)), ladder = list(1, 0.1, 0.01),
  brief = list(c(10, 0.5)),
  # The heavier the tail, the shorter the length scales that give the same fall near zero.
  many_scales = list(c(2, 0.8), c(0.1, 1), c(0.1, 0.3), c(0.1, 0.1), c(0.1, 0.02)),
  longer_scale = list(c(10, 0.5), c(3, 0.5)), shorter_scale = c(0.4, 0.9)
)

drop_pooled <- function(search) {
  kernel <- search$problem$kernel
  if (!all(c("main", "pooled") %in% names(summands_of(kernel)))) return(NULL)
  list(
    kernel = with_summands(kernel, without = "pooled"), cost = "expected", is_simpler = TRUE, name = character(),
    starts = function(problem, values) list(values, start_values(problem))
  )
}

# Time ----------------------------------------------------------------------------------------------------------------

add_cycle <- function(search) {
  problem <- search$problem
  model <- search$candidates[[1L]]$model
  known <- names(cycles_of(problem))
  inputs <- plain_inputs(problem, if (length(known)) known else "main")
  cycle <- find_cycle(problem, model, inputs, model_values(model)[problem$parameters$role == "period"])
  if (is.null(cycle)) return(NULL)
  part <- paste("cycle", length(known) + 1L)
  input <- problem$columns$name[cycle$input]
  with_period <- function(period) {
    with_summands(problem$kernel, as_part(kernel_periodic(period, inputs = input), part, "cycle"))
  }
  # The Matern has had to follow the cycle, and is now free to be longer and smaller.
  starts <- function(problem, values) {
    values[c(part_rows(problem, part, "period"), part_rows(problem, part, "amplitude"))] <- c(cycle$period, cycle$sd)
    scaled <- list(scale_rows(problem, input), part_rows(problem, "main", "amplitude"), noise_row(problem))
    scaled_starts(values, scaled, extension_starts$cycle)
  }
  # An error in the period builds up in a forecast, and most cycles are a whole number of steps.
  prune <- function(trial) {
    row <- part_rows(trial$problem, part, "period")
    period <- whole_period(model_values(trial$candidates[[1L]]$model)[row], cycle$step)
    if (!is_needed(trial, list(row), period, search_settings$close)) with_period(period)
  }
  # Knots carry a cycle over any number of repeats, which neighbours cannot, but only at a fixed period.
  is_free <- is_exact(search$stage$plan$method)
  list(
    kernel = with_period(if (!is_free) cycle$period), starts = starts, smoothness = smoothness_values[1L],
    prune = if (is_free && !is.null(cycle$step)) prune, cost = if (cycle$is_clear) "expected", reopens = TRUE,
    sequels = if (!length(known)) list(second_cycle = add_cycle, lasting = add_lasting, drift = add_drift)
  )
}

cycles_of <- function(problem) {
  summands <- summands_of(problem$kernel)
  summands[startsWith(names(summands), "cycle")]
}

# What lasts while time passes, such as the climate of each station. It is rough, as each has quirks of its own.
add_lasting <- function(search) {
  problem <- search$problem
  time <- seen_inputs(problem, names(cycles_of(problem)))
  others <- setdiff(seen_inputs(problem, "main"), time)
  if (!length(others)) return(NULL)
  lasting <- as_part(kernel_matern(smoothness_values[1L], inputs = problem$columns$name[others]), "lasting")
  # If the Matern has had to do this, it hands that over, and takes from the noise what is shared at each time.
  starts <- function(problem, values) {
    sizes <- vapply(c("lasting", "main"), part_rows, 0L, problem = problem, role = "amplitude")
    along <- scale_rows(problem, problem$columns$name[time])
    across <- setdiff(part_rows(problem, "main", "lengthscale"), along)
    brief <- replace(values, c(along, across), c(problem$parameters$spacing[along], problem$parameters$start[across]))
    brief[sizes] <- values[c(sizes[2L], c(noise_row(problem), sizes[2L])[1L])]
    handed_over <- scaled_starts(brief, list(across, noise_row(problem)), extension_starts$brief)
    c(amplitude_starts("lasting")(problem, values), handed_over)
  }
  list(kernel = with_summands(problem$kernel, lasting), starts = starts, cost = "cheap")
}

amplitude_starts <- function(part) {
  function(problem, values) {
    scaled_starts(values, list(part_rows(problem, part, "amplitude")), extension_starts$amplitude)
  }
}

# Neighbours could not hold a cycle's shape over many repeats, so only an exact fit lets it drift.
add_drift <- function(search) {
  if (!is_exact(search$problem$method)) return(NULL)
  cycles <- cycles_of(search$problem)
  parts <- paste("drift of", names(cycles))
  drifting <- Map(function(cycle, part) {
    cycle * as_part(kernel_matern(smoothness_values[2L], inputs = cycle$inputs), part, "drift")
  }, cycles, parts)
  starts <- function(problem, values) {
    scaled_starts(values, list(part_rows(problem, parts, "lengthscale")), extension_starts$drift)
  }
  list(kernel = with_summands(search$problem$kernel, drifting), starts = starts, cost = "cheap")
}

# Curves and slopes ---------------------------------------------------------------------------------------------------

# A curve for each number in the Matern's place, where it keeps only any other inputs; or failing that, beside it.
add_curves <- function(search) {
  problem <- search$problem
  seen <- seen_inputs(problem, "main")
  numbers <- plain_inputs(problem, "main")
  if (!length(numbers) || length(seen) < 2L || length(cycles_of(problem))) return(NULL)
  chosen <- most_relevant(search, numbers, extension_settings$most_curves)
  others <- setdiff(seen, numbers)
  loss <- -curve_gain(search, c(chosen, others))
  if (!isTRUE(loss < curve_settings[[if (problem$n < curve_settings$large) "far" else "near"]])) return(NULL)
  main <- main_leaf(problem)
  beside <- c(with_curves(search, chosen, main, extension_starts$beside), list(cost = "curves"))
  if (loss > curve_settings$near) return(beside)
  add_interactions <- function(search) {
    list(kernel = with_summands(search$problem$kernel, main), starts = amplitude_starts("main"))
  }
  rest <- if (length(others)) kernel_matern(inputs = problem$columns$name[others])
  c(with_curves(search, chosen, rest, extension_starts$curves), list(
    is_simpler = TRUE, stands_alone = TRUE, sequels = list(interactions = add_interactions, linear = add_linear),
    otherwise = list(curves = function(search) beside)
  ))
}

# The extension with curves in the `chosen` inputs, and with this `main` Matern or none.
with_curves <- function(search, chosen, main, factors) {
  problem <- search$problem
  inputs <- problem$columns$name[chosen]
  parts <- paste0("curve(", inputs, ")")
  curves <- Map(function(input, part) {
    as_part(kernel_matern(extension_settings$smoothness, inputs = input), part)
  }, inputs, parts)
  before <- model_values(search$candidates[[1L]]$model)
  scales <- before[scale_rows(problem, inputs)]
  size <- before[part_rows(problem, "main", "amplitude")]
  # Along any one input, the Matern is a curve with that input's length scale.
  starts <- function(problem, values) {
    rows <- list(part_rows(problem, parts, "lengthscale"), part_rows(problem, parts, "amplitude"))
    shortened <- pmin(extension_settings$longest_curve * problem$parameters$unit[rows[[1L]]] / scales, 1)
    scaled_starts(replace(values, unlist(rows), c(scales * shortened, size * shortened)), rows, factors)
  }
  list(
    kernel = with_summands(problem$kernel, c(if (!is.null(main)) list(main), curves), if (is.null(main)) "main"),
    starts = starts, prune = function(trial) useful_summands(trial, parts), is_long_range = TRUE,
    log_choices = function(trial) {
      lchoose(length(plain_inputs(problem, "main")), sum(parts %in% leaf_parts(trial$problem)))
    }
  )
}

# Far from the data a Matern returns to the mean, and a linear part goes on. A series is there to be forecast.
add_linear <- function(search) {
  problem <- search$problem
  inputs <- most_relevant(search, beyond_basis(problem, plain_inputs(problem)), extension_settings$most_curves)
  if (!length(inputs)) return(NULL)
  starts <- function(problem, values) {
    scaled <- Map(part_rows, list(problem), c("linear", "main", "main"), c("amplitude", "amplitude", "lengthscale"))
    scaled_starts(values, scaled, extension_starts$linear)
  }
  is_trend <- length(inputs) == 1L && is_series(problem, inputs)
  # Two inputs may be a map's coordinates, whose slopes only stand in for a longer scale. A third is a covariate.
  if (!is_trend && length(seen_inputs(problem)) < 3L) return(NULL)
  list(
    kernel = with_summands(problem$kernel, as_part(kernel_linear(inputs = problem$columns$name[inputs]), "linear")),
    starts = starts, cost = if (is_trend) "expected" else "slopes", name = if (is_trend) "trend",
    is_long_range = !is_trend
  )
}

# The kernel without those of `parts` that it does as well without, unless that is all of them.
useful_summands <- function(trial, parts) {
  table <- trial$problem$parameters
  rows <- lapply(parts, part_rows, problem = trial$problem, role = "amplitude")
  needed <- is_needed(trial, rows, table$unit * faint_amplitude^table$power, 0)
  with_summands(trial$problem$kernel, without = if (any(needed)) parts[!needed])
}

# The Matern's own shape ----------------------------------------------------------------------------------------------

add_rotation <- function(search) {
  problem <- search$problem
  if (!length(numeric_inputs(problem, "main")) %in% 2:3) return(NULL)
  list(kernel = with_summands(problem$kernel, replace(main_leaf(problem), "rotate", TRUE)))
}

# A step of the optimiser costs the cube of the number of parameters, and few rows cannot tell many warps.
add_warps <- function(search) {
  problem <- search$problem
  limits <- extension_settings$most_warps
  count <- min(max(search$stage$effective_n %/% warp_segments, limits[1L]), limits[2L])
  inputs <- most_relevant(search, plain_inputs(problem, "main"), count)
  if (!length(inputs)) return(NULL)
  list(
    kernel = with_warps(problem, problem$columns$name[inputs]), cost = "slow",
    starts = function(problem, values) list(values, warp_start(problem$layout, problem$parameters, values)),
    prune = function(trial) with_warps(problem, useful_warps(trial))
  )
}

with_warps <- function(problem, inputs) {
  main <- main_leaf(problem)
  main$warp <- union(if (is.character(main$warp)) main$warp, inputs) %||% FALSE
  with_summands(problem$kernel, main)
}

# The inputs whose warps cannot be straightened without a clear loss.
useful_warps <- function(trial) {
  table <- trial$problem$parameters
  rows <- intersect(part_rows(trial$problem, "main", "shape"), which(table$kind == "warp"))
  input <- sub("[.][0-9]+$", "", table$input[rows])
  names(which(is_needed(trial, split(rows, factor(input, unique(input))), 0, log(trial$stage$effective_n + 1))))
}

# Whoever chose values such as 0, 0.1, 0.3, 1, 3 and 10 expected the response to follow their logarithm.
add_ladder_warps <- function(search) {
  problem <- search$problem
  settings <- extension_settings
  is_ladder <- function(j) {
    gaps <- log(diff(sort.int(unique(problem$rows$x[seq_len(min(nrow(problem$rows$x), settings$ladder_rows)), j]))))
    length(gaps) > 2L && diff(range(gaps)) > log(settings$ladder_growth) &&
      abs(stats::cor(gaps, seq_along(gaps))) > settings$ladder_correlation
  }
  inputs <- problem$columns$name[Filter(is_ladder, plain_inputs(problem, "main"))]
  if (!length(inputs)) return(NULL)
  starts <- function(problem, values) {
    scales <- scale_rows(problem, inputs)
    even <- replace(warp_start(problem$layout, problem$parameters, values), scales, problem$parameters$start[scales])
    scaled_starts(even, list(scales), extension_starts$ladder)
  }
  list(
    kernel = with_warps(problem, inputs), starts = starts, smoothness = settings$smoothness, cost = "expected",
    name = "warp"
  )
}

can_show_scales <- function(problem) {
  length(numeric_inputs(problem, "main")) %in% seq_len(extension_settings$most_scales_inputs)
}

# The rational quadratic is a continuum of scales of one shape. A second Matern in its place is drawn to the finest
# detail, of which the rows say most, and leaves the long range to chance.
add_many_scales <- function(search) {
  # It is as smooth as the squared exponential, which a fit without noise has stopped short of.
  is_capped <- noise_free$smoothness %in% smoothness_of(search$candidates[[1L]]$model)
  # Its tail would tie the long range in time to that in space, which a lasting part holds apart.
  if (is_capped || "lasting" %in% leaf_parts(search$problem) || !can_show_scales(search$problem)) return(NULL)
  main <- main_leaf(search$problem)
  starts <- function(problem, values) {
    alpha <- intersect(part_rows(problem, "main", "shape"), which(problem$parameters$kind == "alpha"))
    scaled_starts(values, list(alpha, part_rows(problem, "main", "lengthscale")), extension_starts$many_scales)
  }
  many <- kernel_rq(inputs = main$inputs, rotate = main$rotate, warp = main$warp)
  list(kernel = with_summands(search$problem$kernel, many), starts = starts, stands_alone = TRUE, is_patient = TRUE)
}

# The new Matern starts longer than the first and takes over its variance, or shorter and takes over some of the noise.
add_second_scale <- function(search) {
  if (!can_show_scales(search$problem)) return(NULL)
  starts <- function(problem, values) {
    table <- problem$parameters
    scales <- lapply(c("main", "second"), part_rows, problem = problem, role = "lengthscale")
    sizes <- vapply(c("main", "second"), part_rows, 0L, problem = problem, role = "amplitude")
    noise <- noise_row(problem)
    finest <- finest_stretch(problem, stage_density(problem, search$stage))[1L]
    finest <- finest * min(table$start[scales[[1L]]] / values[scales[[1L]]])
    values[c(scales[[2L]], sizes[2L])] <- values[c(scales[[1L]], sizes[1L])]
    longer <- scaled_starts(values, list(scales[[2L]], c(scales[[1L]], sizes[1L])), extension_starts$longer_scale)
    if (finest >= start_settings$finest) return(longer)
    values[sizes[2L]] <- c(values[noise] / sqrt(typical_weight(search$stage$rows)), values[sizes[1L]] / 2)[1L]
    factors <- lapply(stretch_ladder(start_settings$finest, finest), c, extension_starts$shorter_scale)
    c(longer, scaled_starts(values, list(scales[[2L]], sizes[2L], noise), factors))
  }
  second <- as_part(replace(main_leaf(search$problem), "warp", FALSE), "second", "matern")
  # One rough Matern stands in for two smooth ones.
  list(
    kernel = with_summands(search$problem$kernel, second), starts = starts, cost = "slow",
    smoothness = extension_settings$smoothness
  )
}

kernel_extensions <- list(
  unpooled = drop_pooled, ladder = add_ladder_warps, cycle = add_cycle, curves = add_curves, linear = add_linear,
  rotate = add_rotation, warp = add_warps, many_scales = add_many_scales, second_scale = add_second_scale
)
