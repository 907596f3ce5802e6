# A model is all that the core needs besides rows:
#   layout, theta    the kernel's structure, and the values of the parameters in the table's "kernel" block
#   observed         the values of the other parameters, by name; `sigma` repeats that one, or is 1 without it
#   method           a name from R/base-methods.R, and the `inducing` inputs or NULL
#   forms            those of the terms that it carries, or NULL; see R/engine-carried.R
#   jitter, nugget   what is added to the diagonals of K_uu and of K_ff, relative to them

new_model <- function(layout, parameters, values, jitter) {
  in_kernel <- parameters$block == "kernel"
  model <- list(
    layout = layout, theta = values[in_kernel],
    observed = stats::setNames(values[!in_kernel], parameters$name[!in_kernel]),
    jitter = jitter, nugget = 0, moves_inducing = FALSE
  )
  with_method(with_values(model, values), "exact")
}

# `values` follow the parameter table, whose kernel block comes first.
with_values <- function(model, values) {
  model$theta <- values[seq_along(model$theta)]
  model$observed[] <- values[length(model$theta) + seq_along(model$observed)]
  model$sigma <- if ("sigma" %in% names(model$observed)) model$observed[["sigma"]] else 1
  model
}

model_values <- function(model) c(model$theta, unname(model$observed))

with_method <- function(model, method, inducing = NULL, forms = NULL) {
  model$method <- method
  model["inducing"] <- list(if (!is_exact(method)) inducing)
  model$forms <- if (!is_exact(method)) forms
  model
}

inducing_count <- function(model) NROW(model$inducing)
