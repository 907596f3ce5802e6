#' Add rows to a fit
#'
#' The kernel's parameters, `sigma`, the inducing points, the terms of the formulas and the centre of a linear kernel
#' stay as they are, and \eqn{\beta} is profiled again. To estimate the parameters again, see [sgp_restart()].
#'
#' @details
#' | Method | What is done | Time |
#' |---|---|---|
#' | `"fic"`, `"sr"`, `"pp"`, `"vfe"` | the new rows' sums are added, which equals the fit on all rows | new rows only |
#' | `"exact"` | all rows are factorised again | \eqn{n^3} |
#' | `"sd"` | the new rows all join the active set | its size cubed |
#' | `"vecchia"` | blocks and neighbours are chosen again | one pass over all rows |
#'
#' Where the new rows lie beyond a low-rank fit's inducing points, more points are added among them and all rows are
#' passed over again. A low-rank fit from [sgp_shards()] holds no rows, so its points cannot change, and nor can points
#' that you gave. There such rows bring a warning. A fit by `"auto"` from shards adds the rows to those that it keeps.
#'
#' Missing values are treated as the fit's `na.action` treated them, and its `subset` is not applied. It is an error if
#' the new rows have a level of the basis that the fit has not seen, or would give an aliased column a coefficient.
#'
#' @param fit An `sgp_fit`.
#' @param newdata Data frame with the response and the variables of the formula and the basis.
#' @param weights Numeric vector, looked up in `newdata`: the noise precisions of the new rows. A weighted fit needs
#'   them, unless its own were a column or plain arithmetic on columns, such as `1 / se^2`, that `newdata` has too.
#' @param y Vector or `NULL`: the response of `newdata`, if that holds only inputs. After `sgp_fit(x, y)`, it needs no
#'   name: `sgp_update(fit, x, y)`.
#' @return A new `sgp_fit`.
#' @examples
#' fit <- sgp_fit(depth ~ lat + long, quakes[1:500, ],
#'   kernel = kernel_se(), method = "fic", inducing = 30
#' )
#' more <- sgp_update(fit, quakes[501:1000, ])
#' c(nobs(fit), nobs(more))
#' @export
sgp_update <- function(fit, newdata, weights = NULL, y = NULL) {
  fit <- read_model(fit)
  if (missing(newdata)) sgp_abort("`newdata` is missing. Give the rows to add, or use update() to change the model.")
  by_position <- is.null(y) && has_response_next(fit$design, newdata, sys.call(), "weights")
  newdata <- with_response(fit$design, newdata, if (by_position) weights else y)
  if (!is.data.frame(newdata)) newdata <- as_new_data(fit$design, newdata, names(fit$design$sources), "newdata")
  weights <- update_weights(fit, newdata, if (!by_position) substitute(weights), parent.frame())
  whole <- if (is_joint(fit)) with_new_rows(fit, newdata, weights)
  components <- Map(function(component, name) {
    within_component(name, updated_component(component, newdata, weights, whole$added$missing))
  }, fit_components(fit), names(fit$components) %||% list(NULL))
  fit <- whole$fit
  if (!is.null(fit$data) && !fit_record(fit)$is_product) {
    cavities <- lapply(components, function(own) component_cavities(own, training_design(own, "sgp_update()")))
    fit$observation$row_gain <- row_gain(fit, cavities, fit$control)
  }
  new_fit(components, fit)
}

# The `fit` with its design and its record of rows extended, and those that were `added`. The `skipped` rows of newdata
# count as missing a value.
with_new_rows <- function(fit, newdata, weights, skipped = NULL) {
  fit$design <- extend_levels(fit$design, newdata)
  added <- added_rows(fit, newdata, weights, skipped)
  fit$design <- extend_ranges(fit$design, added$x)
  fit <- append_training_rows(fit, added)
  if (length(added$rows)) fit$updates <- sum(fit$updates, length(added$rows))
  list(fit = fit, added = added)
}

updated_component <- function(fit, newdata, weights, skipped) {
  grown <- with_new_rows(fit, newdata, weights, skipped)
  updated <- grown$fit
  if (!length(grown$added$rows)) return(updated)
  added <- observation_rows(fit$observation, grown$added, fit$control)
  check_still_aliased(fit, added$h)
  if (!is.null(fit$data)) {
    updated$order <- c(fit$order, NROW(fit$y) + shuffled_order(added$x, added$response, fit$control$seed))
  }
  if (is_low_rank(fit$method) && is.null(fit$cells)) add_sums(updated, added) else evaluate_again(updated, added)
}

update_weights <- function(fit, newdata, expr, env) {
  weights <- evaluate_argument(expr, "weights", newdata, env, env)
  if (is.null(weights) && fit$weighted && nrow(newdata)) {
    own <- fit$call$weights
    in_newdata <- length(all.vars(own)) && all(all.vars(own) %in% names(newdata))
    if (!in_newdata || !is_elementwise(own, baseenv(), names(newdata))) abort_needs_weights(fit)
    weights <- evaluate_argument(own, "weights", newdata, baseenv(), baseenv())
  }
  if (is_number(weights)) weights <- rep(weights, nrow(newdata))
  check_weights(weights, newdata, seq_len(nrow(newdata)))
}

# The design of the `rows` of newdata that count, with the `frame` of all its rows and those that are `missing` a value.
added_rows <- function(fit, newdata, weights, skipped) {
  design <- fit$design
  frame <- new_frame(new_columns(design, newdata, names(design$sources), "newdata"), row_labels(newdata))
  wanted <- setdiff(if (is.null(weights)) seq_len(nrow(frame)) else which(weights > 0), skipped)
  built <- design_rows(design, take_rows(frame, wanted), response = TRUE)
  rows <- wanted[built$complete]
  missing <- if (!isTRUE(design$drops_rows)) sort(union(skipped, c(wanted[!built$complete], which(is.na(weights)))))
  if (length(missing) && fit$na_policy == "fail") abort_missing_values(frame, missing)
  added <- c(built[c("x", "h", "z", "offset", "y")], list(
    weights = weights[rows], weighted = length(weights[rows]) > 0L, rows = rows, missing = missing, frame = frame
  ))
  with_family_response(fit$observation$family, added, design)
}

# The sums have no room for a column that the fit left out.
check_still_aliased <- function(fit, h) {
  basis <- fit$basis
  aliased <- setdiff(seq_len(ncol(h)), basis$kept)
  if (!length(aliased)) return(invisible())
  orthogonal <- conditioned_basis(basis, h)
  novelty <- abs(centered_basis(h, basis$shift)[, aliased, drop = FALSE] - orthogonal %*% basis$aliases)
  rounding <- 1e-8 * outer(sqrt(rowSums(orthogonal^2)), sqrt(colSums(basis$aliases^2))) + 1e-12 * abs(h[, aliased])
  freed <- aliased[colSums(novelty > rounding) > 0]
  if (length(freed)) {
    sgp_abort(
      enumerate(fit$design$basis_names[freed]), " is aliased in the fit's basis, which an update keeps, but ",
      "`newdata` would give it a coefficient. Fit all the rows with sgp_fit()."
    )
  }
}

# The fit's record of its rows, as if newdata had been at the end of `data`.
append_training_rows <- function(fit, added) {
  fit$weighted <- fit$weighted || added$weighted
  if (is.null(fit$data)) return(fit)
  held <- NROW(fit$y)
  count <- length(added$rows)
  labels <- continued_labels(c(row_labels(fit$data), omitted_labels(fit)), row_labels(added$frame), fit$n_data)
  is_padded <- fit$na_policy == "exclude" && !isTRUE(fit$design$drops_rows)
  omitted <- if (is_padded) setdiff(seq_along(labels), added$rows) else added$missing
  if (length(omitted)) {
    positions <- stats::setNames(held + length(fit$na.action) + omitted, labels[omitted])
    fit$na.action <- structure(c(unclass(fit$na.action), positions), class = omitted_class(fit$na_policy))
  }
  if (count) {
    columns <- join_columns(list(fit$data, take_rows(added$frame, added$rows)), fit$design$prototype)
    fit$data <- new_frame(columns, c(row_labels(fit$data), labels[added$rows]))
    if (length(fit$weights) || length(added$weights)) {
      fit$weights <- c(fit$weights %||% rep(1, held), added$weights %||% rep(1, count))
    }
    fit$y <- if (is.matrix(fit$y)) rbind(fit$y, added$y) else c(fit$y, added$y)
    fit$rows <- c(fit$rows, fit$n_data + added$rows)
  }
  fit$n_data <- fit$n_data + length(labels)
  fit
}

omitted_labels <- function(fit) {
  labels <- names(fit$na.action)
  if (is.integer(row_labels(fit$data))) as.integer(labels) else labels
}

# Row names must differ. Numbers that clash count on from the old rows.
continued_labels <- function(old, new, count) {
  if (!any(old %in% new)) return(new)
  if (is.integer(old) && is.integer(new)) return(max(old, count, na.rm = TRUE) + seq_along(new))
  utils::tail(make.unique(as.character(c(old, new))), length(new))
}

add_sums <- function(fit, added) {
  rows <- pseudo_rows(fit$observation, training_subset(fit$basis, added, seq_len(nrow(added$x))), fit$model)
  if (length(fit$model$forms) && !is.null(fit$data)) return(evaluate_again(fit, added))
  if (length(fit$model$forms)) fit <- with_room_for(fit, rows$x)
  wider <- widened_points(fit, rows)
  if (!is.null(wider)) {
    fit$model$inducing <- fit$inducing$points <- wider
    fit$inducing[c("m", "rows")] <- list(nrow(wider), NULL)
    return(evaluate_again(fit, added))
  }
  # New rows move the sites of the old ones, if those are at hand.
  if (!is.null(fit$data) && has_sites(fit$observation)) return(evaluate_again(fit, added))
  source <- memory_source(new_chunk(hold_rows(rows), fit$observation, NULL, fit$control, cache = 0), inference_passes)
  on.exit(source$close())
  evaluate <- function(model, sums) {
    if (is.null(sums)) return(evaluate_fit_rows(fit, model))
    tol <- site_tolerance(nrow(rows$x), fit$control)
    likelihood <- new_likelihood(source, fit$observation, fit$reml, fit$control, tol, earlier = sums)
    likelihood$settle(model) %||% abort_singular()
  }
  if (inducing_count(fit$model) > 0L) {
    fit$inducing$unexplained <- stats::weighted.mean(
      c(fit$inducing$unexplained, unexplained_share(fit$model, rows$x, fit$control)), c(fit$nobs, nrow(rows$x))
    )
  }
  draws <- if (is_averaged(fit)) {
    Map(function(model, sums) list(model = model, value = evaluate(model, sums)), drawn_models(fit), drawn_sums(fit))
  }
  evaluation <- evaluate(fit$model, fit$sums)
  if (has_sites(fit$observation)) evaluation$value <- evaluation$value + held_correction(fit)
  new_component(fit, list(model = fit$model, value = evaluation), draws)
}

# Without the old rows, carried terms can gain levels, but their knots and points cannot change.
with_room_for <- function(fit, x) {
  for (form in Filter(function(form) !form_covers(form, x), fit$model$forms)) {
    sgp_abort(
      "`newdata` has values of ", enumerate(fit$design$columns$term[form$inputs]), " beyond those of ",
      "the fit, which no longer holds its rows and so cannot make room for them. Fit all the rows with sgp_fit()."
    )
  }
  wider <- with_more_levels(fit$model, x)
  widened <- function(sums) if (!is.null(sums)) widened_sums(sums, fit$model, wider)
  draws <- lapply(fit$draws, function(draw) replace(draw, "sums", list(widened(draw$sums))))
  replace(fit, c("model", "sums", "draws"), list(wider, widened(fit$sums), draws))
}

# What the sites of the rows that are gone add to the Gaussian likelihood of the fit's sums.
held_correction <- function(fit) {
  gaussian <- evaluate_sums(fit$sums, fit$model, fit$reml, fit$control)
  -fit$loglik - reml_shift(fit$basis, fit$reml) - gaussian$value
}

# New rows that lie beyond the inducing points would teach the fit nothing. This is the points with more among those
# rows, or NULL if there is no need. Without the old rows, or where the user chose the points, they cannot change.
widened_points <- function(fit, rows) {
  if (is.null(fit$inducing$unexplained)) return(NULL)
  missed <- function(model) unexplained_variance(model, rows$x, fit$control)
  left <- missed(fit$model)
  allowed <- 4 * fit$inducing$unexplained * left[["prior"]] + fit$model$sigma^2 / typical_weight(rows)
  if (left[["unexplained"]] <= allowed) return(NULL)
  if (is.null(fit$data) || is.null(fit$inducing$select)) {
    percent <- round(100 * left[["unexplained"]] / left[["prior"]])
    sgp_warn(
      "`newdata` lies beyond the fit's inducing points, which miss ", percent,
      "% of the variance there, so the fit learns little from it. Fit all the rows with sgp_fit().",
      class = "sgp_inducing_warning"
    )
    return(NULL)
  }
  m <- inducing_count(fit$model)
  shuffled <- subset_of(rows, shuffled_order(rows$x, response_of(rows), fit$control$seed))
  for (count in unique(pmin(ceiling(m * 2^(-3:2)), nrow(rows$x)))) {
    points <- rbind(fit$model$inducing, select_inducing("kmeans", count, fit$model, shuffled, fit$control)$points)
    if (missed(with_method(fit$model, fit$method, points, fit$model$forms))[["unexplained"]] <= allowed / 4) break
  }
  points
}

evaluate_fit_rows <- function(fit, model) {
  likelihood <- fit_likelihood(fit, "sgp_update()", cache = 0)
  on.exit(likelihood$close())
  likelihood$evaluate(model) %||% abort_singular()
}

with_added_cells <- function(fit, added) {
  more <- training_subset(fit$basis, added, shuffled_order(added$x, added$response, fit$control$seed))
  stack_rows(lapply(list(fit$cells, more), function(rows) {
    replace(rows, "weights", list(rows$weights %||% rep(1, nrow(rows$x))))
  }))
}

# A fit with `data` already lists the new rows, after the old ones.
evaluate_again <- function(fit, added) {
  if (is.null(fit$cells)) {
    train <- training_design(fit, paste0("Updating \"", fit$method, "\""))
    if (fit$model$sigma == 0) fit$order <- interpolated_rows(c(train, fit[c("rows", "design")]), fit$order)
    rows <- training_subset(fit$basis, train, fit$order)
  } else {
    rows <- with_added_cells(fit, added)
  }
  rows <- pseudo_rows(fit$observation, rows, fit$model)
  k <- fit$neighbors
  if (length(fit$model$forms)) {
    method <- if (is_additive(fit$method)) "vecchia" else fit$method
    fit$model <- with_suited_forms(fit$model, method, rows, k, fit$control)
    fit$method <- fit$model$method
    fit["neighbors"] <- list(if (uses_neighbors(fit$method)) k %||% default_neighbors)
  }
  check_fit_memory(fit$method, rows$x, inducing_count(fit$model), k, ncol(added$h), FALSE, fit$control)
  fit["arrangement"] <- list(arrange_rows(fit$model, rows, k, fit$control))
  if (uses_subset(fit$method)) fit$inducing[c("m", "points", "rows")] <- list(length(fit$order), rows$x, fit$order)
  if (inducing_count(fit$model) > 0L) fit$inducing$unexplained <- unexplained_share(fit$model, rows$x, fit$control)
  tol <- site_tolerance(nrow(rows$x), fit$control)
  inference <- new_inference(fit$observation, rows, fit$reml, fit$control)
  likelihood <- inference$likelihood(fit$arrangement, 0, tol)
  on.exit(likelihood$close())
  mode <- least_jitter(fit$model, likelihood$settle)
  rows <- inference$rows(mode$model)
  fit$model <- mode$model
  draws <- if (is_averaged(fit)) lapply(drawn_models(fit), least_jitter, likelihood$evaluate)
  likelihood$close()
  new_component(fit, mode, draws, rows)
}
