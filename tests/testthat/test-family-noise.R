noise_train <- function(formula, data, sigma) {
  design_train(formula, ~1, data, NULL, NULL, na.omit, globalenv(), noise = if (is_noise_formula(sigma)) sigma)
}

test_that("a noise formula's columns are centred, without the aliased ones", {
  train <- noise_train(mpg ~ wt, mtcars, ~ hp + I(2 * hp) + factor(am))
  noise <- new_noise_model(~hp, train, sgp_control())
  expect_identical(noise$names, c("sigma.hp", "sigma.factor(am)1"))
  expect_equal(noise_columns(noise, train), scale(mtcars[c("hp", "am")], scale = FALSE), ignore_attr = TRUE)
  expect_null(new_noise_model(~1, noise_train(mpg ~ wt, mtcars, ~1), sgp_control()))
})

test_that("varying noise depends on neither the order nor the units of the inputs, and is flat beyond them", {
  prior_covariance <- function(formula, data) {
    train <- noise_train(formula, data, "varying")
    noise <- new_noise_model("varying", train, sgp_control())
    tcrossprod(noise_columns(noise, train)[1:50, ] %*% diag(noise$prior_sd))
  }
  data <- transform(quakes, deep = cut(depth, 3))
  expect_equal(prior_covariance(mag ~ lat + long + deep, data), prior_covariance(mag ~ deep + I(9 * long) + lat, data))

  noise <- new_noise_model("varying", noise_train(dist ~ speed, cars, "varying"), sgp_control())
  z <- noise_columns(noise, list(x = cbind(c(25, 1e6))))
  expect_identical(z[1, ], z[2, ])
})
