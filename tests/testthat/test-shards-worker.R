test_that("sums and gradients add over chunks, and a failure in one fails all", {
  fit <- component_of(fixed_fit(trend_rows(), basis = ~g))
  rows <- likelihood_rows(fit, "This test")
  recipe <- list(observation = portable_observation(fit$observation), passes = inference_passes)
  job <- list2env(list(store = new_store(1e4), control = fit$control, recipe = recipe))
  withr::defer(close_job(job))
  for (range in list(1:10, 11:300, 301:600)) keep_chunk(job, list(subset_of(rows, range)))
  expect_equal(add_over_chunks(job, "sums", list(fit$model))$gaussian, fit$sums)
  expected <- new_engine(rows, NULL, fit$control)$gradient(fit$model, fit$sums, FALSE)
  expect_equal(add_over_chunks(job, "gradient", list(fit$model, fit$sums, FALSE))$kernel, expected$kernel)
  singular <- replace(with_method(fit$model, "fic", fit$model$inducing[c(1, 1, 1), ]), "jitter", 0)
  expect_null(add_over_chunks(job, "sums", list(singular)))
})

test_that("a huge part is split, and small ones are joined", {
  withr::local_seed(1)
  rows <- data.frame(t = runif(2500), y = rnorm(2500))
  rows$wide <- matrix(runif(2500 * 1000), 2500)
  fit <- function(data) fixed_fit(data, y ~ t, basis = ~ wide[, 1], inducing = 5)
  expect_same_fit(fit(shards_of(rows, 1)), fit(rows), rows[1:3, ])
  expect_identical(chunk_ranges(7, 3), list(1:2, 3:5, 6:7))
})

test_that("workers on one host share its cores unless threads are given", {
  threads <- function(control, sharing) {
    job <- new.env()
    open_job(job, list(control = control), sharing)
    job$control$threads
  }
  expect_identical(threads(sgp_control(), 1L), available_cores())
  expect_identical(threads(sgp_control(), 2L * available_cores()), 1L)
  expect_identical(threads(sgp_control(threads = 3), 2L), 3L)
})
