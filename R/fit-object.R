# The fit: plain R data, with one copy of the rows. Whatever is large or not plain is rebuilt from it when needed. Only
# new_fit() makes one, and nothing edits it.
#
#   call, spec   what was asked for, where that is not settled below; and `reml` and `control` as used
#   design, data, y, weights, weighted, rows, n_data, na.action, na_policy   from design_train()
#   shards       for a fit from shards, which holds no rows: counts of parts, rows and workers
#   updates      the number of rows that sgp_update() has added, if any
#   components   one for each latent function (see R/fit-component.R), by name if there are several
#   method, convergence   those of the first component, or of the first that did not converge

# Raise this with any change to the fields that prediction reads, and add a step to R/fit-migrate.R.
format_version <- 3L

shared_fields <- c(
  "format_version", "call", "spec", "reml", "control", "design", "data", "y", "weights", "weighted", "rows", "n_data",
  "na.action", "na_policy", "shards", "updates"
)

# What goes when a fit gives up its rows.
row_fields <- c("data", "y", "weights", "rows", "order", "na.action", "sites")

# From components that each come with the shared fields, as fit_components() gives them.
new_fit <- function(components) {
  shared <- stats::setNames(unclass(components[[1L]])[shared_fields], shared_fields)
  shared$format_version <- format_version
  own <- lapply(components, function(component) unclass(component)[setdiff(names(component), shared_fields)])
  reported <- Find(function(component) !component$convergence$converged, own) %||% own[[1L]]
  structure(c(shared, reported[c("method", "convergence")], list(components = own)), class = "sgp_fit")
}

# Each component with the shared fields beside its own. That is what works as a `fit` of one latent function, in the
# verbs too.
fit_components <- function(fit) {
  if (inherits(fit, "sgp_component")) return(list(fit))
  lapply(fit$components, function(own) joined_component(c(unclass(fit)[shared_fields], own)))
}

joined_component <- function(fields) structure(fields, class = c("sgp_component", "sgp_fit"))

check_has_rows <- function(fit, purpose) {
  if (is.null(fit$data)) {
    sgp_abort(
      purpose, " needs the training rows, which this fit does not hold: it was made from shards, or its rows were ",
      "removed to make it smaller.",
      if (!is.null(fit$shards)) " For results on those rows, use predict(fit, shards, each = ).",
      class = "sgp_no_rows_error"
    )
  }
}

abort_needs_weights <- function(fit) {
  if (family_record(fit$observation$family)$weights_are == "trials") {
    sgp_abort("`weights` is missing, but a new proportion depends on its number of trials. Give those as `weights`.")
  }
  sgp_abort(
    "`weights` is missing, but the fit is weighted, so a new row's noise depends on its weight. ",
    "Give `weights` for the rows of `newdata`; weights = 1 is a row with noise `sigma`."
  )
}
