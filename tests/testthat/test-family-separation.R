held_precision <- function(h, side) {
  prior <- separation_prior(h, side)
  if (!is.null(prior)) rowSums((h %*% prior)^2) * separation_sd^2
}

test_that("rows that leave every coefficient finite get no prior", {
  withr::local_seed(1)
  x <- rnorm(5000)
  expect_null(held_precision(cbind(1, x), 2 * rbinom(5000, 1, plogis(12 * x)) - 1))
  expect_null(held_precision(matrix(1, 5000), replace(rep(-1, 5000), 2, 1)))
  expect_null(held_precision(cbind(1, x), rep(0, 5000)))
})

test_that("a level with only zeros gets one prior among its rows, and the other rows none", {
  level <- factor(rep(c("a", "b", "c"), c(4000, 5, 20)))
  side <- replace(rep(c(-1, 0), length.out = 4025), level == "b", -1)
  h <- cbind(model.matrix(~level), seq_along(level), 1)
  expect_equal(held_precision(h, side), (level == "b") / 5, ignore_attr = TRUE)
})

test_that("classes that a line divides get a prior for each coefficient", {
  x <- seq(-1, 1, length.out = 200)
  expect_equal(held_precision(cbind(1, x), sign(x - 0.3)), hat(x))
})
