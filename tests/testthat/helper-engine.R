# Models and rows for tests below the level of sgp_fit().

one_thread <- sgp_control(threads = 1)

# A `model` at the kernel's given values, with `m` inducing points, and `rows` in the order of `data`.
engine_problem <- function(data, formula = y ~ a + b, kernel = kernel_matern(1.5, c(0.6, 0.9), 1.1),
                           method = "vecchia", m = 0, sigma = 0.4, h = cbind(rep(1, nrow(data)), data$z)) {
  fit <- component_of(sgp_fit(formula, utils::head(data, 100L), kernel = kernel, sigma = sigma, method = "exact"))
  x <- unname(data.matrix(data[fit$design$columns$name]) + 0)
  inducing <- if (m > 0) unique(x)[seq_len(m), , drop = FALSE]
  list(model = with_method(fit$model, method, inducing), rows = list(x = x, r = cbind(h, data$y), weights = data$w))
}

# The first `sites` rows' inputs, repeated.
with_replicates <- function(data, sites) {
  site <- withr::with_seed(1, sample(sites, nrow(data), TRUE))
  replace(data, c("a", "b", "g"), data[site, c("a", "b", "g")])
}

# Each row given all others under the oracle's covariance, with beta estimated again.
oracle_left_out <- function(oracle) {
  gain <- oracle$precision %*% oracle$h
  p <- oracle$precision - gain %*% tcrossprod(oracle$vcov, gain)
  list(residual = drop(p %*% oracle$y) / diag(p), variance = 1 / diag(p), precision = p)
}

posterior_of <- function(problem, k = NULL, control = one_thread) {
  arrangement <- arrange_rows(problem$model, problem$rows, k, control)
  c(new_posterior(problem$model, problem$rows, arrangement, NULL, k, control), list(arrangement = arrangement))
}

# Rows of `mixed_rows()` in two crossed groups, and at a few values of `day`.
grouped_rows <- function(n, seed = 1) {
  data <- mixed_rows(n, seed)
  withr::with_seed(seed, transform(data, site = factor(sample(7, n, TRUE), 1:7), day = sample(9, n, TRUE) / 3))
}

objective_of <- function(rows, arrangement, model, reml = FALSE) {
  evaluate_model(new_engine(rows, arrangement, one_thread), model, reml, one_thread)$value
}

# Along one direction in the logs of the parameters, or the links of any table of them, and one in the rows' log noise.
expect_gradients_match <- function(problem, arrangement, reml, info) {
  model <- problem$model
  table <- problem$parameters
  rows <- problem$rows
  engine <- new_engine(rows, arrangement, one_thread)
  gradient <- evaluate_gradient(engine, model, evaluate_model(engine, model, reml, one_thread), reml, one_thread, TRUE)
  values <- model_values(model)
  direction <- cos(seq_along(values))
  along_values <- function(step) {
    shift <- step * direction
    moved <- if (is.null(table)) values * exp(shift) else from_link(to_link(values, table) + shift, table)
    objective_of(rows, arrangement, with_values(model, moved), reml)
  }
  expect_close(sum(c(gradient$kernel, gradient$sigma) * direction), finite_differences(along_values, 0), 1e-6, info)
  direction <- sin(seq_len(nrow(rows$x)))
  along_noise <- function(step) {
    rows$weights <- (rows$weights %||% 1) * exp(-step * direction)
    objective_of(rows, arrangement, model, reml)
  }
  expect_close(sum(gradient$rows * direction), finite_differences(along_noise, 0), 1e-6, info)
}

evaluate_gradient <- function(engine, model, evaluation, reml, control, by_row = FALSE) {
  complete_gradient(engine$gradient(model, evaluation$sums, reml, by_row), model, evaluation$sums, reml, control)
}

expect_engine_matches <- function(problem, k, info,
                                  arrangement = arrange_rows(problem$model, problem$rows, k, one_thread)) {
  oracle <- oracle_at(problem$model, problem$rows, arrangement)
  for (reml in c(FALSE, TRUE)) {
    found <- evaluate_model(new_engine(problem$rows, arrangement, one_thread), problem$model, reml, one_thread)
    expect_close(-found$value, if (reml) oracle$reml else oracle$loglik, info = info)
    expect_close(found$beta, oracle$beta, info = info)
    expect_close(tcrossprod(found$beta_root), oracle$vcov, info = info)
    expect_gradients_match(problem, arrangement, reml, info)
  }
}
