# Every parameter has a start, and the fits stay there, so that one kernel serves for values and for gradients.
from <- sgp_estimate
contract_kernels <- list(
  kernel_se(from(c(0.7, 1.1, 1.6)), from(1.2)),
  kernel_se(from(0.9), from(1.2), ard = FALSE),
  kernel_matern(0.5, from(c(0.7, 1.1, 1.6)), from(1.2)),
  kernel_matern(1.5, from(c(0.7, 1.1, 1.6)), from(1.2)),
  kernel_matern(2.5, from(c(0.7, 1.1, 1.6)), from(1.2)),
  kernel_matern(Inf, from(c(0.7, 1.1)), from(1.2), inputs = c("a", "b")),
  kernel_rq(from(0.8), from(c(0.7, 1.1, 1.6)), from(1.2)),
  kernel_periodic(from(1.7), from(0.9), from(1.2), inputs = c("a", "b")),
  kernel_linear(from(c(2, 0.7))) + kernel_se(from(0.5), from(0.8), ard = FALSE),
  kernel_linear(from(2), ard = FALSE) * kernel_matern(1.5, from(c(1, 2, 3)), 1),
  kernel_se(from(2), from(1), inputs = "a") * kernel_periodic(from(1.3), from(0.8), 1, inputs = "a") +
    kernel_matern(0.5, from(c(1, 2)), from(0.5), inputs = c("b", "g")),
  (kernel_se(from(1), from(1), inputs = "g") + kernel_rq(from(2), from(1.5), from(0.7), ard = FALSE)) *
    (kernel_matern(2.5, from(2), 1, inputs = "b") +
       kernel_linear(from(3), inputs = "a") * (kernel_se(1, 1, inputs = "a") + kernel_periodic(2, from(1), from(0.5))))
)

contract_fit <- function(method, kernel, rows) {
  fit_by(
    method, y ~ a + b + g, rows,
    kernel = kernel, sigma = from(0.3), weights = rows$w, control = sgp_control(max_iter = 0),
    m = sgp_inducing(rows = 1:7)
  )
}

for (instruction_set in cpp_instruction_sets()) {
  test_that(paste("every kernel keeps the contract on the", instruction_set, "path"), {
    local_instruction_set(instruction_set)
    rows <- mixed_rows(37)
    for (kernel in contract_kernels) {
      for (method in c("exact", "fic", "vfe", "vecchia")) {
        fit <- contract_fit(method, kernel, rows)
        info <- paste(method, format(kernel))
        oracle <- oracle_of(fit, rows, weights = rows$w)
        new <- mixed_rows(5, seed = 2)
        expect_close(logLik(fit), oracle$loglik, info = info)
        expect_close(unlist(predict(fit, new, se.fit = TRUE)[1:2]), with(oracle_predict(oracle, new), {
          c(mean, sqrt(variance))
        }), info = info)
        expect_gradient_matches(fit, info)
      }
    }
  })
}

test_that("the gradient in the inducing inputs matches finite differences for every kernel", {
  rows <- mixed_rows(30)
  for (kernel in contract_kernels) {
    for (method in c("pp", "fic", "vfe", "vecchia")) {
      fit <- contract_fit(method, kernel, rows)
      source <- local_source(likelihood_rows(fit, "A test"), fit$model, fit$control)
      model <- fit$model
      model$moves_inducing <- TRUE
      # Off the rows, where Matern 1/2 has a kink.
      model$inducing[, 1:2] <- model$inducing[, 1:2] + 0.05
      value <- function(at) {
        model$inducing[, 1:2] <- at
        evaluate_model(source, model, TRUE, 1L)$value
      }
      gradient <- evaluate_gradient(source, model, evaluate_model(source, model, TRUE, 1L), TRUE, 1L)$inducing
      expect_close(gradient[, 1:2], finite_differences(value, model$inducing[, 1:2]), 1e-6, format(kernel))
      source$close()
    }
  }
})

test_that("a linear kernel alone is Bayesian linear regression", {
  rows <- mixed_rows(30)
  fit <- sgp_fit(y ~ a + b, rows, kernel = kernel_linear(c(2, 4)), sigma = 0.5)
  x <- scale(cbind(rows$a, rows$b), scale = FALSE)
  slopes <- solve(crossprod(x) + diag(0.25 * c(2, 4)^2), crossprod(x, rows$y))
  expect_close(fitted(fit), mean(rows$y) + x %*% slopes)
})

test_that("kernels stay finite where correlations underflow", {
  rows <- data.frame(x = c(0, 1e-200, 1, 40, 1e3, 1e4), y = c(1, 1.2, 3, 2, 5, 4))
  kernels <- c(lapply(c(0.5, 1.5, 2.5, Inf), kernel_matern, from(1), from(1)), list(kernel_rq(from(900), from(1), 1)))
  for (kernel in kernels) {
    fit <- sgp_fit(y ~ x, rows, kernel = kernel, sigma = 0.3, control = sgp_control(max_iter = 0))
    expect_matches_oracle(fit, oracle_of(fit, rows), data.frame(x = c(0.5, -1e30)))
    expect_gradient_matches(fit)
  }
})

test_that("a kernel prints as the code that makes it", {
  expect_snapshot({
    kernel_matern()
    (kernel_se(2, ard = FALSE) + kernel_linear(inputs = "a")) * kernel_periodic(sgp_estimate(1, upper = 2))
  })
})

test_that("bad kernels are refused", {
  expect_snapshot(error = TRUE, {
    kernel_matern(2)
    kernel_se(-1)
    kernel_se(sd = c(1, 2))
    kernel_se(c(1, 2), ard = FALSE)
    kernel_se(inputs = 1)
    kernel_periodic(period = 0)
    2 * kernel_se()
    kernel_se() - kernel_se()
    sgp_fit(dist ~ speed, cars, kernel = kernel_se)
    sgp_fit(dist ~ speed, cars, kernel = "se")
  })
})
