skip_if_not_installed("insight")

test_that("insight finds the variables of the formula, the basis and group terms", {
  fit <- sgp_fit(y ~ log(a) + (1 | g), mixed_rows(30), basis = ~z, weights = w, control = sgp_control(max_iter = 0))
  expect_identical(insight::find_predictors(fit, "all"), list(conditional = c("a", "z"), random = "g"))
  expect_identical(insight::find_predictors(fit, flatten = TRUE), c("a", "z"))
  expect_identical(insight::find_random(fit), list(random = "g"))
  expect_identical(insight::find_response(fit), "y")
  expect_identical(insight::get_data(fit)[[insight::find_weights(fit)]], mixed_rows(30)$w)
})

test_that("the getters give what they give for glm()", {
  rows <- family_rows(60)
  plain <- glm(count ~ z, poisson(), rows)
  fit <- sgp_fit(count ~ a, rows, basis = ~z, kernel = kernel_se(1, 1e-4), family = poisson())
  getters <- list(
    insight::get_deviance, insight::get_df, insight::n_obs, insight::get_response, insight::get_varcov,
    insight::get_intercept, insight::get_modelmatrix, function(model) insight::get_statistic(model)$Statistic,
    function(model) insight::get_parameters(model)$Estimate,
    function(model) as.data.frame(insight::get_predicted(model, predict = "link", ci = 0.9))$CI_low
  )
  for (get in getters) expect_close(as.vector(get(fit)), as.vector(get(plain)), 0.05, deparse(get)[2])
  expect_identical(insight::get_df(fit, "wald"), Inf)
  expect_true(insight::model_info(fit)$is_count)
})

test_that("get_predicted() has the uncertainty of the process, and leaves groups out on request", {
  rows <- trial_rows()
  fit <- sgp_fit(y ~ x + (1 | id), rows, prior = "none")
  predicted <- as.data.frame(insight::get_predicted(fit, rows, ci = 0.8, include_random = FALSE))
  expected <- predict(fit, rows, interval = "confidence", level = 0.8, exclude = "id")
  expect_close(as.matrix(predicted[c("Predicted", "CI_low", "CI_high")]), expected)
})
