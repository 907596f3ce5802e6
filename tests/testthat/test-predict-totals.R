patchy_rows <- function(n) {
  withr::with_seed(1, {
    rows <- data.frame(a = runif(n, 0, 0.6), b = runif(n))
    cbind(rows, y = rpois(n, exp(2 * sin(9 * rows$a) * cos(7 * rows$b))))
  })
}

square_cells <- function(side) expand.grid(a = ppoints(side, 0.5), b = ppoints(side, 0.5))

drawn_totals_of <- function(fit, cells, weights = 1, nsim = 3000) {
  colSums(weights * family(fit)$linkinv(as.matrix(simulate(fit, nsim, 1, newdata = cells, latent = TRUE))))
}

test_that("a total far from the data has the skewed interval of its draws, from all cells or from samples of them", {
  fit <- sgp_fit(y ~ a + b, patchy_rows(80), kernel = kernel_matern(1.5, 0.15, 1.6), family = poisson())
  for (side in c(12, 30)) {
    cells <- square_cells(side)
    total <- sgp_average(fit, cells, total = TRUE)
    expected <- quantile(drawn_totals_of(fit, cells), c(0.025, 0.975), names = FALSE)
    expect_close(total$estimate, sum(predict(fit, cells)))
    expect_lt(max(abs(log(c(total$conf.low, total$conf.high) / expected))), 0.1 * diff(log(expected)))
  }
})

test_that("a contrast has the interval of its draws", {
  fit <- sgp_fit(y ~ a + b, patchy_rows(60), kernel = kernel_matern(1.5, 0.3, 1), family = poisson())
  cells <- transform(square_cells(6), sign = ifelse(a < 0.5, 1, -1))
  contrast <- sgp_average(fit, cells, weights = sign, total = TRUE)
  expected <- quantile(drawn_totals_of(fit, cells, cells$sign), c(0.025, 0.975), names = FALSE)
  expect_lt(max(abs(c(contrast$conf.low, contrast$conf.high) - expected)), 0.06 * diff(expected))
})

test_that("where the link is narrow a total is linear in it", {
  rows <- transform(patchy_rows(60), y = 300 + 20 * y)
  fit <- sgp_fit(y ~ a + b, rows, kernel = kernel_matern(1.5, 0.3, 0.1), family = poisson())
  mean <- predict(fit, rows)
  covariance <- predict(fit, rows, type = "link", cov.fit = TRUE)$cov.fit
  expect_close(sgp_average(fit, total = TRUE)$std.error, sqrt(drop(mean %*% covariance %*% mean)), 1e-5)
})

test_that("a total repeats, leaves the generator alone, and skips cells without exposure or weight", {
  rows <- transform(patchy_rows(40), area = 2)
  fit <- sgp_fit(y ~ a + offset(log(area)), rows, kernel = kernel_se(0.2, 1), family = poisson())
  cells <- data.frame(a = 1:6 / 6, area = c(1, 0, 3, 0, 0, 1), zone = c(1, 1, 1, 2, 2, 3), use = c(1, 1, 1, 1, 1, 0))
  withr::local_seed(5)
  before <- .Random.seed
  totals <- sgp_average(fit, cells, by = "zone", weights = use, total = TRUE)
  expect_identical(.Random.seed, before)
  expect_identical(totals, sgp_average(fit, cells, by = "zone", weights = use, total = TRUE))
  expect_close(totals$estimate[1], sum(predict(fit, cells[c(1, 3), ])))
  expect_true(all(totals[2:3, c("estimate", "std.error", "conf.low", "conf.high")] == 0))
})

test_that("quick predictions are corrected by the sample, or else made again in full", {
  x <- cbind(ppoints(24000))
  truth <- exp(sin(8 * x))
  cells_with <- function(error) {
    list(
      support = c(0, Inf), inputs = x, always_drawn = FALSE,
      predict = function(rows, quick = FALSE) {
        list(mean = truth[rows, , drop = FALSE] * if (quick) error[rows] else 1, variance = rep(0.09, length(rows)))
      },
      draw = function(rows, nsim) list(outer(truth[rows], exp(0.3 * qnorm(ppoints(nsim)))))
    )
  }
  estimate <- function(error) response_totals(cells_with(error), rep(1, 24000), rep(1L, 24000), 0.95, 1L)[[1]][1]
  expect_close(estimate(rep(1.1, 24000)), sum(truth), 2e-3)
  expect_equal(estimate(rep(c(0.1, 3), 12000)), sum(truth))
})
