test_that("group effects and `by` have the covariances that they are defined by", {
  rows <- transform(mixed_rows(37), h = rep_len(c("u", "v"), 37))
  same <- function(...) outer(paste(...), paste(...), "==")
  near <- exp(-outer(rows$a, rows$a, "-")^2 / 2)
  by <- bound_kernel(kernel_se(1, 2, by = "g") + kernel_se(1, 3, by = "z"), y ~ a, rows)
  expect_close(own_covariance(by), near * (4 * same(rows$g) + 9 * tcrossprod(rows$z)))
  groups <- bound_kernel(NULL, y ~ (1 | g / h) + (0 + z | h), rows)
  groups$model$theta <- c(1, 2, 3)
  expect_close(own_covariance(groups), with(rows, same(g) + 4 * same(g, h) + 9 * same(h) * tcrossprod(z)))
})

test_that("random intercepts and slopes equal nlme's, under every method", {
  skip_if_not_installed("nlme")
  growth <- transform(as.data.frame(nlme::Orthodont), Subject = factor(Subject, ordered = FALSE))
  peer <- nlme::lme(distance ~ age, growth, list(Subject = nlme::pdDiag(~age)))
  for (method in c("auto", "fic", "vfe", "vecchia")) {
    fit <- sgp_fit(distance ~ (1 + age | Subject), growth, basis = ~age, method = method, reml = TRUE, prior = "none")
    expect_close(logLik(fit), logLik(peer), 1e-4, method)
    expect_close(fitted(fit), fitted(peer), 1e-3, method)
    expect_close(predict(fit, growth["age"], exclude = "Subject"), predict(peer, level = 0), 1e-4, method)
  }
})

test_that("`exclude` leaves out a column's terms, in every type of prediction", {
  rows <- mixed_rows(40)
  new <- mixed_rows(4, seed = 2)
  kernel <- kernel_se(1, 1) * (kernel_se(3, 1) + kernel_se(2, 0.5, by = "z")) + kernel_se(1, 0.4, by = "g")
  for (method in c("exact", "fic", "vecchia")) {
    fit <- sgp_fit(y ~ a + (1 | g), rows,
      basis = ~0, kernel = kernel, sigma = 0.3, method = method, control = sgp_control(max_iter = 0),
      inducing = if (method == "fic") sgp_inducing(rows = 1:40)
    )
    x <- design_rows(fit$design, rows)$x
    at <- design_rows(fit$design, new)$x
    weights <- oracle_covariance(fit$model, 1L)(at, x) %*% solve(oracle_covariance(fit$model)(x, x) + diag(0.09, 40))
    covariance <- oracle_covariance(fit$model, 1L)(at, at) - weights %*% oracle_covariance(fit$model, 1L)(x, at)
    population <- function(data, ...) predict(fit, data["a"], exclude = c("g", "z"), ...)
    expect_close(population(new), weights %*% rows$y, 1e-4, method)
    expect_close(population(new, se.fit = TRUE)$se.fit^2, diag(covariance), 1e-4, method)
    expect_close(population(new, cov.fit = TRUE)$cov.fit, covariance, 1e-4, method)
    expect_identical(colnames(population(new, type = "terms")), c("trend", "se1 * (se2 + se3)"))
    expect_close(rowSums(population(new, type = "terms")), population(new), info = method)
    slope <- (population(transform(new, a = a + 1e-5)) - population(transform(new, a = a - 1e-5))) / 2e-5
    expect_close(population(new, type = "gradient")[, "a"], slope, 1e-5, method)
  }
})

test_that("a new level is the population's curve, with the variance between levels", {
  fit <- sgp_fit(y ~ a + (1 | g), mixed_rows(40), prior = "none")
  new <- expect_silent(predict(fit, data.frame(a = 1:2, g = "new"), se.fit = TRUE))
  population <- predict(fit, data.frame(a = 1:2), exclude = "g", se.fit = TRUE)
  expect_close(new$fit, population$fit)
  between <- with(sgp_parameters(fit), estimate[parameter == "(1 | g).sd"])
  expect_close(new$se.fit^2, population$se.fit^2 + between^2)
})

test_that("what cannot be excluded is refused", {
  excluded <- function(kernel, exclude) with(bound_kernel(kernel), excluded_terms(model$layout, design, exclude))
  pair <- kernel_se() + kernel_se(by = "z")
  expect_identical(excluded(pair * pair, "z"), 2:4)
  expect_snapshot(error = TRUE, {
    excluded(pair, "a")
    excluded(pair, 1)
    excluded(kernel_se(), "g")
    excluded(pair * pair * pair * pair, "z")
  })
})
