# Fitting each component of a family (see R/family-joint.R), and taking one out again.

#' One component of a hurdle or multinomial fit
#'
#' Gives a component as a fit of its own, with one link. Use it for whatever takes a single latent function, such as
#' emmeans and marginaleffects, and to look at one part alone.
#'
#' @param fit An `sgp_fit`, under [family_hurdle()] or [family_multinomial()].
#' @param component String or whole number: `"presence"` or `"positive"` for a hurdle, or one of the classes.
#' @return An `sgp_fit`. That of a class is a binomial fit of it against the rest. That of `"positive"` holds only the
#'   rows above zero.
#' @examples
#' fit <- sgp_fit(count ~ spray, InsectSprays, family = family_hurdle(poisson()))
#' positive <- sgp_component(fit, "positive")
#' predict(positive, data.frame(spray = c("A", "C")))
#' @export
sgp_component <- function(fit, component) {
  components <- fit_components(read_fit(fit))
  if (length(components) == 1L) sgp_abort("`fit` has only one latent function, so use it as it is.")
  new_fit(unname(components[check_component(if (!missing(component)) component, components, 1L)]))
}

# The positions that `component` picks, by name or number; at most `most` of them.
check_component <- function(component, components, most = length(components)) {
  positions <- match(component, if (is.numeric(component)) seq_along(components) else names(components))
  if (!length(positions) || length(positions) > most || anyNA(positions)) {
    sgp_abort(
      "`component` must be one of ", enumerate(names(components), "\"", 20L), ", or its number, not ",
      describe(component), "."
    )
  }
  positions
}

check_component_arguments <- function(spec, train, components) {
  for (name in Filter(function(name) is_by_component(spec[[name]]), component_arguments)) {
    if (!setequal(names(spec[[name]]), names(components))) {
      sgp_abort(
        "`", name, "` is a list of ", enumerate(names(spec[[name]]), "\""), ", but ",
        if (length(components)) paste("the components are", enumerate(names(components), "\"", 20L)),
        if (!length(components)) "this `family` has no components", ". Give one for all, or one for each by name."
      )
    }
  }
  if (length(components) && any(train$design$roles == "offset") && !any(vapply(components, `[[`, NA, "takes_offset"))) {
    sgp_abort("An offset() would move every class alike, and so none. Drop it, or put its variable in `basis`.")
  }
}

# `train` is from training_rows(). `fit_one(train, spec, call)` fits a component.
fit_each_component <- function(train, spec, call, fit_one) {
  spec$family <- train$observation$family
  record <- family_record(spec$family)
  parts <- record$components
  check_component_arguments(spec, train, parts)
  if (is.null(parts)) return(new_fit(list(fit_one(train, spec, call))))
  if (learns_spread(replace(spec, "kernel", list(any_kernel(spec))), train$design)) {
    train$observation <- with_repeats_judged(train$observation, train, spec$control$seed)
  }
  components <- cavities <- list()
  for (name in names(parts)) {
    own_spec <- component_spec(spec, name, parts[[name]]$family)
    own_spec$joined_restart <- function(restart) {
      joint_restart(spec, names(parts), c(lapply(components, component_restart), stats::setNames(list(restart), name)))
    }
    within_component(name, {
      own <- with_observation(component_rows(train, parts[[name]]), own_spec)
      component <- fit_one(own, own_spec, component_call(call, own))
    })
    component$spec$joined_restart <- NULL
    component$basis <- with_unset_levels(component$basis, own$h, train$h)
    components[[name]] <- component
    if (!record$is_product) cavities[[name]] <- component_cavities(component, own)
  }
  whole <- replace(unclass(components[[1L]])[shared_fields], c("call", "spec"), list(call, spec[names(component$spec)]))
  held <- c("design", if (!is.null(whole$data)) c("y", "weights"))
  whole[held] <- train[held]
  whole$observation <- c(train$observation, row_gain = row_gain(train, cavities, spec$control))
  new_fit(components, whole)
}

# Conditions say which component they come from.
within_component <- function(name, code) {
  if (is.null(name)) return(code)
  named <- function(condition) {
    replace(condition, "message", paste0("In the component ", quote_text(name), ": ", condition$message))
  }
  withCallingHandlers(code,
    sgp_error = function(e) stop(named(e)),
    sgp_warning = function(w) {
      warning(named(w))
      invokeRestart("muffleWarning")
    }
  )
}

# `train` with a component's design, response and rows.
component_rows <- function(train, part) {
  design <- with_recoded_response(train$design, part$response, isTRUE(part$drops_rows))
  if (!part$takes_offset) design <- with_no_offsets(design)
  built <- suppressWarnings(design_rows(design, train$data, response = TRUE, what = "data"))
  kept <- which(built$complete)
  train[c("design", "x", "h", "offset", "y")] <- c(list(design), built[c("x", "h", "offset", "y")])
  if (length(kept) == nrow(train$data)) return(train)
  train[c("data", "weights", "rows", "sampled", "na.action")] <- list(
    take_rows(train$data, kept), train$weights[kept], train$rows[kept], which(kept %in% train$sampled), NULL
  )
  train
}

# The call that would fit the component to the rows that it holds.
component_call <- function(call, train) {
  call <- call[!names(call) %in% c("x", "y", "subset", "na.action")]
  held <- c("data", "family", intersect(c("basis", "weights", component_arguments), names(call)))
  call[c("formula", held)] <- c(list(as.call(as.list(train$design$formula))), lapply(held, placeholder))
  call
}

# A level of the basis may have no row in a component, as in a year with only zeros. Its column is then aliased, and the
# level would be predicted as whichever is the baseline. This moves the predictions at such rows of `all_h` as near to
# the component's average as they can go, and changes none at its `own_h`.
with_unset_levels <- function(basis, own_h, all_h) {
  aliased <- setdiff(seq_len(ncol(all_h)), basis$kept)
  if (!length(aliased) || nrow(own_h) == nrow(all_h)) return(basis)
  directions <- diag(ncol(all_h))[, aliased, drop = FALSE] - basis$transform %*% basis$aliases
  centered <- centered_basis(all_h, basis$shift)
  novelty <- centered %*% directions
  is_unset <- colSums(novelty^2) > 1e-14 * colSums(all_h[, aliased, drop = FALSE]^2)
  if (!any(is_unset)) return(basis)
  gaps <- sweep(centered %*% basis$transform, 2L, colMeans(conditioned_basis(basis, own_h)))
  moves <- qr.coef(qr(novelty[, is_unset, drop = FALSE]), gaps)
  basis$reported <- basis$transform
  basis$transform <- basis$transform - directions[, is_unset, drop = FALSE] %*% replace(moves, is.na(moves), 0)
  basis
}

# The log likelihood of expectation propagation has a term for each row: the log of its probability given the others.
# Where that is not the product of the components', this is the mean amount by which it exceeds it, over the rows of
# `train` that every one of the `cavities` has.
row_gain <- function(train, cavities, control) {
  if (!length(cavities)) return(0)
  rows <- Reduce(intersect, lapply(cavities, `[[`, "rows"))
  cavities <- lapply(cavities, function(own) subset_of(own, match(rows, own$rows)))
  family <- train$observation$family
  predictives <- Map(function(own, part) {
    new_predictive(part$family, NULL, list(mean = own$cavity_mean, variance = own$cavity_variance), 1, control)
  }, cavities, family_record(family)$components)
  apart <- Reduce(`+`, Map(function(predictive, own) predictive_log_density(predictive, own$y), predictives, cavities))
  together <- predictive_log_density(joint_predictive(family, predictives, 1), train$y[rows])
  mean(cavities[[1L]]$counts * (together - apart))
}

# Under "sd", so many rows stand for all.
most_cavity_rows <- 5000L

# Some `rows` of a component's `train`, with their `y`, `counts` and cavities. A fit from shards holds none, and one by
# "sd" has them for rows of its own, so these find them again under their inducing points.
component_cavities <- function(component, train) {
  sites <- component$sites
  if (is.null(sites) || uses_subset(component$method)) {
    points <- component$inducing$points
    model <- component$model
    rows <- seq_along(train$y)
    if (uses_subset(component$method)) {
      model <- with_method(model, "fic", points[distinct_rows(points), , drop = FALSE])
      rows <- unique(round(seq(1, length(rows), length.out = most_cavity_rows)))
    }
    own <- pseudo_rows(component$observation, training_subset(component$basis, train, rows), model)
    sites <- settled_rows(component$observation, own, NULL, model, component$reml, component$control)
    sites$rows <- rows
  }
  counts <- rep_len(train$weights %||% 1, length(train$y))[sites$rows] / weight_unit(component$observation)
  sites <- with_other_copies(component$observation, replace(sites, "given_weights", list(counts)), sites$precision)
  c(sites[c("rows", "cavity_mean", "cavity_variance")], list(y = train$y[sites$rows], counts = counts))
}
