# mixed_rows() with a second factor.
crossed_rows <- function(n, seed = 1) transform(mixed_rows(n, seed), h = factor(rep_len(1:6, n), 1:6))

contract_cases <- c(
  lapply(contract_kernels(), function(kernel) list(kernel = kernel, formula = y ~ a + b + g)),
  list(
    groups = list(kernel = kernel_se(), formula = y ~ a + b + (1 | g) + (0 + a | h)),
    rank = list(kernel = kernel_levels("h", 2) * kernel_se(inputs = c("a", "b")), formula = y ~ a + b + h)
  )
)

test_that("every kernel has the oracle's values and its own gradient on every instruction set", {
  rows <- crossed_rows(37)
  for (name in names(contract_cases)) {
    fit <- moved_fit(contract_cases[[name]]$kernel, "vecchia", contract_cases[[name]]$formula, rows)
    x <- design_rows(fit$design, rows)$x
    expected <- oracle_covariance(component_of(fit)$model)(x, x[1:7, ])
    for (instruction_set in cpp_instruction_sets()) {
      local_instruction_set(instruction_set)
      expect_close(kernel_matrix(component_of(fit)$model, x, x[1:7, ]), expected, 1e-11, paste(name, instruction_set))
      expect_objective_gradient(fit, paste(name, instruction_set))
    }
  }
})

test_that("every kernel keeps the contract under every kind of method", {
  rows <- crossed_rows(37)
  new <- crossed_rows(5, seed = 2)
  for (name in names(contract_cases)) {
    for (method in c("exact", "fic", "vfe", "vecchia")) {
      fit <- moved_fit(contract_cases[[name]]$kernel, method, contract_cases[[name]]$formula, rows)
      info <- paste(name, method)
      expect_matches_oracle(fit, oracle_of(fit, rows), new, info = info)
      expect_objective_gradient(fit, info)
      expect_close(rowSums(predict(fit, new, type = "terms")), predict(fit, new), info = info)
      expect_true(all(is.finite(unlist(simulate(fit, 2, seed = 1, newdata = new)))), info = info)
    }
  }
})

test_that("every kernel's slope and its variance are those of a short difference", {
  rows <- crossed_rows(37)
  # The last is beyond the range of `a`.
  new <- transform(crossed_rows(3, seed = 2), a = c(0.7, 2.1, 4.4))
  step <- 1e-4
  ends <- rbind(transform(new, a = a + step), transform(new, a = a - step))
  difference <- cbind(diag(3), -diag(3)) / (2 * step)
  for (name in names(contract_cases)) {
    fit <- moved_fit(contract_cases[[name]]$kernel, "exact", contract_cases[[name]]$formula, rows)
    slopes <- predict(fit, new, type = "gradient", se.fit = TRUE)
    joint <- predict(fit, ends, cov.fit = TRUE)
    expect_close(slopes$fit[, "a"], difference %*% joint$fit, 1e-4, name)
    if (name %in% c("matern12", "rough")) {
      expect_true(all(is.na(slopes$se.fit[, "a"])), info = name)
    } else {
      expect_close(slopes$se.fit[, "a"]^2, diag(difference %*% tcrossprod(joint$cov.fit, difference)), 5e-3, name)
    }
  }
})

test_that("every kernel's gradient in the inducing inputs matches finite differences", {
  rows <- crossed_rows(30)
  for (name in names(contract_cases)) {
    fit <- moved_fit(contract_cases[[name]]$kernel, "vfe", contract_cases[[name]]$formula, rows, m = 5)
    source <- fit_likelihood(component_of(fit), "A test")
    model <- replace(component_of(fit)$model, "moves_inducing", TRUE)
    # Off the rows, where a rough kernel has a kink.
    model$inducing[, 1:2] <- model$inducing[, 1:2] + 0.05
    value <- function(at) {
      model$inducing[, 1:2] <- at
      source$evaluate(model)$value
    }
    gradient <- source$gradient(model, source$evaluate(model))$inducing
    expect_close(gradient[, 1:2], finite_differences(value, model$inducing[, 1:2]), 1e-6, name)
  }
})

test_that("a kernel with its starts set binds to the same values", {
  for (kernel in contract_kernels()) {
    moved <- moved_kernel(kernel)
    again <- bound_kernel(kernel_with_starts(kernel, moved$model, moved$parameters))
    expect_close(own_covariance(again), own_covariance(moved), info = format(kernel))
    expect_identical(again$parameters$fixed, moved$parameters$fixed)
  }
})

test_that("a kernel prints as the code that makes it", {
  expect_snapshot({
    kernel_matern()
    (kernel_se(2, ard = FALSE) + kernel_linear(inputs = "a")) * kernel_periodic(sgp_estimate(1, upper = 2))
    kernel_matern(sgp_estimate(), by = "z", rotate = TRUE, warp = TRUE) * kernel_levels("g", 2)
    kernel_se(warp = c("a", "b"))
    kernel_periodic(as.difftime(2, units = "mins"))
  })
})

test_that("bad kernels are refused", {
  expect_snapshot(error = TRUE, {
    kernel_matern(0)
    kernel_se(-1)
    kernel_se(sd = c(1, 2))
    kernel_se(c(1, 2), ard = FALSE)
    kernel_se(inputs = 1)
    kernel_se(by = c("a", "b"))
    kernel_se(warp = 1)
    kernel_periodic(period = 0)
    2 * kernel_se()
    kernel_se() - kernel_se()
    check_kernel(kernel_se)
    check_kernel("se")
  })
})
