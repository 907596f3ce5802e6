# See ?sgp_emmeans. ggeffects builds its grid, and undoes a transformed response, from what insight says of the fit.

# nolint start: object_name_linter.

#' @exportS3Method ggeffects::get_predictions
get_predictions.sgp_fit <- function(model, data_grid = NULL, terms = NULL, ci_level = 0.95, type = NULL, typical = NULL,
                                    vcov = NULL, vcov_args = NULL, condition = NULL, interval = "confidence",
                                    bias_correction = FALSE, link_inverse = NULL, model_info = NULL, verbose = TRUE,
                                    ...) {
  fit <- read_model(model, "model")
  check_no_vcov(vcov, "vcov")
  check_choice(type %||% "fixed", "type", c("fixed", "random"))
  given <- list(...)
  is_ours <- names(given) %in% c("exclude", "re.form")
  do.call(warn_of_dots, c(given[!is_ours], .caller = "ggeffects"))
  # A term is a name, and perhaps its values in brackets.
  exclude <- left_out_by_default(fit, given, c(trimws(sub("\\[.*", "", terms)), names(condition)))

  has_interval <- is_number(ci_level)
  kind <- if (identical(interval, "prediction")) "prediction" else "confidence"
  level <- if (has_interval) ci_level else 0.95
  rows <- with_numbers_restored(data_grid, fit$design)
  classes <- fit_record(fit)$classes
  if (length(classes) && kind == "prediction") {
    sgp_abort("The probabilities of classes have no prediction `interval`. Drop it.")
  }
  predicted <- predict.sgp_fit(fit, rows, TRUE, kind, level, weights = 1, exclude = exclude)
  bounds <- if (length(classes)) {
    vapply(predicted[c("fit", "lwr", "upr")], as.vector, c(predicted$fit))
  } else {
    predicted$fit
  }
  if (isTRUE(bias_correction)) bounds <- averaged_over_groups(fit, rows, exclude, bounds)
  if (!has_interval) bounds[, 2:3] <- NA
  if (length(classes)) {
    data_grid <- data_grid[row(predicted$fit), , drop = FALSE]
    data_grid$response.level <- factor(classes, classes)[col(predicted$fit)]
  } else if (!is_joint(fit)) {
    # As for glm(), the standard error is that of the link.
    predicted <- predict.sgp_fit(fit, rows, se.fit = TRUE, type = "link", exclude = exclude)
  }
  data_grid[c("predicted", "conf.low", "conf.high")] <- matrix_columns(bounds)
  structure(data_grid, std.error = as.vector(predicted$se.fit), prediction.interval = kind == "prediction")
}

# nolint end

# ggeffects takes an unknown model for an empty argument if as.character() gives "NULL" for any of its fields.
#' @export
as.character.sgp_fit <- function(x, ...) paste0("<sgp_fit: ", expression_label(x$design$formula), ">")

# The typical group's `bounds`, moved on the link's scale to the mean over all groups.
averaged_over_groups <- function(fit, rows, exclude, bounds) {
  if (!is.null(fit_record(fit)$classes)) sgp_abort("`bias_correction` is for a mean, not for classes. Drop it.")
  areas <- labels_of_terms(Filter(function(term) !is.null(term$areas), random_terms(fit$design)))
  points <- in_new_groups(fit, prediction_points(fit, rows, intersect(exclude, areas)), NULL, exclude)
  scale <- plotted_scale(fit, "response")
  links <- scale$link$link_at(cbind(pad_rows(response_means(fit, points), points), bounds), scale$values)
  scale$link$mean(links[, -1L, drop = FALSE] + links[, 1L] - links[, 2L], scale$values)
}

# ggeffects makes factors of the numbers that the model takes as categories.
with_numbers_restored <- function(grid, design) {
  for (name in intersect(names(grid), design$variables)) {
    if (is.factor(grid[[name]]) && is.numeric(design$prototype[[name]])) {
      grid[[name]] <- as.double(as.character(grid[[name]]))
    }
  }
  grid
}
