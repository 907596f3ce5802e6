#' Shrink a fit with butcher
#'
#' `butcher::butcher()` and `butcher::axe_data()` remove the training rows from a fit by `"fic"`, `"sr"`, `"pp"` or
#' `"vfe"`. What remains has a size that depends on the number of inducing points and not on the number of rows, and it
#' gives the same predictions and standard errors for `newdata`.
#'
#' Whatever needs the rows is then an error: `fitted()`, `residuals()`, [sgp_loo()], and prediction by another method.
#' `"exact"`, `"sd"` and `"vecchia"` predict from their rows, so those fits are returned as they are. No fit holds
#' fitted values or its caller's environment, so the other axes have nothing to cut.
#'
#' @param x An `sgp_fit`.
#' @param verbose Logical: whether to say what was removed.
#' @param ... Not used.
#' @return An `sgp_fit`.
#' @examplesIf requireNamespace("butcher", quietly = TRUE)
#' fit <- sgp_fit(mag ~ lat + long + depth, quakes, method = "vfe", inducing = 20)
#' small <- butcher::butcher(fit)
#' c(length(serialize(fit, NULL)), length(serialize(small, NULL)))
#' predict(small, head(quakes), se.fit = TRUE)
#' @name sgp_butcher
#' @exportS3Method butcher::axe_data
axe_data.sgp_fit <- function(x, verbose = FALSE, ...) { # nolint: object_name_linter.
  x <- read_fit(x, "x")
  methods <- vapply(fit_components(x), `[[`, "", "method")
  needs_rows <- Find(Negate(is_low_rank), methods)
  removable <- is.null(needs_rows)
  if (removable) x <- without_rows(x)
  if (check_flag(verbose, "verbose")) {
    message(if (removable) {
      "Removed the training rows. predict() now needs `newdata`; fitted(), residuals() and sgp_loo() are disabled."
    } else {
      paste0("Kept the training rows, which method \"", needs_rows, "\" predicts from.")
    })
  }
  x
}
