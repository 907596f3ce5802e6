test_that("a curve far finer than its first knots is found, among curves and beside a field", {
  data <- withr::with_seed(1, data.frame(a = runif(3000), b = runif(3000), c = runif(3000), noise = rnorm(3000)))
  for (case in list(c(cycles = 12, field = 0), c(cycles = 150, field = 0), c(cycles = 150, field = 1))) {
    truth <- sin(2 * pi * case[["cycles"]] * data$a) / 2 + 3 * data$b^2 * cos(4 * case[["field"]] * data$c)
    data$y <- truth + 0.3 * data$noise
    fit <- sgp_fit(if (case[["field"]]) y ~ s(a) + s(b, c) else y ~ s(a) + s(b), data)
    expect_lt(abs(log(sigma(fit) / 0.3)), 0.05)
    expect_lt(root_mean_square(fitted(fit) - truth), 0.17)
  }
})
