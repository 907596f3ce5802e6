rows <- transform(mixed_rows(60), h = rep_len(1:6, 60))
at_start <- function(formula, ...) sgp_fit(formula, rows, ..., control = sgp_control(max_iter = 0))
printed <- function(fit) gsub("\\s+", " ", paste(capture.output(print(fit)), collapse = " "))

test_that("each term of the formula has its line", {
  touches <- structure(1 - diag(3), dimnames = rep(list(levels(rows$g)), 2L))
  fit <- at_start(y ~ z + s(a, by = g) + s(a, b) + s(b, period = 2) + s(g, neighbors = touches) + (a | h) + (1 | g))
  about <- summary(fit)
  expect_snapshot(print_kernels(about, 2L))
  expect_identical(about$term_sizes$term, colnames(predict(fit, rows, type = "terms"))[-1L])
  centered <- scale(predict(fit, rows, type = "terms")[, -1L], scale = FALSE)
  expect_close(about$term_sizes$size, sqrt(colMeans(centered^2)))
  expect_output(print(about), "Term +Size +Std. Error\n +matern")
})

test_that("print() points to `basis` where lme4 would give a coefficient", {
  expect_match(printed(at_start(y ~ a + (1 | h))), "move `a` from the formula to basis = ~ a.", fixed = TRUE)
  expect_match(printed(at_start(y ~ a + g + (1 | h), basis = ~z)), "basis = ~ z + a + g.", fixed = TRUE)
  others <- list(
    at_start(y ~ a), at_start(y ~ a + b + (1 | h)), at_start(y ~ s(a) + (1 | h)), at_start(y ~ a + (1 | h), basis = ~a),
    at_start(y ~ a + (1 | h), kernel = kernel_se())
  )
  for (fit in others) expect_length(summary(fit)$hints, 0L)
})
