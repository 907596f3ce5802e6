# Rows with amounts `y` and counts `n` that are often zero, and three classes `k`.
joint_rows <- function(n = 90L) {
  withr::local_seed(1)
  rows <- data.frame(
    u = runif(n), v = runif(n), g = factor(rep_len(c("a", "b", "c"), n)), site = sample(6L, n, TRUE),
    effort = runif(n, 1, 3)
  )
  rows$y <- rbinom(n, 1L, plogis(2 * sin(4 * rows$u))) * rgamma(n, 3, 3 / exp(2 * rows$v)) * rows$effort
  rows$n <- ceiling(rows$y / 2)
  rows$k <- cut(rows$u + rnorm(n, sd = 0.2), c(-Inf, 0.3, 0.7, Inf), c("low", "mid", "high"))
  rows
}

joint_kernel <- function() kernel_se(0.4, 1.2, ard = FALSE)

fixed_hurdle <- function(formula = y ~ u + v, data = joint_rows(), family = family_hurdle(), ...) {
  sgp_fit(formula, data, kernel = joint_kernel(), family = family, prior = "none", ...)
}

fixed_classes <- function(formula = k ~ u + v, ...) fixed_hurdle(formula, family = family_multinomial(), ...)
