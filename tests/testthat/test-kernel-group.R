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
    fit <- sgp_fit(distance ~ (1 + age || Subject), growth, basis = ~age, method = method, reml = TRUE, prior = "none")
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
    model <- component_of(fit)$model
    weights <- oracle_covariance(model, 1L)(at, x) %*% solve(oracle_covariance(model)(x, x) + diag(0.09, 40))
    covariance <- oracle_covariance(model, 1L)(at, at) - weights %*% oracle_covariance(model, 1L)(x, at)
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

test_that("a group's coefficients are the columns of model.matrix()", {
  rows <- transform(mixed_rows(60), h = rep_len(1:5, 60), f = rep(c("u", "v"), each = 30), up = b > 0)
  rows$o <- ordered(rows$g)
  for (left in expression(a, 0 + a + b, g, 0 + g, o, up + a, g * f, 0 + a + g + f, a * g, a:g, poly(a, 2) + log(w))) {
    train <- train_on(eval(bquote(y ~ (.(left) | h))), rows)
    group <- train$design$groups[[1L]]
    expected <- model.matrix(eval(call("~", left)), rows)
    expect_identical(colnames(group$coding), colnames(expected))
    expect_close(cbind(1, train$x[, group$slope]) %*% group$coding, expected, info = group$label)
    expect_close(design_rows(train$design, rows[7, ])$x, train$x[7, , drop = FALSE], info = group$label)
  }
})

test_that("correlated coefficients have the oracle's covariance, and its gradients", {
  rows <- transform(mixed_rows(37), h = rep_len(1:4, 37))
  formula <- y ~ a + (a + g | h) + (0 + b + z | g)
  moved <- moved_kernel(kernel_se(), formula, rows)
  expect_close(own_covariance(moved), oracle_covariance(moved$model)(moved$x, moved$x))
  leaf <- moved$model$layout$leaves[[2L]]
  loads <- group_loads(leaf, moved$x)
  expect_close(
    loads %*% group_covariance(leaf, moved$model$theta) %*% t(loads) * outer(rows$h, rows$h, "=="),
    oracle_covariance(moved$model, 2L)(moved$x, moved$x)
  )
  for (method in c("exact", "fic", "vecchia")) {
    fit <- moved_fit(kernel_se(), method, formula, rows)
    expect_close(component_of(fit)$model$theta, moved$model$theta, info = method)
    expect_objective_gradient(fit, method)
    slope <- (predict(fit, transform(rows, a = a + 1e-5)) - predict(fit, transform(rows, a = a - 1e-5))) / 2e-5
    if (method != "vecchia") expect_close(predict(fit, rows, type = "gradient")[, "a"], slope, 1e-5, method)
  }
})

test_that("correlated slopes equal nlme's, for a number and for a factor", {
  growth <- transform(as.data.frame(nlme::Orthodont), Subject = factor(Subject, ordered = FALSE))
  fit <- sgp_fit(distance ~ (age | Subject), growth, basis = ~age, reml = TRUE, prior = "none")
  peer <- nlme::lme(distance ~ age, growth, ~ age | Subject)
  expect_close(logLik(fit), logLik(peer), 1e-5)
  expect_identical(attr(logLik(fit), "df") + 0, attr(logLik(peer), "df"))
  expect_close(fitted(fit), fitted(peer), 1e-3)
  machines <- as.data.frame(nlme::Machines)
  fit <- sgp_fit(score ~ (Machine | Worker), machines, basis = ~Machine, reml = TRUE, prior = "none")
  expect_close(logLik(fit), logLik(nlme::lme(score ~ Machine, machines, ~ Machine | Worker)), 1e-5)
})

test_that("the prior on correlated coefficients depends on no order, zero or reference level", {
  rows <- transform(mixed_rows(60), h = rep_len(1:6, 60))
  other <- transform(rows, z = 1e3 + 50 * z, g = factor(g, c("r", "p", "q")))
  fits <- list(sgp_fit(y ~ (z + g | h), rows), sgp_fit(y ~ (g + z | h), other))
  expect_close(logLik(fits[[1L]]), logLik(fits[[2L]]), 1e-3)
  expect_close(fitted(fits[[1L]]), fitted(fits[[2L]]), 0.01)
  two <- list(sgp_fit(y ~ (I(a > 2) + I(b > 0) | h), rows), sgp_fit(y ~ (I(b <= 0) + I(a > 2) | h), rows))
  expect_close(logLik(two[[1L]]), logLik(two[[2L]]), 1e-3)
})
