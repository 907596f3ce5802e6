#' How much each input matters
#'
#' @description
#' The share of the prediction's variance over the data that each variable takes part in, alone or by interacting with
#' others. This is the total Sobol index. With \eqn{m} the prediction, and \eqn{x'} a row \eqn{x} that has taken the
#' variable's value from another row, it is
#' \deqn{E[(m(x) - m(x'))^2] / (2 Var[m(x)]).}
#' An input of importance near 0 adds nothing to what the others say.
#'
#' @details
#' Importance is that of the variables of the data, wherever they appear: in the kernel, in `basis` or in a group term.
#' The coordinates of a place count as one. Offsets are left out, and under a family the prediction is the link.
#'
#' Shares add up to 1 for independent inputs that do not interact, and to more where they do.
#'
#' Where an input is correlated with others, its new value comes from a row in which those others predict the same for
#' it, so that the fit is evaluated only where data could lie. What correlated inputs share then belongs to none of
#' them, and their shares add up to less. Collinear inputs, such as the wavelengths of a spectrum, cannot change one at
#' a time. They change together, each has the share of the whole set, and the column `set` says which they are.
#'
#' Among many inputs, those that matter very little are measured several at a time, and split their share evenly.
#'
#' The expectation is over a fixed sample of pairs of rows, which does not use R's random numbers. It describes the
#' fitted function, and has no standard error.
#'
#' @param fit An `sgp_fit`.
#' @param data Data frame of rows over which the inputs vary, or `NULL` for the training rows.
#' @param size Whole number of pairs of rows. More are slower, and give more digits.
#' @param exclude,re.form Character vector of terms to leave out, and formula or `NA` for the group terms to keep; see
#'   [population].
#' @return A data frame of `input` and `importance`, the most important first. If some inputs are collinear, `set`
#'   numbers their sets, and is `NA` for the others.
#' @seealso [plot.sgp_fit()] with `type = "importance"`
#' @examples
#' sgp_importance(sgp_fit(log(Ozone) ~ Solar.R + Wind + Temp, airquality))
#' @export
sgp_importance <- function(fit, data = NULL, size = 2000, exclude = NULL,
                           re.form = NULL) { # nolint: object_name_linter.
  fit <- read_model(fit)
  size <- check_count(size, "size", 2, 1e7)
  if (is.null(data)) check_has_rows(fit, "sgp_importance() without `data`")
  exclude <- left_out_terms(fit, exclude, re.form)
  rows <- if (!is.null(data)) complete_rows(fit$design, data, exclude = exclude)$rows
  each <- lapply(fit_components(fit), input_importance, rows, size, exclude)
  has_sets <- any(vapply(each, function(importance) anyDuplicated(attr(importance, "set")) > 0L, NA))
  joined_tables(lapply(each, importance_table, has_sets))
}

importance_table <- function(importance, has_sets = anyDuplicated(attr(importance, "set"))) {
  table <- data.frame(input = as.character(names(importance)), importance = as.vector(importance))
  set <- attr(importance, "set")
  if (has_sets) table$set <- match(set, unique(set[duplicated(set)]))
  structure(table[order(-importance), ], row.names = seq_along(importance))
}

# A table of sgp_importance() with one row for each set of collinear inputs.
joined_sets <- function(table) {
  for (set in unique(stats::na.omit(table$set))) {
    own <- which(table$set == set)
    table$input[own[1L]] <- enumerate(table$input[own], "", 2L)
    table <- table[-own[-1L], ]
  }
  table
}

# The complete `rows` of `data` as plain variables, with their response `y` if that is there and wanted.
complete_rows <- function(design, data, response = FALSE, exclude = NULL) {
  if (!is.data.frame(data)) data <- as_new_data(design, data, design$variables, "data")
  response <- response && all(design$parts[[1L]]$needs %in% names(data))
  built <- design_rows(design, data, response = response, what = "data", noise = FALSE, exclude = exclude)
  if (!any(built$complete)) sgp_abort("`data` has no complete row. Check for missing values.")
  optional <- intersect(c(design$variables, design$noise$variables), names(data))
  variables <- union(remaining_variables(design, exclude), optional)
  rows <- new_frame(new_columns(design, data, variables, "data"), seq_len(nrow(data)))
  list(rows = take_rows(rows, which(built$complete)), y = if (response) built$y)
}

# A named vector in the order of importance_inputs(), over `rows` or else the fit's own, with the `set` of each as from
# input_dependence(). Without a `size`, it does as much as is quick.
input_importance <- function(fit, rows = NULL, size = NULL, exclude = NULL) {
  inputs <- importance_inputs(fit$design, exclude)
  if (!length(inputs)) return(numeric())
  is_quick <- is.null(size)
  size <- size %||% min(max(12000 %/% (length(inputs) + 1L), 200), 2000)
  if (is_quick && length(inputs) > single_inputs) fit$draws <- fit$draws[thin_rows(seq_along(fit$draws), 4L)]
  order <- if (is.null(rows)) utils::head(fit$order, size) else seeded_sample(nrow(rows), min(nrow(rows), size), 1L)
  rows <- repeated_rows((rows %||% fit$data)[remaining_variables(fit$design, exclude)], order)
  n <- length(order)
  pairs <- seq_len(min(size, n * max(n - 1, 1))) - 1
  first <- repeated_rows(rows, pairs %% n + 1)
  dependence <- input_dependence(inputs, rows)

  base <- link_without_offset(fit, first, exclude)
  variance <- stats::var(base[seq_len(n)])
  share_of <- function(sets) {
    mixed <- as.list(first)
    for (set in sets) {
      donors <- donor_rows(pairs, n, dependence$expected[[set]])
      for (input in inputs[dependence$set == set]) mixed[input$variables] <- with_input_from(mixed, input, rows, donors)
    }
    changes <- link_without_offset(fit, new_frame(mixed, seq_along(pairs)), exclude) - base
    # An input that does everything can pass 1 by sampling error.
    min(mean(changes^2, na.rm = TRUE) / (2 * variance), 1)
  }
  shares <- numeric(max(dependence$set))
  if (isTRUE(variance > (1e-12 * max(abs(base)))^2)) {
    likeliest <- unique(dependence$set[order(-input_relevance(fit, inputs))])
    shares <- screened_shares(likeliest, share_of, if (is_quick) 40L else Inf)
  }
  structure(shares[dependence$set], names = names(inputs), set = dependence$set)
}

# The input's variables in `columns`, with the values of the rows `donors`.
with_input_from <- function(columns, input, rows, donors) {
  lapply(input$variables, function(name) {
    if (is.null(input$column)) return(slice(rows[[name]], donors))
    columns[[name]][, input$column] <- rows[[name]][donors, input$column]
    columns[[name]]
  })
}

single_inputs <- 20L

# The share of each of `sets`, which come likeliest first. Several together bound the share of each, so the unlikely are
# measured in ever larger batches, and the batch that matters most is split while the `budget` of measurements lasts.
screened_shares <- function(sets, share_of, budget) {
  beyond <- pmax(seq_along(sets) - single_inputs, 0)
  batches <- unname(split(sets, pmin(seq_along(sets), single_inputs) + ceiling(log2(beyond / 2 + 1))))
  shares <- vapply(batches, share_of, 0)
  repeat {
    open <- shares * (lengths(batches) > 1L)
    if (max(open) < 1e-3 || budget <= 0) break
    largest <- which.max(open)
    halves <- unname(split(batches[[largest]], seq_along(batches[[largest]]) > length(batches[[largest]]) / 2))
    batches <- c(batches[-largest], halves)
    shares <- c(shares[-largest], vapply(halves, share_of, 0))
    budget <- budget - 2
  }
  rep(shares / lengths(batches), lengths(batches))[order(unlist(batches))]
}

# A guess at which inputs matter: how many length scales each spans. Any that is not itself a kernel input comes first.
input_relevance <- function(fit, inputs) {
  turns <- fit$spread / input_lengthscales(fit$model, fit$spread)
  turns <- turns[match(names(inputs), fit$design$columns$name)]
  replace(turns, is.na(turns), Inf)
}

# Rows that may repeat, without the cost of unique names.
repeated_rows <- function(rows, which) new_frame(lapply(rows, slice, which), seq_along(which))

# NA where a term is undefined. Rows that were made up may have new pairs of levels, which is no cause for a warning.
link_without_offset <- function(fit, rows, exclude) {
  points <- suppressWarnings(prediction_points(fit, rows, exclude))
  points$offset <- 0
  # The fit's own number of neighbours is several times quicker than that of predict(), and enough for a share.
  wanted <- list(method = fit$method, variance = FALSE, joint = FALSE, with_trend = TRUE, neighbors = fit$neighbors)
  replace(rep(NA_real_, nrow(rows)), points$complete, predict_moments(fit, points, wanted)$mean)
}

# By name: the `variables` that move together, for a matrix the `column` that does, and whether it `is_group`.
importance_inputs <- function(design, exclude = NULL) {
  parts <- design$parts[design$roles %in% c("input", "basis")]
  if (length(exclude)) parts <- without_excluded(design, parts, exclude)
  groups <- setdiff(design$variables, remaining_variables(design, population_exclude(design, random_terms(design))))
  places <- unique(Filter(length, lapply(parts, sphere_variables)))
  spatial <- needed_variables(Filter(function(part) part$spatial, parts))
  do.call(c, lapply(needed_variables(parts), function(name) {
    place <- Find(function(pair) name %in% pair, places)
    if (!is.null(place)) return(if (name == place[1L]) stats::setNames(list(list(variables = place)), toString(place)))
    suffixes <- if (name %in% spatial) "" else column_suffixes(design$sources[[name]]$prototype)
    inputs <- lapply(seq_along(suffixes), function(j) {
      list(variables = name, column = if (length(suffixes) > 1L) j, is_group = name %in% groups)
    })
    stats::setNames(inputs, paste0(name, suffixes))
  }))
}
