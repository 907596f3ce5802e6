# The choices that "auto" and "vecchia" make. ?sgp_fit states these rules.

most_exact_rows <- 2000L
fitting_neighbors <- 30L

choose_method <- function(n, inducing, neighbors, control) {
  asks_for_sparse <- is_specified(inducing) || !is.null(neighbors)
  if (n <= most_exact_rows && !asks_for_sparse && 16 * n^2 <= control$max_memory) "exact" else "vecchia"
}

# With one or two inputs that matter, neighbours screen off the rest of the data and inducing points add nothing.
choose_inducing_count <- function(problem, state) {
  model <- state$model
  if (length(model$layout$leaves) == 1L && effective_dimension(model, problem$spread) < 2.5) return(0L)
  affordable <- min(1.6e8, problem$control$max_memory / 8) / (8 * problem$n)
  m <- min(256, problem$n %/% 4, 32 * (affordable %/% 32))
  as.integer(m)
}

# The number of inputs, each counted by its spread in length-scale units beside the widest's.
effective_dimension <- function(model, spread) {
  relevance <- spread / input_lengthscales(model, spread)
  sum(pmin(10 * relevance / max(relevance), 1))
}

prediction_neighbors <- function(k, model, spread) {
  wanted <- if (effective_dimension(model, spread) < 2.5) 100L else 150L
  max(k, min(5L * k, wanted))
}
