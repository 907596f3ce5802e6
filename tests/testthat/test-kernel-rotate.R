test_that("a rotation's axes and length scales give back its kernel", {
  for (kernel in list(kernel_se(rotate = TRUE), kernel_se(ard = FALSE, rotate = TRUE))) {
    for (formula in c(y ~ a + b, y ~ a + b + z)) {
      bound <- moved_kernel(kernel, formula)
      rotation <- described(bound)[[1L]]$rotation
      along_axes <- bound$x %*% rotation$axes %*% diag(1 / rotation$lengthscales)
      expect_close(cov2cor(own_covariance(bound)), exp(-as.matrix(dist(along_axes))^2 / 2))
      expect_close(rotation$ratio, max(rotation$lengthscales) / min(rotation$lengthscales))
    }
  }
})

test_that("a ridge is found at its angle, with one length scale or with two", {
  rows <- withr::with_seed(1, {
    x <- matrix(runif(300), 150) %*% rbind(c(cospi(2 / 3), -sinpi(2 / 3)), c(sinpi(2 / 3), cospi(2 / 3)))
    k <- exp(-as.matrix(dist(x %*% diag(c(1 / 0.5, 1 / 0.1))))^2 / 2) + diag(0.01, 150)
    x <- x %*% rbind(c(cospi(2 / 3), sinpi(2 / 3)), c(-sinpi(2 / 3), cospi(2 / 3)))
    data.frame(a = x[, 1], b = x[, 2], y = drop(rnorm(150) %*% chol(k)))
  })
  fits <- lapply(c(TRUE, FALSE), function(ard) {
    sgp_fit(y ~ a + b, rows, kernel = kernel_se(ard = ard, rotate = TRUE), prior = "none")
  })
  expect_close(logLik(fits[[1L]]), logLik(fits[[2L]]), 1e-4)
  for (fit in fits) {
    rotation <- describe_rotation(component_of(fit)$model$layout$leaves[[1L]], component_of(fit)$model, fit$design)
    expect_close(rotation$angle, 120, 0.03)
    expect_close(rotation$ratio, 5, 0.25)
  }
})
