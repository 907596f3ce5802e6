#' Gaussian process regression for tidymodels
#'
#' A parsnip model specification that is fitted by [sgp_fit()]. Its modes are `"regression"` and
#' `"classification"`, and its one engine is `"sparsegp"`.
#' `method`, `inducing`, `neighbors` and `smoothness` can be marked with `tune()`; see [sgp_dials]. So that they can be
#' tuned together, `neighbors` applies only under `"vecchia"`, and `inducing` under every method but `"exact"`.
#'
#' @details
#' The other arguments of [sgp_fit()], such as `basis`, `kernel`, `family` and `control`, go in `parsnip::set_engine()`.
#' Factors reach the kernel as they are, with one length scale each, and no input needs scaling: leave `step_dummy()`
#' and `step_normalize()` out of a recipe.
#'
#' The prediction types are `"numeric"`, `"conf_int"`, `"pred_int"` and `"raw"`. With `std_error = TRUE`, `.std_error`
#' is that of the function for `"conf_int"` and that of a new Gaussian observation for `"pred_int"`. Classification uses
#' `binomial()` for two classes and [family_multinomial()] for more, unless `family` gives another, such as
#' [family_ordinal()]. Its types are `"class"`, `"prob"`, `"conf_int"` and `"raw"`.
#'
#' In regression, case weights are noise precisions: a row of weight 2 counts as the mean of two observations.
#' `"pred_int"` is for a new row of weight 1, so scale importance weights to make 1 a typical row.
#'
#' @param mode String: `"regression"` or `"classification"`.
#' @param engine String: `"sparsegp"`.
#' @param method String or `NULL`: the approximation, as in [sgp_fit()].
#' @param inducing Whole number of inducing points, an [sgp_inducing()], or `NULL` for the method's default.
#' @param neighbors Whole number of neighbours for `"vecchia"`, or `NULL` for the default.
#' @param smoothness `nu` of [kernel_matern()], as a number or a string: 0.5, 1.5, 2.5 or `Inf`. `NULL` estimates
#'   it. It cannot be combined with a `kernel` in `set_engine()`.
#' @param object An `sgp_reg` specification.
#' @param parameters One-row data frame or named list of main arguments to update, or `NULL`.
#' @param fresh Logical: whether to replace all arguments, and not only those given.
#' @param ... Engine arguments to update.
#' @return A model specification of class `sgp_reg`.
#' @examplesIf requireNamespace("parsnip", quietly = TRUE)
#' spec <- parsnip::set_engine(sgp_reg(smoothness = 2.5), "sparsegp", basis = "linear")
#' model <- parsnip::fit(spec, Sepal.Length ~ Petal.Length + Species, iris)
#' predict(model, head(iris), type = "pred_int")
#' @export
sgp_reg <- function(mode = "regression", engine = "sparsegp", method = NULL, inducing = NULL, neighbors = NULL,
                    smoothness = NULL) {
  given <- rlang::enquos(method = method, inducing = inducing, neighbors = neighbors, smoothness = smoothness)
  parsnip::new_model_spec(
    "sgp_reg",
    args = unclass(given), eng_args = NULL, mode = mode, user_specified_mode = !missing(mode), method = NULL,
    engine = engine, user_specified_engine = !missing(engine)
  )
}

#' @rdname sgp_reg
#' @importFrom stats update
#' @export
update.sgp_reg <- function(object, parameters = NULL, method = NULL, inducing = NULL, neighbors = NULL,
                           smoothness = NULL, fresh = FALSE, ...) {
  given <- rlang::enquos(method = method, inducing = inducing, neighbors = neighbors, smoothness = smoothness)
  parsnip::update_spec(object, parameters, unclass(given), fresh, "sgp_reg", ...)
}

#' @export
print.sgp_reg <- function(x, ...) {
  parsnip::print_model_spec(x, desc = "Gaussian Process Regression", ...)
  invisible(x)
}

# `smoothness` is no argument of sgp_fit(), but of its kernel.
#' @exportS3Method parsnip::translate
translate.sgp_reg <- function(x, engine = x$engine, ...) { # nolint: object_name_linter.
  x <- parsnip::translate.default(x, engine, ...)
  arguments <- x$method$fit$args
  nu <- rlang::eval_tidy(arguments[["nu"]])
  arguments[["nu"]] <- NULL
  if (!is.null(nu)) {
    if (!is.null(arguments[["kernel"]])) {
      sgp_abort("Give `smoothness` or a `kernel`, not both. Put the smoothness in the kernel: kernel_matern(nu = ).")
    }
    if (is_string(nu) && nu %in% smoothness_values) nu <- as.double(nu)
    arguments$kernel <- bquote(sparsegp::kernel_matern(nu = .(nu)))
  }
  # A tuning grid crosses every method with every setting, including those that it has no use for.
  method <- rlang::eval_tidy(arguments[["method"]])
  if (is_string(method) && (method <- check_method(method)) != "auto") {
    if (!uses_neighbors(method)) arguments[["neighbors"]] <- NULL
    if (is_exact(method) && !uses_subset(method)) arguments[["inducing"]] <- NULL
  }
  x$method$fit$args <- arguments
  x
}

# Runs once both packages are loaded, in any order and in any process; see R/zzz.R.
register_parsnip_model <- function() {
  if ("sgp_reg" %in% parsnip::get_from_env("models")) return(invisible())
  parsnip::set_new_model("sgp_reg")
  raw <- parsnip_prediction(NULL)
  register_parsnip_mode("regression", list(), list(
    numeric = parsnip_prediction(function(results, object) unname(results)), raw = raw,
    conf_int = parsnip_interval("conf_int", "confidence"), pred_int = parsnip_interval("pred_int", "prediction")
  ))
  register_parsnip_mode("classification", list(family = "classes"), list(
    class = parsnip_prediction(likeliest_class), prob = parsnip_prediction(class_probabilities), raw = raw,
    conf_int = parsnip_prediction(class_intervals, se.fit = TRUE, interval = "confidence", level = quote(level))
  ))
  dials <- list(
    method = list(pkg = "sparsegp", fun = "sgp_dial_method"),
    inducing = list(pkg = "sparsegp", fun = "sgp_dial_inducing"),
    neighbors = list(pkg = "dials", fun = "neighbors", range = c(5L, 60L)),
    smoothness = list(pkg = "sparsegp", fun = "sgp_dial_smoothness")
  )
  for (name in names(dials)) {
    original <- if (name == "smoothness") "nu" else name
    parsnip::set_model_arg("sgp_reg", "sparsegp", name, original, dials[[name]], has_submodel = FALSE)
  }
}

register_parsnip_mode <- function(mode, defaults, predictions) {
  parsnip::set_model_mode("sgp_reg", mode)
  parsnip::set_model_engine("sgp_reg", mode, "sparsegp")
  parsnip::set_dependency("sgp_reg", "sparsegp", "sparsegp", mode)
  parsnip::set_fit("sgp_reg", mode, "sparsegp", list(
    interface = "formula", protect = c("formula", "data", "weights"), func = c(pkg = "sparsegp", fun = "sgp_fit"),
    defaults = defaults
  ))
  parsnip::set_encoding("sgp_reg", mode, "sparsegp", list(
    predictor_indicators = "none", compute_intercept = FALSE, remove_intercept = FALSE, allow_sparse_x = FALSE
  ))
  for (type in names(predictions)) parsnip::set_pred("sgp_reg", mode, "sparsegp", type, predictions[[type]])
}

# A column for each level, from those of the fit's classes. A factor may have levels that no training row has. A
# binomial fit gives only its second class, and `first` is then the other's.
level_columns <- function(values, object, first = 1 - values) {
  if (!is.matrix(values)) values <- cbind(first, values)
  columns <- matrix_columns(unname(cbind(values, 0 * values[, 1L])))
  stats::setNames(columns[match(object$lvl, object$fit$design$classes, length(columns))], object$lvl)
}

class_probabilities <- function(results, object) tibble::as_tibble(level_columns(results, object))

likeliest_class <- function(results, object) {
  factor(object$lvl[max.col(do.call(cbind, level_columns(results, object)), "first")], object$lvl)
}

class_intervals <- function(results, object) {
  is_binomial <- is.null(results$lwr)
  ends <- if (is_binomial) matrix_columns(results$fit)[c("lwr", "upr")] else results[c("lwr", "upr")]
  ends <- Map(function(end, other) level_columns(end, object, 1 - other), ends, rev(ends))
  bounds <- do.call(c, lapply(object$lvl, function(level) {
    stats::setNames(lapply(ends, `[[`, level), paste0(c(".pred_lower_", ".pred_upper_"), level))
  }))
  if (isTRUE(object$spec$method$pred$conf_int$extras$std_error)) {
    errors <- if (is_binomial) list(unname(results$se.fit)) else level_columns(results$se.fit, object)
    bounds[paste0(".std_error", if (!is_binomial) paste0("_", object$lvl))] <- errors
  }
  tibble::as_tibble(bounds)
}

parsnip_prediction <- function(post, ...) {
  list(
    pre = NULL, post = post, func = c(fun = "predict"),
    args = list(object = quote(object$fit), newdata = quote(new_data), ...)
  )
}

parsnip_interval <- function(type, interval) {
  post <- function(results, object) {
    bounds <- tibble::tibble(.pred_lower = unname(results$fit[, "lwr"]), .pred_upper = unname(results$fit[, "upr"]))
    extras <- object$spec$method$pred[[type]]$extras
    if (isTRUE(extras$std_error)) {
      # The noise may differ from row to row, and only the interval holds it.
      of_new_row <- (bounds$.pred_upper - bounds$.pred_lower) / (2 * stats::qnorm((1 + extras$level) / 2))
      if (!fit_record(read_model(object$fit))$has_normal_noise) of_new_row[] <- NA
      bounds$.std_error <- if (interval == "prediction") of_new_row else unname(results$se.fit)
    }
    bounds
  }
  parsnip_prediction(post, se.fit = TRUE, interval = interval, level = quote(level), weights = 1)
}

#' Tuning parameters for tidymodels
#'
#' The dials parameters behind the arguments of [sgp_reg()]. Its `neighbors` uses `dials::neighbors()`, from 5 to 60.
#' Length scales and noise need no tuning, as the likelihood estimates them.
#'
#' @param range Two whole numbers: the fewest and the most inducing points.
#' @param trans A transformation from the scales package, in whose units `range` is given, or `NULL`.
#' @param values Character vector of the values to try.
#' @return A dials parameter.
#' @examplesIf requireNamespace("dials", quietly = TRUE)
#' dials::grid_regular(sgp_dial_inducing(c(20, 100)), sgp_dial_smoothness(), levels = 2)
#' @name sgp_dials
#' @export
sgp_dial_inducing <- function(range = c(16L, 256L), trans = NULL) {
  dials::new_quant_param("integer", range, c(TRUE, TRUE), trans = trans, label = c(inducing = "# Inducing Points"))
}

#' @rdname sgp_dials
#' @export
sgp_dial_smoothness <- function(values = c("0.5", "1.5", "2.5", "Inf")) {
  dials::new_qual_param("character", as.character(values), label = c(smoothness = "Matern Smoothness"))
}

#' @rdname sgp_dials
#' @export
sgp_dial_method <- function(values = c("vecchia", "fic", "vfe")) {
  dials::new_qual_param("character", values, label = c(method = "Approximation"))
}
