# The fit: plain R data, with one copy of the rows. Whatever is large or not plain is rebuilt from it when needed. Only
# new_fit() makes one, and nothing edits it.
#
#   call, spec   what was asked for, where that is not settled below; and `reml` and `control` as used
#   design, data, y, weights, weighted, rows, n_data, na.action, na_policy   from design_train()
#   shards       for a fit from shards, which holds no rows: counts of parts, rows and workers
#   updates      the number of rows that sgp_update() has added, if any
#   components   one for each latent function (see R/fit-component.R), by name if there are several. Each also has those
#                of the fields above in which it differs, such as its response.
#   observation  if there are several, their joint `family` (see R/family-joint.R), and the `row_gain` of R/fit-joint.R
#   nobs, sigma  if there are several, those of the first, which has every row, and of the last
#   method, convergence   those of the first component, or of the first that did not converge

# Raise this with any change to the fields that prediction reads, and add a step to R/fit-migrate.R.
format_version <- 3L

shared_fields <- c(
  "format_version", "call", "spec", "reml", "control", "design", "data", "y", "weights", "weighted", "rows", "n_data",
  "na.action", "na_policy", "shards", "updates"
)

# What goes when a fit gives up its rows.
row_fields <- c("data", "y", "weights", "rows", "order", "na.action", "sites")

# From components that each come with the shared fields, as fit_components() gives them. Several take those fields from
# their `whole`.
new_fit <- function(components, whole = NULL) {
  if (length(components) == 1L) whole <- components[[1L]]
  shared <- stats::setNames(unclass(whole)[shared_fields], shared_fields)
  own <- lapply(components, function(component) {
    is_shared <- vapply(shared_fields, function(name) identical(component[[name]], shared[[name]]), NA)
    unclass(component)[setdiff(names(component), shared_fields[is_shared])]
  })
  shared$format_version <- format_version
  reported <- Find(function(component) !component$convergence$converged, own) %||% own[[1L]]
  joint <- if (length(own) > 1L) c(whole["observation"], own[[1L]]["nobs"], own[[length(own)]]["sigma"])
  structure(c(shared, reported[c("method", "convergence")], joint, list(components = own)), class = "sgp_fit")
}

# Each component with the shared fields beside its own. That is what works as a `fit` of one latent function, in the
# verbs too.
fit_components <- function(fit) {
  if (inherits(fit, "sgp_component")) return(list(fit))
  lapply(fit$components, function(own) joined_component(replace(unclass(fit)[shared_fields], names(own), own)))
}

is_joint <- function(fit) length(fit[["components"]]) > 1L

joined_component <- function(fields) structure(fields, class = c("sgp_component", "sgp_fit"))

fit_family <- function(fit) fit$observation$family

fit_record <- function(fit) family_record(fit$observation$family)

# What stands in a call for a value that the fit holds.
placeholder <- function(name) as.name(paste0("<", name, ">"))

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
  if (fit_record(fit)$weights_are == "trials") {
    sgp_abort("`weights` is missing, but a new proportion depends on its number of trials. Give those as `weights`.")
  }
  sgp_abort(
    "`weights` is missing, but the fit is weighted, so a new row's noise depends on its weight. ",
    "Give `weights` for the rows of `newdata`; weights = 1 is a row with noise `sigma`."
  )
}

# Results of several components, as `each` by name, are labelled "component:label".
component_labels <- function(each, labels_of = names) {
  labels <- lapply(each, labels_of)
  if (length(each) == 1L) return(labels[[1L]])
  paste0(rep(names(each), lengths(labels)), ":", unlist(labels, use.names = FALSE), recycle0 = TRUE)
}

# Their named vectors, as one.
joined_values <- function(each) stats::setNames(unlist(each, use.names = FALSE), component_labels(each))

# Their data frames, as one with a first column that names the component.
joined_tables <- function(each) {
  if (length(each) == 1L) return(each[[1L]])
  table <- do.call(rbind, unname(each))
  table$component <- rep(names(each), vapply(each, nrow, 0L))
  table[c("component", setdiff(names(table), "component"))]
}

# The arguments of sgp_fit() that may be a list with an element for each component.
component_arguments <- c("kernel", "method", "inducing")

is_by_component <- function(value) is.list(value) && !is.object(value) && length(names(value)) > 0L

check_by_component <- function(value, check) if (is_by_component(value)) lapply(value, check) else check(value)

# A kernel that reads all that the components' kernels read.
any_kernel <- function(spec) {
  if (is_by_component(spec$kernel)) Reduce(`+`, Filter(Negate(is.null), spec$kernel)) else spec$kernel
}

component_spec <- function(spec, name, family = NULL) {
  spec[component_arguments] <- lapply(spec[component_arguments], function(value) {
    if (is_by_component(value)) value[[name]] else value
  })
  replace(spec, "family", list(family))
}
