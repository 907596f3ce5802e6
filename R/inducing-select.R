# Choosing inducing points among rows that are already shuffled, so that their leading ones are a random sample.

greedy_rules <- c("variance", "entropy", "sgma", "likelihood")

# The most rows that a rule looks at.
selection_size <- function(m) max(5000L, 20L * m)

# The `points`, and their `rows` unless they are cluster centres.
select_inducing <- function(rule, m, model, rows, control) {
  n <- nrow(rows$x)
  pool <- subset_of(rows, seq_len(min(n, selection_size(m))))
  if (rule == "kmeans") return(list(points = cluster_centers(model, pool$x, m, control)))
  chosen <- if (rule == "random") {
    utils::head(distinct_rows(pool$x), m)
  } else {
    greedy_rows(rule, m, model, pool, control)
  }
  list(points = pool$x[chosen, , drop = FALSE], rows = chosen)
}

cluster_centers <- function(model, x, m, control) {
  spread <- input_spread(x, logical(ncol(x)))
  categorical <- categorical_inputs(model$layout)
  inputs <- c(setdiff(seq_along(spread), categorical), categorical)
  leaf <- list(
    family = 1L, inputs = inputs, categorical = length(categorical), lengthscales = inputs, sd = length(spread) + 1L,
    shape = integer()
  )
  metric <- list(
    layout = list(leaves = list(leaf), terms = list(1L), center = model$layout$center),
    theta = c(input_lengthscales(model, spread), 1)
  )
  cpp_kmeans(metric, x, m, control$seed, thread_count(control))
}

greedy_rows <- function(rule, m, model, pool, control) {
  # The rule holds one or two columns over the pool for each point.
  affordable <- max(min(control$max_memory / 2, 4e8) / (16 * m), m)
  pool <- subset_of(pool, seq_len(min(nrow(pool$x), affordable)))
  check_memory(16 * m * nrow(pool$x), control, paste0("The rule \"", rule, "\""), "Use select = \"random\"")
  residual <- response_of(pool)
  variance <- max(model$sigma^2, 1e-8 * mean(residual^2), .Machine$double.xmin)
  noise <- variance / (pool$weights %||% rep(1, length(residual)))
  candidates <- list(x = pool$x, residual = residual, noise = noise)
  cpp_greedy_rows(model, candidates, match(rule, greedy_rules), m, control$seed, thread_count(control))
}

# The mean `prior` variance at some rows, and the mean that the inducing points leave `unexplained`.
unexplained_variance <- function(model, x, control) {
  variances <- cpp_unexplained(model, x[seq_len(min(nrow(x), 5000L)), , drop = FALSE], thread_count(control))
  stats::setNames(if (is.null(variances)) c(1, 0) else colMeans(variances), c("prior", "unexplained"))
}
