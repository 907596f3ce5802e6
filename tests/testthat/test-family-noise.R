noise_train <- function(formula, data, sigma) {
  design_train(formula, ~1, data, NULL, NULL, na.omit, globalenv(), noise = if (is_noise_formula(sigma)) sigma)
}

test_that("a noise formula's columns are centred, without the aliased ones", {
  train <- noise_train(mpg ~ wt, mtcars, ~ hp + I(2 * hp) + factor(am))
  noise <- new_noise_model(~hp, train)
  expect_identical(noise$names, c("sigma.hp", "sigma.factor(am)1"))
  centred <- scale(mtcars[c("hp", "am")], scale = FALSE)
  expect_equal(noise_columns(noise, train), centred %*% noise$axes, ignore_attr = TRUE)
  expect_null(new_noise_model(~1, noise_train(mpg ~ wt, mtcars, ~1)))
})

test_that("the levels of a factor have independent noises of one prior, however many rows each has", {
  train <- noise_train(mpg ~ wt, mtcars, ~ factor(carb))
  z <- noise_columns(new_noise_model(~carb, train), train)[!duplicated(mtcars$carb), ]
  expect_close(c(dist(z)), rep(sqrt(2), 15))
})

test_that("labels and contrasts do not change a fit, whose coefficients are those of the formula's columns", {
  rows <- withr::with_seed(2, {
    transform(data.frame(g = gl(3, 8), x = runif(24)), y = sin(5 * x) + rnorm(24, sd = c(0.05, 0.3, 2)[g]))
  })
  fit <- sgp_fit(y ~ x, rows, sigma = ~ g * x)
  other <- sgp_fit(y ~ x, rows[24:1, ], sigma = ~ C(relevel(g, "3"), contr.helmert) * I(7 - 2 * x))
  expect_equal(predict(other, rows, interval = "prediction"), predict(fit, interval = "prediction"), tolerance = 1e-5)

  fit <- sgp_fit(y ~ x, rows, kernel = kernel_se(0.3, 1), sigma = ~g, prior = "none")
  table <- sgp_parameters(fit, se = TRUE)[-(1:2), ]
  expect_close(log(predict(fit, type = "sigma")[c(9, 17)] / predict(fit, type = "sigma")[1]), table$estimate[2:3])
  objective <- sgp_objective(fit)
  at <- c(log(table$estimate[1]), table$estimate[2:3])
  expect_equal(c(objective(at)), -c(logLik(fit)))
  hessian <- optimHess(at, function(at) c(objective(at)), function(at) attr(objective(at), "gradient"))
  expect_equal(hessian, optimHess(at, function(at) c(objective(at))), tolerance = 1e-3)
  expect_equal(table$std.error[2:3], sqrt(diag(solve(hessian)))[2:3], tolerance = 0.01)
  expect_equal(rowMeans(confint(fit, c("sigma.g2", "sigma.g3"))), table$estimate[2:3], ignore_attr = TRUE)
  expect_equal(summary(fit)$noise$coefficients$estimate, table$estimate[2:3])
  restarted <- update(fit, data = rows[-1, ], sigma = sgp_restart(fit)$sigma, control = sgp_control(max_iter = 0))
  expect_equal(sgp_parameters(restarted)$estimate, sgp_parameters(fit)$estimate)
})
