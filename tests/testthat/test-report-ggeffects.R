skip_if_not_installed("ggeffects", "2.0.0")

test_that("ggeffects has the intervals of predict()", {
  rows <- mixed_rows(40)
  fit <- unit_fit(y ~ a + g, rows, basis = ~z)
  grid <- data.frame(a = c(1, 9), g = "p", z = mean(rows$z))
  for (interval in c("confidence", "prediction")) {
    effects <- ggeffects::predict_response(fit, "a [1, 9]", ci_level = 0.8, interval = interval)
    expected <- predict(fit, grid, interval = interval, level = 0.8)
    expect_close(c(effects$predicted, effects$conf.low, effects$conf.high), expected)
  }
  expect_warning(ggeffects::predict_response(fit, "a [1]", robust = TRUE), class = "sgp_unused_argument_warning")
})

test_that("a transformed response is undone, and a coded factor is held at a level, as for lm()", {
  fit <- sgp_fit(log(mpg) ~ wt, mtcars, basis = ~ factor(cyl), kernel = kernel_se(1, 0.3), sigma = 0.1)
  expected <- predict(fit, data.frame(wt = 3, cyl = 4))
  expect_close(ggeffects::predict_response(fit, "wt [3]", verbose = FALSE)$predicted, exp(expected))
  expect_close(ggeffects::predict_response(fit, "wt [3]", back_transform = FALSE, verbose = FALSE)$predicted, expected)
  expect_identical(nrow(ggeffects::predict_response(fit, "cyl", verbose = FALSE)), 3L)
})

test_that("the population is the default under every margin, until a group is named", {
  skip_if_not_installed("emmeans")
  local_marginaleffects()
  rows <- transform(trial_rows(), id = as.integer(id))
  fit <- sgp_fit(y ~ (1 | id), rows, basis = ~x, prior = "none")
  at_half <- function(...) ggeffects::predict_response(fit, "x [0.5]", ...)$predicted
  population <- predict(fit, data.frame(x = 0.5), exclude = "id")
  subjects <- predict(fit, data.frame(x = 0.5, id = 1:12))
  expect_close(c(at_half(), at_half(margin = "marginalmeans"), at_half(exclude = "id")), rep(population, 3))
  expect_close(at_half(margin = "empirical"), mean(subjects))
  expect_close(at_half(condition = c(id = 3)), subjects[3])
  expect_close(
    ggeffects::predict_response(fit, c("x [0.5]", "id [2, 5]"), type = "random")$predicted, subjects[c(2, 5)]
  )
})

test_that("a bias correction gives the mean over groups", {
  fit <- sgp_fit(y ~ (1 | id), transform(trial_rows(), y = round(exp(y / 3))), ~x, family = poisson())
  effects <- ggeffects::predict_response(fit, "x [0.5]", bias_correction = TRUE, verbose = FALSE)
  expect_close(effects$predicted, predict(fit, data.frame(x = 0.5, id = "new")))
})
