# Slopes in the numeric variables of the data. The core gives the slope along any movement of x and h; the chain rule
# through the design, here, says how they move with a variable. Categories stay as they are.

# The columns of predict_columns(): one for each numeric variable, or for each column of one that is a matrix.
slope_columns <- function(fit, points) {
  design <- fit$design
  parts <- design$parts[!design$roles %in% c("response", "noise")]
  if (length(points$exclude)) parts <- without_excluded(design, parts, points$exclude)
  variables <- sloped_variables(design, parts)
  needed <- needed_variables(parts)
  data <- points$data
  if (!is.data.frame(data)) data <- as_new_data(design, data, needed, "newdata")
  raw <- lapply(new_columns(design, data, needed, "newdata"), slice, points$complete)
  # `points` has warned of any new level already.
  rows <- suppressWarnings(evaluate_parts(design, parts, needed, data, "newdata"), classes = "sgp_new_level_warning")
  numbers <- rows$numbers

  columns <- do.call(c, lapply(variables, function(name) {
    suffixes <- column_suffixes(design$sources[[name]]$prototype)
    lapply(stats::setNames(seq_along(suffixes), paste0(name, suffixes)), function(j) {
      function(basis) {
        slopes <- lapply(parts, part_slope, raw, name, j, fit$data[[name]])
        slope_column(fit, design_slope(design, parts, numbers, slopes, nrow(points$x)), basis, points$terms)
      }
    })
  }))
  stats::setNames(columns, make.unique(names(columns)))
}

sloped_variables <- function(design, parts) {
  needed <- unique(unlist(lapply(parts, function(part) if (!part$categorical) part$needs), use.names = FALSE))
  types <- vapply(design$sources[needed], `[[`, "", "type")
  variables <- needed[types %in% c("numeric", "Date", "POSIXct", "difftime")]
  if (!length(variables)) {
    sgp_abort(
      "type = \"gradient\" needs a numeric variable, but the fit uses only categories (", enumerate(design$variables),
      "). Compare predictions at their levels."
    )
  }
  variables
}

slope_column <- function(fit, moves, basis, terms = NULL) {
  undefined <- which(!is.finite(rowSums(moves$x) + rowSums(moves$h) + moves$offset))
  moves$x[undefined, ] <- 0
  moves$h[undefined, ] <- 0
  list(
    h = moves$h %*% basis$transform, offset = moves$offset, direction = moves$x, undefined = undefined,
    terms = terms, rough = which(has_no_slope(fit, moves$x, terms))
  )
}

# One rough model among those averaged over makes the variance of a slope infinite.
has_no_slope <- function(fit, direction, terms = NULL) {
  Reduce(`|`, lapply(drawn_models(fit), is_rough_along, direction, terms))
}

# The slopes of x, h and the offset, from each part's `numbers` and `slopes` (NULL for a part that does not move).
design_slope <- function(design, parts, numbers, slopes, n) {
  roles <- vapply(parts, `[[`, "", "role")
  moving <- !vapply(slopes, is.null, NA)
  slopes[!moving] <- lapply(lengths(numbers[!moving]), numeric)
  basis_with <- function(i, value) {
    basis_matrix(design, parts[roles == "basis"], replace(numbers, i, list(value))[roles == "basis"], n)
  }
  # h is linear in each part, so this is the product rule for interactions.
  h <- matrix(0, n, length(design$basis_names))
  for (i in which(moving & roles == "basis")) {
    h <- h + (basis_with(i, slopes[[i]]) - basis_with(i, numeric(length(slopes[[i]]))))
  }
  list(
    x = bind_columns(slopes[roles == "input"], n, design$columns$name), h = h,
    offset = Reduce(`+`, slopes[roles == "offset"], 0)
  )
}

# The slope of a part's numbers in column j of the variable `name`, whose `training` values may be NULL.
part_slope <- function(part, raw, name, j, training) {
  n <- NROW(raw[[name]])
  if (part$categorical || !is.null(part$marks) || !name %in% part$needs || n == 0L) return(NULL)
  if (is.name(part$call)) {
    slopes <- rep(as.double(seq_len(part$width) == j), each = n)
    return(replace(slopes, slopes == 1 & is.na(raw[[name]]), NA))
  }
  if (deparse1(part$call[[1L]]) %in% c("sgp_sphere", "sparsegp::sgp_sphere")) part$call[[1L]] <- endless_sphere

  cells <- function(count) (j - 1L) * count + seq_len(count)
  numbers_at <- function(values) {
    moved <- replace(unclass(raw[[name]]), cells(n), values)
    raw[[name]] <- structure(moved, class = oldClass(raw[[name]]))
    # A step may leave the domain of the term; a shorter one is then used.
    value <- value_or_null(evaluate_call(part, raw[part$needs], n))
    if (is.null(value)) rep(NA_real_, n * part$width) else part_numbers(part, value)
  }
  spread <- if (NROW(training) > 1L) stats::sd(unclass(training)[cells(NROW(training))], na.rm = TRUE)
  central_slope(numbers_at, as.double(unclass(raw[[name]])[cells(n)]), if (isTRUE(spread > 0)) spread else 1)
}

# sgp_sphere() continued over the poles and round the globe, so that a step never leaves its range.
endless_sphere <- function(lon, lat) {
  over <- abs(lat) > 90
  sgp_sphere((lon + 180 * over) %% 360, ifelse(over, sign(lat) * 180 - lat, lat))
}

# Central differences of f, which gives one or more columns for the values `at`. No one step suits both log(u) near zero
# and a daily cycle in epoch seconds, so each value takes the step whose error, from truncation and from rounding, looks
# least. The steps are not round numbers, which could be whole periods.
central_slope <- function(f, at, spread) {
  size <- abs(at)
  steps <- c(
    lapply(exp(-seq(5, 29, by = 3)), `*`, pmax(size, spread)),
    if (any(size < 1e-3 * spread)) lapply(exp(-c(11, 14)), `*`, ifelse(size < 1e-3 * spread, size, NA))
  )
  best <- least <- previous <- NULL
  for (step in steps) {
    above <- f(at + step)
    width <- (at + step) - (at - step)
    slope <- (above - f(at - step)) / width
    rounding <- .Machine$double.eps * (abs(above) + size * abs(slope)) / width
    if (is.null(previous)) {
      best <- rep(NA_real_, length(slope))
      least <- rep(Inf, length(slope))
    } else {
      error <- abs(slope - previous) + rounding
      better <- which(error < least)
      best[better] <- slope[better]
      least[better] <- error[better]
    }
    previous <- slope
  }
  best
}
