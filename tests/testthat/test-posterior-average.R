# The dense model at each of a fit's plausible parameters.
drawn_oracles <- function(fit, rows) {
  fit <- component_of(fit)
  lapply(drawn_models(fit), function(model) {
    oracle_of(replace(fit, "model", list(model)), rows, cbind(1, rows$z), weights = rows$w)
  })
}

# The mean and covariance of an equal mixture.
mixture_of <- function(draws, mean, covariance) {
  means <- sapply(draws, `[[`, mean)
  second <- Reduce(`+`, lapply(draws, `[[`, covariance)) + tcrossprod(means)
  list(mean = rowMeans(means), covariance = second / length(draws) - tcrossprod(rowMeans(means)))
}

expect_is_mixture <- function(fit, rows, new) {
  oracles <- drawn_oracles(fit, rows)
  beta <- mixture_of(oracles, "beta", "vcov")
  expect_close(coef(fit), beta$mean, 1e-6, fit$method)
  expect_close(vcov(fit), beta$covariance, 1e-6, fit$method)
  expect_close(sigma(fit)^2, mean(vapply(oracles, function(one) one$noise[1] * rows$w[one$rows[1]], 0)))
  expected <- mixture_of(lapply(oracles, oracle_predict, new, cbind(1, new$z)), "mean", "covariance")
  expect_close(predict(fit, new), expected$mean, 1e-6, fit$method)
  expect_close(predict(fit, new, se.fit = TRUE)$se.fit^2, diag(expected$covariance), 1e-6, fit$method)
  expect_close(predict(fit, new, cov.fit = TRUE)$cov.fit, expected$covariance, 1e-6, fit$method)
}

rows <- mixed_rows(30)
new <- mixed_rows(5, seed = 2)
fits <- lapply(stats::setNames(nm = every_method), averaged_fit, rows)

test_that("coefficients and predictions are those of the mixture of the draws' dense models", {
  for (fit in fits) expect_is_mixture(fit, rows, new)
})

test_that("they still are after rows are added", {
  more <- mixed_rows(6, seed = 3)
  for (fit in fits) expect_is_mixture(sgp_update(fit, more, w), rbind(rows, more), new)
})

test_that("leave-one-out weights each draw by the inverse of its density for the row", {
  for (fit in fits[c("exact", "sd", "sr", "fic")]) {
    each <- lapply(drawn_oracles(fit, rows), oracle_left_out)
    residual <- sapply(each, `[[`, "residual")
    variance <- sapply(each, `[[`, "variance")
    weights <- prop.table(1 / dnorm(residual, 0, sqrt(variance)), 1L)
    loo <- sgp_loo(fit)[component_of(fit)$order, ]
    expect_close(loo$residual, rowSums(weights * residual), 1e-6, fit$method)
    expect_close(loo$se^2 + loo$residual^2, rowSums(weights * (variance + residual^2)), 1e-6, fit$method)
  }
  for (fit in fits[c("exact", low_rank_methods)]) {
    expect_close(as.matrix(sgp_loo(fit, 1:30)), as.matrix(sgp_loo(fit)), 1e-6, fit$method)
  }
})

test_that("terms, slopes and draws are those of the same mixture", {
  for (fit in fits) {
    found <- predict(fit, new, cov.fit = TRUE)
    expect_close(rowSums(predict(fit, new, type = "terms")), found$fit, info = fit$method)
    slope <- predict(fit, new, type = "gradient", se.fit = TRUE)
    expect_close(c(slope$fit[1, "z"], slope$se.fit[1, "z"]^2), c(coef(fit)[["z"]], vcov(fit)["z", "z"]))
    errors <- (as.matrix(simulate(fit, 4800, 1, new, latent = TRUE)) - found$fit) / found$se.fit
    expect_lt(max(abs(rowMeans(errors))), 5 / sqrt(4800))
    expect_lt(max(abs(tcrossprod(errors) / 4800 - cov2cor(found$cov.fit))), 5 * sqrt(2 / 4800))
  }
})

test_that("no rows, one row and a fit without its rows are averaged too", {
  expect_identical(dim(predict(fits$exact, new[0, ], interval = "confidence")), c(0L, 3L))
  expect_identical(dim(predict(fits$exact, new[0, ], cov.fit = TRUE)$cov.fit), c(0L, 0L))
  expect_close(predict(fits$exact, new[2, ], cov.fit = TRUE)$cov.fit, predict(fits$exact, new, TRUE)$se.fit[2]^2)
  expect_equal(predict(without_rows(fits$fic), new, se.fit = TRUE), predict(fits$fic, new, se.fit = TRUE))
})
