test_that("the correlations among outputs are learnt, and one output fills another's gap", {
  rows <- withr::with_seed(1, {
    x <- runif(180, 0, 20)
    output <- factor(rep(c("p", "q", "r"), 60))
    truth <- ifelse(output == "r", cos(2.3 * x), c(1, -3, 0)[output] * sin(x))
    data.frame(x, output, truth, y = truth + rnorm(180, sd = 0.1))
  })
  gap <- rows$output == "q" & rows$x > 12
  fit <- sgp_fit(y ~ x + output, rows[!gap, ], kernel = kernel_se(inputs = "x") * kernel_levels("output"))
  fit <- component_of(fit)
  correlations <- describe_levels(fit$model$layout$leaves[[2L]], fit$model, fit$design)$correlations
  expect_identical(rownames(correlations), c("p", "q", "r"))
  expect_lt(correlations["p", "q"], -0.95)
  expect_lt(sqrt(mean((predict(fit, rows[gap, ]) - rows$truth[gap])^2)), 0.4)
})

test_that("a low rank has fewer parameters, and a new level is independent with the mean variance", {
  rows <- transform(mixed_rows(40), h = ordered(rep(1:8, 5)))
  count <- function(rank) sum(bound_kernel(kernel_levels("h", rank), y ~ h, rows)$parameters$kind == "mixing")
  expect_identical(vapply(list(1, 2, 5, 100, NULL), count, 0L), c(8L, 15L, 28L, 28L, 28L))
  bound <- moved_kernel(kernel_levels("h", 2), y ~ h, rows)
  k <- kernel_matrix(bound$model, cbind(c(1:10, 0)))
  expect_close(diag(k)[1:8], bound$model$theta[1:8]^2)
  expect_close(k[9:11, ], cbind(matrix(0, 3, 8), diag(mean(diag(k)[1:8]), 3)))
})

test_that("too many levels are refused at once", {
  rows <- data.frame(id = rep(paste0("site", 1:300), 2), y = 1:600)
  expect_snapshot(error = TRUE, {
    bound_kernel(kernel_levels("id"), y ~ id, rows)
    kernel_levels(1)
    kernel_levels("id", 0)
  })
})

test_that("the names and order of the levels do not change the fit", {
  rows <- withr::with_seed(1, {
    rows <- data.frame(g = rep(1:5, each = 10), x = runif(50))
    transform(rows, y = rnorm(5)[g] * sin(8 * x) + rnorm(5, sd = 0.5)[g] * cos(5 * x) + rnorm(50, sd = 0.3))
  })
  for (rank in list(NULL, 2)) {
    predictions <- lapply(list(letters[1:5], c("c", "e", "a", "d", "b")), function(labels) {
      rows$g <- labels[rows$g]
      fit <- sgp_fit(y ~ x + g, rows, kernel = kernel_se(inputs = "x") * kernel_levels("g", rank))
      predict(fit, interval = "confidence")
    })
    expect_equal(predictions[[1L]], predictions[[2L]], tolerance = 1e-4)
  }
})

test_that("the triangular weights of a saved fit keep their meaning", {
  model <- moved_kernel(kernel_levels("h"), y ~ h, transform(mixed_rows(12), h = gl(3, 4)))$model
  model$layout$leaves[[1L]]$settings$entries <- cbind(c(2, 3, 3), c(1, 1, 2))
  w <- replace(diag(3), lower.tri(diag(3)), model$theta[4:6])
  expect_close(kernel_matrix(model, cbind(1:3 + 0)), cov2cor(tcrossprod(w)) * tcrossprod(model$theta[1:3]))
})
