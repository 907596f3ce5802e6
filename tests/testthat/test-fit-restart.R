rows <- trend_rows(200)
restarted <- function(arguments, formula = y ~ log(t) + g, ...) do.call(sgp_fit, c(list(formula, rows, ...), arguments))

test_that("a restart begins exactly where the fit ended", {
  kernel <- kernel_matern() + kernel_se(sgp_estimate(upper = 5)) * kernel_periodic(period = 6)
  for (method in c("vfe", "exact", "sd")) {
    fit <- suppressWarnings(sgp_fit(y ~ log(t) + g, rows,
      kernel = kernel, method = method, inducing = if (method != "exact") 30, sigma = sgp_estimate(lower = 0.25),
      control = sgp_control(max_iter = 2)
    ))
    again <- restarted(sgp_restart(fit), control = sgp_control(max_iter = 0))
    expect_equal(sgp_parameters(again), sgp_parameters(fit))
    expect_equal(logLik(again), logLik(fit))
    expect_identical(component_of(again)$parameters$bounded, component_of(fit)$parameters$bounded)
  }
})

test_that("chosen points are refused for other inputs", {
  best <- sgp_restart(fixed_fit(rows))
  expect_snapshot_error(restarted(best, y ~ t + w), class = "sgp_error")
})

test_that("a fit in memory that fails or is interrupted keeps its best parameters", {
  stop_at <- function(count, signal) {
    tick <- function() if ((count <<- count - 1) == 0) signal()
    suppressMessages(trace("complete_gradient", as.call(list(tick)), where = asNamespace("sparsegp"), print = FALSE))
    on.exit(suppressMessages(untrace("complete_gradient", where = asNamespace("sparsegp"))))
    sgp_fit(y ~ t + u, rows, kernel = kernel_se())
  }
  error <- expect_error(stop_at(4, function() stop("out of memory")), "out of memory")
  expect_identical(error$restart, sgp_restart())
  whole <- sgp_fit(y ~ t + u, rows, kernel = kernel_se())
  expect_equal(logLik(restarted(error$restart, y ~ t + u)), logLik(whole), tolerance = 1e-3)
  expect_snapshot_error(sgp_restart(), class = "sgp_error")

  interrupt <- function() signalCondition(structure(list(), class = c("interrupt", "condition")))
  expect_identical(tryCatch(stop_at(4, interrupt), interrupt = function(caught) caught$restart), error$restart)
})

test_that("a default fit to many rows restarts from its parameters and points", {
  fit <- large_default_fit()
  data <- mixed_rows(size_for("auto"))
  again <- do.call(sgp_fit, c(list(y ~ a + b + g, data, ~z, control = sgp_control(max_iter = 0)), sgp_restart(fit)))
  expect_equal(sgp_parameters(again), sgp_parameters(fit))
  expect_identical(component_of(again)$model$inducing, component_of(fit)$model$inducing)
  expected <- predict(fit, data[1:50, ], se.fit = TRUE)
  expect_lt(sqrt(mean(((predict(again, data[1:50, ]) - expected$fit) / expected$se.fit)^2)), 0.3)
})
