holds_pointer <- function(x) {
  typeof(x) == "externalptr" || is.list(x) && any(vapply(x, holds_pointer, NA))
}

test_that("a saved fit predicts the same in a fresh process, local helpers included", {
  skip_on_cran()
  rows <- mixed_rows(40)
  fits <- lapply(every_method, function(method) {
    squash <- function(x) tanh(x / 2)
    fit_by(method, y ~ a + squash(b) + g, rows, basis = ~ poly(z, 2), kernel = kernel_se(1, 1), sigma = 0.3)
  })
  expected <- lapply(fits, predict, rows, se.fit = TRUE)
  expect_false(holds_pointer(fits))
  path <- withr::local_tempfile(fileext = ".rds")
  saveRDS(list(fits = fits, rows = rows), path)

  worker <- parallel::makePSOCKcluster(1)
  withr::defer(parallel::stopCluster(worker))
  predict_saved <- function(path, libraries) {
    .libPaths(libraries)
    loadNamespace("sparsegp")
    saved <- readRDS(path)
    lapply(saved$fits, predict, saved$rows, se.fit = TRUE)
  }
  environment(predict_saved) <- globalenv()
  expect_identical(parallel::clusterCall(worker, predict_saved, path, .libPaths())[[1L]], expected)
})

test_that("a fit carries neither its caller's frame nor a second copy of the data", {
  rows <- withr::with_seed(1, data.frame(matrix(rnorm(2e4 * 10), 2e4), y = rnorm(2e4)))
  make <- function() {
    ballast <- numeric(5e6)
    do.call(sgp_fit, list(y ~ ., rows, kernel = kernel_se(1, 1), sigma = 1, method = "fic", inducing = 5))
  }
  expect_lt(length(serialize(make(), NULL)), 1.5 * length(serialize(rows, NULL)))
})

test_that("fits saved in format version 1 predict as they did", {
  saved <- readRDS(test_path("fixtures", "fits-format-1.rds"))
  expect_setequal(names(saved$fits), c(every_method, "exact_mean"))
  for (method in names(saved$fits)) {
    fit <- saved$fits[[method]]
    expect_identical(fit$format_version, 1L)
    found <- predict(fit, saved$newdata, se.fit = TRUE, interval = "prediction", weights = 2)
    expect_equal(found, saved$predictions[[method]], tolerance = 1e-8, info = method)
    expect_close(sgp_objective(fit)(), -logLik(fit), info = method)
  }
})

test_that("a fit from a later format is refused", {
  fit <- sgp_fit(dist ~ speed, cars, kernel = kernel_se(5, 30), sigma = 15)
  fit$format_version <- 99L
  expect_snapshot(predict(fit, cars), error = TRUE)
})
