# One record for each method. Other code asks the record, and does not test the method's name.
#
#   whitening     how rows are decorrelated: one at a time ("diagonal"), given "neighbors", or all together ("dense")
#   needs_rows    whether predictions read the training rows; if not, the method's sums add up over any split of them
#   adds_omega    whether predictions add variance that the likelihood's covariance leaves out
#   sums          methods with the same value here have the same sums, and so predict by one another without the rows
#   uses_subset   whether only the active rows are fitted
#   inducing      the default number of inducing points or active rows; NULL where the search chooses it
#   select        the default rule that chooses them
#   least_sigma, most_sd   bounds, in units of the response's spread, past which rounding error swamps the likelihood

new_method <- function(label, whitening, sums, adds_omega = FALSE, uses_subset = FALSE, inducing = 256L) {
  list(
    label = label, whitening = whitening, needs_rows = whitening != "diagonal", adds_omega = adds_omega, sums = sums,
    uses_subset = uses_subset, inducing = inducing, select = if (uses_subset) "random" else "kmeans",
    least_sigma = c(diagonal = 1e-3, neighbors = 1e-4, dense = 1e-5)[[whitening]],
    most_sd = if (whitening == "diagonal") 1e2 else 1e3
  )
}

method_records <- list(
  fic = new_method("fic (fully independent conditional)", "diagonal", "fic"),
  sr = new_method("sr (subset of regressors)", "diagonal", "noise"),
  pp = new_method("pp (projected process)", "diagonal", "noise", adds_omega = TRUE),
  vfe = new_method("vfe (variational free energy)", "diagonal", "noise", adds_omega = TRUE),
  sd = new_method("sd (subset of data)", "dense", "sd", uses_subset = TRUE, inducing = 2000L),
  exact = new_method("exact", "dense", "exact"),
  vecchia = new_method("vecchia (nearest neighbours)", "neighbors", "vecchia", inducing = NULL),
  additive = new_method("additive (each term by its own coefficients)", "diagonal", "additive", inducing = 0L)
)

# Each of these takes a method's name.
is_exact <- function(method) method_records[[method]]$whitening == "dense"

is_low_rank <- function(method) method_records[[method]]$whitening == "diagonal"

uses_neighbors <- function(method) method_records[[method]]$whitening == "neighbors"

uses_subset <- function(method) method_records[[method]]$uses_subset

# What another method becomes when it carries every term (see R/engine-carried.R). To ask for it is to ask for
# "vecchia".
is_additive <- function(method) method == "additive"

# The likelihood of "vfe" is a lower bound, and only for a Gaussian response.
is_bound <- function(method) method == "vfe"

# Without neighbours, "vecchia" is "fic".
effective_method <- function(method, k) if (uses_neighbors(method) && identical(k, 0L)) "fic" else method

# Whether the variance that the inducing points leave unexplained joins each row's noise.
inflates_noise <- function(method) method_records[[method]]$sums == "fic"

shares_sums <- function(method, other) method_records[[method]]$sums == method_records[[other]]$sums

named_methods <- function() Filter(Negate(is_additive), names(method_records))

check_method <- function(method, auto = TRUE) {
  if (is_string(method) && !is.na(method)) {
    method <- switch(tolower(method), fitc = "fic", dtc = "pp", additive = "vecchia", method)
  }
  check_choice(method, "method", c(if (auto) "auto", named_methods()))
}

default_neighbors <- 30L
most_neighbors <- 1000L

check_neighbors_method <- function(neighbors, method) {
  if (!is.null(neighbors) && !uses_neighbors(method) && !is_additive(method)) {
    sgp_abort("`neighbors` belongs to method \"vecchia\", not \"", method, "\". Drop it, or change `method`.")
  }
}

check_can_interpolate <- function(method) {
  if (is_low_rank(method)) {
    sgp_abort(
      "`sigma` is 0, but method \"", method, "\" cannot interpolate. ",
      "Use method = \"exact\" or \"vecchia\", or let `sigma` be estimated."
    )
  }
}

# What a method holds beyond the data, for n rows, m inducing points, k neighbours and p columns of the basis.
method_bytes <- function(method, n, m, k, p, gradient) {
  width <- m + p + 1
  small <- 12 * width^2 + 2000 * width
  8 * switch(method_records[[method]]$whitening,
    dense = (1 + gradient) * n^2,
    neighbors = small + n * (width + gradient * m + k / 8),
    diagonal = small
  )
}

check_method_memory <- function(method, n, m, k, p, gradient, control) {
  sizes <- paste0(format_count(n), " rows", if (m > 0) paste(" with", format_count(m), "inducing points"))
  remedy <- switch(method_records[[method]]$whitening,
    dense = if (uses_subset(method)) "Lower `inducing`" else "Use method = \"auto\" or \"vecchia\"",
    neighbors = "Use fewer inducing points or method = \"fic\"",
    diagonal = "Lower `inducing`"
  )
  work <- paste0("Method \"", method, "\" on ", sizes)
  check_memory(method_bytes(method, n, m, k, p, gradient), control, work, remedy)
}

# The same for rows with inputs x, of which the exact model factorises only the distinct ones. Returns the bytes.
check_fit_memory <- function(method, x, m, k, p, gradient, control) {
  bytes <- function(n) method_bytes(method, n, m, k %||% default_neighbors, p, gradient)
  n <- nrow(x)
  if (is_exact(method) && bytes(n) > control$max_memory / 10) n <- length(distinct_rows(x))
  check_method_memory(method, n, m, k %||% default_neighbors, p, gradient, control)
  invisible(bytes(n))
}
