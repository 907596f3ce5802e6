test_that("draws have the predicted mean and covariance under every method", {
  rows <- mixed_rows(40)
  new <- mixed_rows(70, seed = 2)
  for (method in every_method) {
    fit <- fit_by(method, y ~ a + b + offset(o), rows,
      basis = ~z, kernel = kernel_matern(1.5, c(1, 2), 1), sigma = 0.3, weights = w
    )
    predicted <- predict(fit, new, cov.fit = TRUE)
    draws <- as.matrix(simulate(fit, 4000, seed = 1, newdata = new, latent = TRUE))
    errors <- (draws - predicted$fit) / predicted$se.fit
    # Five standard errors of 4,000 draws.
    expect_lt(max(abs(rowMeans(errors))), 5 / sqrt(4000))
    expect_lt(max(abs(tcrossprod(errors) / 4000 - cov2cor(predicted$cov.fit))), 5 * sqrt(2 / 4000))
  }
})

test_that("new observations add their own noise, and beta may be held", {
  fit <- sgp_fit(y ~ a, mixed_rows(30), ~z, kernel_se(1, 1), sigma = 0.3, weights = w)
  new <- data.frame(a = 2, z = 30, w = c(0.1, 1, 0))
  draws <- simulate(fit, 4000, 1, new, weights = w, trend_uncertainty = FALSE)
  latent <- predict(fit, new[1, ], se.fit = TRUE, trend_uncertainty = FALSE)$se.fit^2
  expect_close(apply(draws[1:2, ], 1, var) / (latent + 0.09 / c(0.1, 1)), c(1, 1), 0.07)
  expect_true(all(is.na(draws[3, ])))
  expect_error(simulate(fit, newdata = new), "weights", class = "sgp_error")
})

test_that("repeated points on a dense grid have equal draws, and incomplete rows none", {
  fit <- sgp_fit(y ~ x, sine_rows(30), kernel = kernel_se(2, 1), sigma = 0.1)
  grid <- seq(0, 10, length.out = 200)
  draws <- unname(as.matrix(expect_silent(simulate(fit, 3, 1, data.frame(x = c(grid, NA, grid)), latent = TRUE))))
  expect_identical(draws[1:200, ], draws[202:401, ])
  expect_true(all(is.na(draws[201, ])))
  expect_lt(max(abs(diff(draws[1:200, ], differences = 4))), 1e-4)
  expect_identical(dim(simulate(fit, 2, 1, data.frame(x = numeric()))), c(0L, 2L))
  expect_identical(dim(simulate(fit, 1, 1, data.frame(x = 1))), c(1L, 1L))
})

test_that("the seed and the shape follow stats::simulate()", {
  rows <- sine_rows(20)
  rows$x[3] <- NA
  fit <- sgp_fit(y ~ x, rows, kernel = kernel_se(2, 1), sigma = 0.1, na.action = na.exclude)
  withr::local_seed(7)
  before <- .Random.seed
  seeded <- simulate(fit, 2, seed = 1)
  expect_identical(.Random.seed, before)
  expect_mapequal(attributes(seeded), attributes(simulate(lm(y ~ x, rows, na.action = na.exclude), 2, seed = 1)))
  expect_identical(simulate(fit, 2, seed = 1), seeded)
  expect_identical(attr(simulate(fit), "seed"), before)
  expect_false(identical(.Random.seed, before))
  expect_snapshot(error = TRUE, {
    simulate(fit, 0)
    simulate(fit, 1e9)
    simulate(fit, latnet = TRUE)
  })
})

test_that("draws and the model frame have the shapes that glm() gives", {
  rows <- data.frame(
    x = 1:12, k = c(1, 0, 2, 3, 2, 5, 6, 5, 8, 7, 9, 9), n = 10:21, class = gl(2, 1, 12, c("no", "yes"))
  )
  shape <- function(model) {
    draws <- simulate(model, 2, 1)
    list(dim(draws), class(draws[[2]]), levels(draws[[2]]), colnames(draws[[2]]), names(model.frame(model)))
  }
  for (formula in list(cbind(k, n - k) ~ x, class ~ x)) {
    fit <- sgp_fit(formula, rows, kernel = kernel_se(3, 1), family = binomial())
    expect_identical(shape(fit), shape(glm(formula, binomial(), rows)))
  }
  fit <- sgp_fit(cbind(k, n - k) ~ x, rows, kernel = kernel_se(3, 1), family = binomial())
  expect_equal(unname(rowSums(simulate(fit, 1, 1)[[1]])), rows$n)
  expect_equal(model.weights(model.frame(update(fit, weights = x))), rows$x)
})
