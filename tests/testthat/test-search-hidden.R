test_that("a curve far finer than its first knots is found, among curves and beside a field", {
  for (case in list(c(cycles = 12, field = 0), c(cycles = 150, field = 0), c(cycles = 150, field = 1))) {
    data <- withr::with_seed(1, data.frame(a = runif(3000), b = runif(3000), c = runif(3000), noise = rnorm(3000)))
    truth <- sin(2 * pi * case[["cycles"]] * data$a) + data$b^2 * if (case[["field"]]) cos(4 * data$c) else 1
    data$y <- truth + 0.3 * data$noise
    fit <- sgp_fit(if (case[["field"]]) y ~ s(a) + s(b, c) else y ~ s(a) + s(b), data)
    expect_lt(abs(log(sigma(fit) / 0.3)), 0.05)
    expect_lt(root_mean_square(fitted(fit) - truth), 0.17)
  }
})
