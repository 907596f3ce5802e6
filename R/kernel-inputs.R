# What a kernel takes from its inputs: their spread, spacing and units.

# Differing levels are one unit apart, as are two draws of a numeric input with this spread.
categorical_spread <- sqrt(0.5)

most_sorted_rows <- 20000L

# Each column's standard deviation, without its wild values.
input_spread <- function(x, categorical) {
  vapply(seq_len(ncol(x)), function(j) {
    if (categorical[j]) categorical_spread else sorted_spread(sorted_column(x, j))
  }, 0)
}

# A sorted sample of a column, or all of it where the values that differ are rare.
sorted_column <- function(x, j) {
  if (nrow(x) <= most_sorted_rows) return(sort.int(unname(x[, j]), method = "quick"))
  sorted <- sort.int(unname(x[round(seq(1, nrow(x), length.out = most_sorted_rows)), j]), method = "quick")
  if (diff(bulk_range(sorted)) > 0) sorted else sort.int(unname(x[, j]))
}

bulk_range <- function(sorted) {
  trimmed <- if (length(sorted) < 4L) 0L else max(length(sorted) %/% 20L, 1L)
  sorted[c(1L + trimmed, length(sorted) - trimmed)]
}

sorted_spread <- function(sorted) {
  # A constant input has no scale of its own.
  if (sorted[1L] == sorted[length(sorted)]) return(max(abs(sorted[1L]), 1))
  tame <- tame_values(sorted, 4)
  root_mean_square(tame - mean(tame))
}

# Those within so many `widths` of the bulk. If the bulk is one value, its width goes by the others' gap to it.
tame_values <- function(sorted, widths) {
  bulk <- bulk_range(sorted)
  width <- bulk[2L] - bulk[1L]
  if (width == 0) {
    rare <- sort.int(abs(sorted[sorted != bulk[1L]] - bulk[1L]))
    width <- 5 * sum(rare[(length(rare) + 1L) %/% 2L])
  }
  sorted[sorted >= bulk[1L] - widths * width & sorted <= bulk[2L] + widths * width]
}

# The median gap between the distinct values of all n rows. Each value seen once in a sample stands for others unseen.
sorted_spacing <- function(sorted, n) {
  gaps <- sorted[-1L] - sorted[-length(sorted)]
  steps <- gaps[gaps > 0]
  if (!length(steps)) return(0)
  unseen <- sum(c(TRUE, gaps > 0) & c(gaps > 0, TRUE)) * (n / length(sorted) - 1)
  middle <- (length(steps) + 1L) %/% 2L
  sort.int(steps, partial = middle)[middle] * length(steps) / (length(steps) + unseen)
}

# What the records' `bind` functions know of the shuffled training inputs `x`.
kernel_data <- function(design, x, method) {
  columns <- as.list(design$columns)
  numeric <- which(!columns$categorical)
  sorted <- vector("list", ncol(x))
  sorted[numeric] <- lapply(numeric, sorted_column, x = x)
  by_column <- function(measure, otherwise, ...) {
    replace(rep(otherwise, ncol(x)), numeric, vapply(sorted[numeric], measure, otherwise, ...))
  }
  constant <- by_column(function(values) values[1L] == values[length(values)], FALSE)
  for (j in which(columns$categorical)) constant[j] <- length(design$levels[[columns$term[j]]]) == 1L
  list(
    design = design, columns = columns, x = x, sorted = sorted, constant = constant,
    spread = by_column(sorted_spread, categorical_spread), spacing = by_column(sorted_spacing, 0, nrow(x)),
    most_sd = method_records[[method]]$most_sd
  )
}

# These two take a list of sets of columns, each of which shares one parameter.
shared_spread <- function(sets, data) {
  vapply(sets, function(columns) {
    varying <- columns[!data$constant[columns]]
    root_mean_square(data$spread[if (length(varying)) varying else columns])
  }, 0)
}

shared_spacing <- function(sets, data) {
  vapply(sets, function(columns) {
    varying <- columns[!data$constant[columns]]
    if (length(varying)) min(data$spacing[varying]) else 0
  }, 0)
}

# Likelihoods take fourth powers of these.
check_magnitudes <- function(sizes, names) {
  extreme <- which(sizes > 1e60 | sizes > 0 & sizes < 1e-60)[1L]
  if (!is.na(extreme)) {
    sgp_abort(
      if (is.na(names[extreme])) "The response" else enumerate(names[extreme]), " has a size of ",
      format(sizes[extreme], digits = 2L), ", but spreads and parameters must be between 1e-60 and 1e60. ",
      "Look for a wild value, or change its units."
    )
  }
}

# For each column of x, its unit where the data tells it.
column_units <- function(design) {
  parts <- input_parts(design)
  units <- vapply(parts, function(part) {
    if (part$sphere) return("km")
    if (part$spatial) return("map units")
    measured <- if (is.name(part$expr)) design$sources[[part$needs]]$units
    switch(part$type, Date = "days", POSIXct = "seconds", difftime = part$units, measured %||% "")
  }, "")
  unname(units[match(design$columns$term, vapply(parts, `[[`, "", "label"))])
}

# A period or length scale may be given with a unit. It is held as a number and a measure until the inputs are known.

seconds_in <- c(seconds = 1, secs = 1, mins = 60, hours = 3600, days = 86400, weeks = 604800)

measure_of <- function(x) if (inherits(x, c("difftime", "Period", "Duration"))) "secs" else measurement_units(x)

measured_number <- function(x) {
  stats::setNames(if (inherits(x, "difftime")) as.double(x, units = "secs") else as.double(x), names(x))
}

format_measured <- function(value, measure) {
  maker <- if (measure == "secs") "as.difftime(" else "units::as_units("
  paste0(maker, deparse1(value), if (measure == "secs") ", units = \"" else ", \"", measure, "\")")
}

# The argument `kind`, for the sets of columns in `scales`.
in_input_units <- function(spec, kind, scales, data) {
  given <- spec$parameters[[kind]]
  from <- spec$measures[[kind]]
  if (is.null(from)) return(given)
  units <- column_units(data$design)
  factors <- vapply(scales$columns, function(columns) {
    factor <- unique(vapply(units[columns], conversion_factor, 0, from = from))
    if (length(factor) > 1L || is.na(factor)) {
      sgp_abort(
        "`", kind, "` is given in ", if (from == "secs") "units of time" else from, ", which cannot be converted to ",
        "the units of ", enumerate(data$columns$name[columns]), ". Give a plain number, in the input's own units."
      )
    }
    factor
  }, 0)
  values_by_input(given, kind, scales$input) * factors
}

conversion_factor <- function(to, from) {
  if (from == to) return(1)
  if (from == "secs" && to %in% names(seconds_in)) return(1 / seconds_in[[to]])
  if (!nzchar(to) || to == "map units" || !requireNamespace("units", quietly = TRUE)) return(NA_real_)
  # A distance has no zero point, whatever the unit's own is.
  spelt <- function(unit) switch(unit, secs = "s", mins = "min", unit)
  tryCatch(
    diff(as.double(units::set_units(units::as_units(0:1, spelt(from)), spelt(to), mode = "standard"))),
    error = function(e) NA_real_
  )
}
