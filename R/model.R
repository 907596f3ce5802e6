# A model is everything that the core needs besides rows: the kernel's layout and parameter values `theta`, sigma, the
# method, the inducing inputs and the two kinds of jitter. Rows are a list of x, r = [H y] and weights.

engine_methods <- c("sr", "pp", "vfe", "fic", "vecchia", "exact")
low_rank_methods <- c("fic", "sr", "pp", "vfe")

check_method <- function(method, auto = TRUE) {
  if (is_string(method) && !is.na(method)) {
    method <- switch(tolower(method), fitc = "fic", dtc = "pp", method)
  }
  check_choice(method, "method", c(if (auto) "auto", low_rank_methods, "sd", "exact", "vecchia"))
}

check_neighbors_method <- function(neighbors, method) {
  if (!is.null(neighbors) && method != "vecchia") {
    sgp_abort("`neighbors` belongs to method \"vecchia\", not \"", method, "\". Drop it, or change `method`.")
  }
}

new_model <- function(layout, values, jitter) {
  model <- list(layout = layout, jitter = jitter, nugget = 0, moves_inducing = FALSE)
  with_method(with_values(model, values), "exact")
}

# `values` are those of the parameter table: the kernel's, then sigma.
with_values <- function(model, values) {
  model$theta <- values[-length(values)]
  model$sigma <- values[length(values)]
  model
}

model_values <- function(model) c(model$theta, model$sigma)

with_method <- function(model, method, inducing = NULL) {
  model$method <- method
  model$engine <- match(if (method == "sd") "exact" else method, engine_methods)
  model["inducing"] <- list(if (!is_exact(model)) inducing)
  model
}

is_exact <- function(model) model$method %in% c("exact", "sd")

is_low_rank <- function(model) model$method %in% low_rank_methods

inducing_count <- function(model) NROW(model$inducing)

# The standard deviation of independent errors that would give n rows this negative log likelihood.
typical_error <- function(value, n) exp(value / n - (1 + log(2 * pi)) / 2)

subset_of <- function(rows, which) {
  list(x = rows$x[which, , drop = FALSE], r = rows$r[which, , drop = FALSE], weights = rows$weights[which])
}

response_of <- function(rows) rows$r[, ncol(rows$r)]

# A seeded shuffle of the sorted rows, so that the order in which they came does not matter. Its leading rows are the
# search's subsets, and it is the order in which "vecchia" conditions.
shuffled_order <- function(x, y, seed) {
  keys <- c(lapply(seq_len(min(ncol(x), 4L)), function(j) x[, j]), list(y))
  do.call(order, c(keys, method = "radix"))[cpp_sample(nrow(x), nrow(x), seed)]
}
