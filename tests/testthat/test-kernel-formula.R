rows <- mixed_rows(60)

test_that("s() is the summand that it stands for", {
  drifting <- kernel_se(inputs = "a") * kernel_periodic(2, inputs = "a") + kernel_rq()
  ours <- moved_kernel(
    kernel_se(), y ~ z + s(a) + s(b, by = g) + s(a, period = 3, by = z) + s(a, b, kernel = drifting, by = z), rows
  )
  written <- kernel_se(inputs = "z") + kernel_matern(2.5, inputs = "a") + kernel_matern(2.5, inputs = "b", by = "g") +
    kernel_periodic(3, inputs = "a", by = "z") + kernel_se(inputs = "a", by = "z") * kernel_periodic(2, inputs = "a") +
    kernel_rq(inputs = c("a", "b"), by = "z")
  expect_close(own_covariance(ours), own_covariance(moved_kernel(written, y ~ z + a + b, rows)))
  layout <- ours$model$layout
  expect_identical(
    lengths(layout$summands),
    c(se = 1L, `s(a)` = 1L, `s(b, by = g)` = 1L, `s(a, period = 3, by = z)` = 1L,
      `s(a, b, kernel = drifting, by = z)` = 2L
    )
  )
  expect_identical(formula_terms(layout), 2:6)
})

test_that("a term is left out by its label or its `by`, and then needs no column", {
  fit <- sgp_fit(y ~ s(a) + s(b) + s(a, by = g), rows, control = sgp_control(max_iter = 0))
  terms <- predict(fit, rows, type = "terms")
  expect_close(predict(fit, rows[c("a", "b")], exclude = "g"), rowSums(terms[, 1:3]))
  expect_close(predict(fit, rows["a"], exclude = c("s(b)", "s(a, by = g)")), rowSums(terms[, 1:2]))
})

test_that("a restart goes on from the parameters of the formula's terms", {
  for (formula in list(y ~ s(a) + s(b, z) + (z | g), y ~ b + s(a, period = 3) + (1 | g))) {
    fit <- suppressWarnings(sgp_fit(formula, rows, control = sgp_control(max_iter = 3)))
    again <- do.call(sgp_fit, c(list(formula, rows, control = sgp_control(max_iter = 0)), sgp_restart(fit)))
    expect_equal(sgp_parameters(again), sgp_parameters(fit))
    expect_close(logLik(again), logLik(fit))
  }
})

test_that("a saved fit is updated without the frame that held its options", {
  make <- function() {
    cycle <- 3
    touches <- structure(1 - diag(3), dimnames = rep(list(levels(rows$g)), 2L))
    sgp_fit(y ~ s(a, period = cycle) + s(g, neighbors = touches) + s(b), rows, control = sgp_control(max_iter = 0))
  }
  fit <- unserialize(serialize(make(), NULL))
  fewer <- update(fit, . ~ . - s(b))
  expect_identical(sgp_parameters(fewer)$parameter, sgp_parameters(fit)$parameter[-(6:7)])
  expect_identical(fewer$design$smooths, fit$design$smooths[1:2])
})

test_that("a kernel that does not suit its term is refused", {
  expect_refusal(bound_kernel(NULL, y ~ b + s(a, kernel = kernel_se(inputs = "b"))))
  expect_refusal(bound_kernel(NULL, y ~ s(a, kernel = kernel_se(by = "g"))))
  expect_refusal(bound_kernel(NULL, y ~ s(g, period = 1)))
  expect_refusal(bound_kernel(NULL, y ~ s(a, kernel = kernel_se)))
})
