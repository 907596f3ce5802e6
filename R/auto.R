# The choices that "auto" and "vecchia" make. ?sgp_fit states these rules.

most_exact_rows <- 2000L
fitting_neighbors <- 30L

choose_method <- function(n, inducing, neighbors, control) {
  asks_for_sparse <- is_specified(inducing) || !is.null(neighbors)
  if (n <= most_exact_rows && !asks_for_sparse && 16 * n^2 <= control$max_memory) "exact" else "vecchia"
}

# Inducing points carry what neighbours miss, which is much in many dimensions or under heavy noise and nothing on a
# dense map. So each count is tried at the current parameters, and must raise the log likelihood per row by its price.
final_counts <- list(m = c(64L, 256L), price = c(0.004, 0.008))
search_counts <- list(m = 64L, price = 0.015)

# The stage's `inducing` points and their `inducing_rows`, or NULL for none.
try_inducing_counts <- function(problem, stage, model) {
  offers <- if (stage$final) final_counts else search_counts
  # V and its adjoint take 16 bytes for each row and point.
  affordable <- 8 * (min(4e8, problem$control$max_memory / 4) %/% (8 * 16 * stage$n))
  counts <- pmin(offers$m, affordable, stage$n %/% 2L)
  tried <- counts > 0 & !duplicated(counts)
  if (!any(tried)) return(NULL)
  options <- c(list(NULL), lapply(counts[tried], choose_points, problem = problem, model = model))
  prices <- c(0, offers$price[tried]) * stage$n
  # Where the noise outweighs what a few points miss, a prediction should average over far more than its neighbours.
  if (stage$final && noise_dominates(with_method(model, "vecchia", options[[2L]]$inducing), stage, problem$control)) {
    options <- options[-1L]
    prices <- prices[-1L]
  }
  values <- vapply(options, function(option) {
    trial <- with_method(model, "vecchia", option$inducing)
    source <- local_source(stage$rows, trial, problem$control, cache = 0)
    on.exit(source$close())
    problem$evaluate(source, trial)$value %||% Inf
  }, 0)
  # A faint signal has little likelihood to gain, and needs the points no less.
  discount <- min(max(gain_over_noise(problem, stage, min(values)), 0) / (0.1 * stage$n), 1)
  options[[which.min(values + discount * prices)]]
}

noise_dominates <- function(model, stage, control) {
  4 * unexplained_variance(model, stage$rows$x, control)[["unexplained"]] < model$sigma^2 / typical_weight(stage$rows)
}

prediction_neighbors <- function(k) max(k, min(5L * k, 150L))
