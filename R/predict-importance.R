#' How much each input matters
#'
#' @description
#' The share of the prediction's variance over the data that each variable takes part in, alone or by interacting with
#' others. This is the total Sobol index. With \eqn{m} the prediction, and \eqn{x'} a row \eqn{x} that has taken the
#' variable's value from another row, it is
#' \deqn{E[(m(x) - m(x'))^2] / (2 Var[m(x)]).}
#' An input of importance near 0 can be held at any of its values without changing the predictions.
#'
#' @details
#' Importance is that of the variables of the data, wherever they appear: in the kernel, in `basis` or in a group term.
#' The coordinates of a place count as one. Offsets are left out, and under a family the prediction is the link.
#'
#' Shares add up to 1 for independent inputs that do not interact, and to more where they do. Correlated inputs that
#' push the same way add up to less, as what they share belongs to none of them. They can also stand in for one another,
#' so judge them together.
#'
#' The expectation is over a fixed sample of pairs of rows, which does not use R's random numbers. It describes the
#' fitted function, and has no standard error.
#'
#' @param fit An `sgp_fit`.
#' @param data Data frame of rows over which the inputs vary, or `NULL` for the training rows.
#' @param size Whole number of pairs of rows. More are slower, and give more digits.
#' @return A data frame of `input` and `importance`, the most important first.
#' @seealso [plot.sgp_fit()] with `type = "importance"`
#' @examples
#' sgp_importance(sgp_fit(log(Ozone) ~ Solar.R + Wind + Temp, airquality))
#' @export
sgp_importance <- function(fit, data = NULL, size = 2000) {
  fit <- read_model(fit)
  size <- check_count(size, "size", 2, 1e7)
  if (is.null(data)) check_has_rows(fit, "sgp_importance() without `data`")
  rows <- if (!is.null(data)) complete_rows(fit$design, data)$rows
  joined_tables(lapply(fit_components(fit), function(own) importance_table(input_importance(own, rows, size))))
}

importance_table <- function(importance) {
  importance <- importance[order(-importance)]
  data.frame(input = as.character(names(importance)), importance = unname(importance))
}

# The complete `rows` of `data` as plain variables, with their response `y` if that is there and wanted.
complete_rows <- function(design, data, response = FALSE) {
  if (!is.data.frame(data)) data <- as_new_data(design, data, design$variables, "data")
  response <- response && all(design$parts[[1L]]$needs %in% names(data))
  built <- design_rows(design, data, response = response, what = "data", noise = FALSE)
  if (!any(built$complete)) sgp_abort("`data` has no complete row. Check for missing values.")
  variables <- union(design$variables, intersect(design$noise$variables, names(data)))
  rows <- new_frame(new_columns(design, data, variables, "data"), seq_len(nrow(data)))
  list(rows = take_rows(rows, which(built$complete)), y = if (response) built$y)
}

# A named vector in the order of importance_inputs(), over `rows` or else the fit's own. Without a `size`, it takes as
# many pairs as are quick.
input_importance <- function(fit, rows = NULL, size = NULL) {
  inputs <- importance_inputs(fit$design)
  size <- size %||% min(max(12000 %/% (length(inputs) + 1L), 200), 2000)
  order <- if (is.null(rows)) fit$order else seeded_sample(nrow(rows), min(nrow(rows), 2 * size), 1L)
  rows <- (rows %||% fit$data)[fit$design$variables]
  # Each pass over the shuffled rows pairs them at another distance.
  n <- length(order)
  pair <- seq_len(min(size, n * max(n - 1, 1))) - 1
  first <- repeated_rows(rows, order[pair %% n + 1])
  second <- repeated_rows(rows, order[(pair + pair %/% n + 1) %% n + 1])

  base <- link_without_offset(fit, first)
  variance <- stats::var(base[seq_len(min(n, length(base)))])
  is_flat <- !isTRUE(variance > (1e-12 * max(abs(base)))^2)
  vapply(inputs, function(input) {
    if (is_flat) return(0)
    mixed <- first
    for (name in input$variables) {
      if (is.null(input$column)) {
        mixed[[name]] <- second[[name]]
      } else {
        mixed[[name]][, input$column] <- second[[name]][, input$column]
      }
    }
    mean((link_without_offset(fit, mixed) - base)^2, na.rm = TRUE) / (2 * variance)
  }, 0)
}

# Rows that may repeat, without the cost of unique names.
repeated_rows <- function(rows, which) new_frame(lapply(rows, slice, which), seq_along(which))

# NA where a term is undefined. Rows that were made up may have new pairs of levels, which is no cause for a warning.
link_without_offset <- function(fit, rows) {
  points <- suppressWarnings(design_rows(fit$design, rows, noise = FALSE))
  points$offset <- 0
  # The fit's own number of neighbours is several times quicker than that of predict(), and enough for a share.
  wanted <- list(method = fit$method, variance = FALSE, joint = FALSE, with_trend = TRUE, neighbors = fit$neighbors)
  replace(rep(NA_real_, nrow(rows)), points$complete, predict_moments(fit, points, wanted)$mean)
}

# By name: the `variables` that move together, and for a matrix the `column` that does.
importance_inputs <- function(design) {
  parts <- design$parts[design$roles %in% c("input", "basis")]
  places <- unique(Filter(length, lapply(parts, sphere_variables)))
  spatial <- needed_variables(Filter(function(part) part$spatial, parts))
  do.call(c, lapply(needed_variables(parts), function(name) {
    place <- Find(function(pair) name %in% pair, places)
    if (!is.null(place)) return(if (name == place[1L]) stats::setNames(list(list(variables = place)), toString(place)))
    suffixes <- if (name %in% spatial) "" else column_suffixes(design$sources[[name]]$prototype)
    inputs <- lapply(seq_along(suffixes), function(j) list(variables = name, column = if (length(suffixes) > 1L) j))
    stats::setNames(inputs, paste0(name, suffixes))
  }))
}

# A response of successes and failures as one number for each row.