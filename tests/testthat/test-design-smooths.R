d <- design_data()

test_that("s() is read and never called, and its variables are no inputs of the kernel", {
  s <- function(...) stop("called")
  train <- train_on(y ~ w + s(log(u + 1), by = g) + mgcv::s(w, u, by = "u"), d)
  expect_identical(train$x, cbind(w = d$w, `log(u + 1)` = log(d$u + 1), u = d$u, g = as.double(d$g)))
  expect_identical(train$design$columns$is_input, c(TRUE, FALSE, FALSE, FALSE))
  expect_identical(is_seen_column(train$design), c(TRUE, TRUE, TRUE, FALSE))
  expect_identical(lapply(train$design$smooths, `[[`, "by"), list("g", "u"))
  expect_identical(train$design$smooths[[1L]]$label, "s(log(u + 1), by = g)")
  expect_identical(train_on(y ~ . + s(u), d)$design$columns$is_input, c(TRUE, TRUE, FALSE))
})

test_that("an ordered factor in s() counts as its rank", {
  train <- train_on(y ~ s(o) + (1 | o), transform(d, o = ordered(g, c("c", "none", "b", "a"))))
  expect_identical(train$design$columns$categorical, c(FALSE, TRUE))
  expect_identical(train$x[1:3, "o"], c(3, 4, 1))
})

test_that("what s() does not take is refused, with what to write", {
  expect_refusal(train_on(y ~ s(u, k = 20, by = g), d))
  expect_refusal(train_on(y ~ s(u, bs = "cc", k = 5), d))
  expect_refusal(train_on(y ~ s(g, bs = "re"), d))
  expect_refusal(train_on(y ~ s(u, g, bs = "fs"), d))
  expect_refusal(train_on(y ~ te(u, w), d))
  expect_refusal(train_on(y ~ s(u, fx = TRUE), d))
  expect_refusal(train_on(y ~ s(u, 4), d))
  expect_refusal(train_on(y ~ s(u):g, d))
  expect_refusal(train_on(y ~ s(u, period = absent), d))
  expect_refusal(train_on(y ~ s(u, period = 1, kernel = kernel_se()), d))
  expect_refusal(train_on(y ~ w, d, ~ s(u)))
  expect_refusal(train_on(y ~ s(y), d))
})
