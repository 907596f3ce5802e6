saved_fits <- function(version) readRDS(test_path("fixtures", paste0("fits-format-", version, ".rds")))

expect_predicts_as_saved <- function(version) {
  saved <- saved_fits(version)
  testthat::expect_true(all(c(every_method, "exact_mean") %in% names(saved$fits)))
  # Under a link the response has been corrected, so those fits are held to their link below.
  for (name in setdiff(names(saved$fits), c("counts", "classes"))) {
    fit <- saved$fits[[name]]
    testthat::expect_identical(fit$format_version, version)
    found <- predict(fit, saved$newdata, se.fit = TRUE, interval = "prediction", weights = 2)
    expected <- saved$predictions[[name]]
    # Noise that varies was given as one number.
    if (name == "noise") expected$residual.scale <- predict(fit, saved$newdata, type = "sigma")
    if (version == 1L && name == "vecchia") {
      # A new point's neighbours are no part of the format. Those of the last point, far from the data, have changed.
      testthat::expect_lt(max(abs(found$fit[3, ] - expected$fit[3, ])), 0.02 * expected$se.fit[3])
      found <- list(found$fit[1:2, ], found$se.fit[1:2])
      expected <- list(expected$fit[1:2, ], expected$se.fit[1:2])
    }
    testthat::expect_equal(found, expected, tolerance = 1e-8, info = name)
    if (!is.null(fit$data)) expect_close(sgp_objective(fit)(), -logLik(fit), info = name)
  }
}

test_that("fits saved in format 1 predict as they did", {
  expect_predicts_as_saved(1L)
})

test_that("fits saved in format 2 predict as they did", {
  expect_predicts_as_saved(2L)
})

test_that("fits of format 2 under a family keep their link", {
  saved <- saved_fits("2-families")
  expect_setequal(names(saved$fits), c("counts", "classes", "student", "student_noise", "gamma", "tweedie"))
  for (name in names(saved$fits)) {
    link <- predict(saved$fits[[name]], saved$newdata, type = "link", se.fit = TRUE)[c("fit", "se.fit")]
    expect_equal(link, saved$links[[name]], tolerance = 1e-8, info = name)
  }
})

test_that("a fit of format 1 keeps its parameters and likelihood, and serves every use of a new one", {
  saved <- saved_fits(1L)
  added <- transform(saved$newdata[1:2, ], y = c(1, 0))
  for (old in saved$fits) {
    fit <- read_fit(old)
    expect_identical(read_fit(fit), fit)
    expect_length(setdiff(names(Filter(length, component_of(fit))), names(component_of(large_default_fit()))), 0L)
    expect_identical(sgp_parameters(old)$estimate, unname(c(old$model$theta, old$model$sigma)))
    expect_close(logLik(old), old$loglik)
    expect_output(print(summary(old)), old$method)
    expect_true(all(is.finite(sgp_loo(old)$se)))
    expect_identical(dim(simulate(old, 2, seed = 1)), c(14L, 2L))
    expect_equal(nobs(sgp_update(old, added, weights = 1)), nobs(old) + 2)
    expect_identical(sgp_restart(old)$method, old$method)
  }
})

test_that("a fit from a later format is refused", {
  fit <- sgp_fit(dist ~ speed, cars, kernel = kernel_se(5, 30), sigma = 15)
  fit$format_version <- 99L
  expect_snapshot(predict(fit, cars), error = TRUE)
})

test_that("fits of format 2 that carried groups and terms of few points predict as they did", {
  saved <- saved_fits("2-carried")
  for (name in names(saved$fits)) {
    expect_false(is.null(saved$fits[[name]]$arrangement$most_carried))
    predicted <- predict(saved$fits[[name]], saved$newdata, type = "link", se.fit = TRUE)
    expect_equal(predicted, saved$predictions[[name]], tolerance = 1e-7, info = name)
  }
})
