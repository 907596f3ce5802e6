# Rows with crossed groups, areas on a ring with an island, and a few values of `day`.
carried_rows <- function(n, seed = 1) {
  withr::with_seed(seed, transform(grouped_rows(n, seed), many = sample(40, n, TRUE), area = sample(12, n, TRUE)))
}

ring <- c(lapply(1:11, function(i) c(i %% 11 + 1, (i - 2) %% 11 + 1)), list(integer()))

# A model near the starting values, with the forms that suit it, and `new` points of which the first has new levels.
carried_problem <- function(formula, kernel = NULL, method = "vecchia", m = 0, n = 200) {
  data <- carried_rows(n)
  fit <- component_of(sgp_fit(formula, data, kernel = kernel, method = "exact", control = sgp_control(max_iter = 0)))
  table <- fit$parameters
  point <- to_link(model_values(fit$model), table)
  moved <- ifelse(table$fixed, model_values(fit$model), from_link(point + sin(seq_along(point)) / 3, table))
  x <- unname(design_rows(fit$design, data)$x)
  rows <- list(x = x, r = cbind(1, data$z, data$y), weights = data$w)
  model <- with_suited_forms(with_values(fit$model, moved), method, rows, 8L, one_thread, function(model) {
    if (m > 0) x[seq_len(m), ]
  })
  new <- carried_rows(9, 2)
  new[c("a", "day")] <- list(1.2 * new$a - 0.3, new$day + new$z %/% 1 / 7)
  new <- unname(design_rows(fit$design, new)$x)
  for (form in model$forms) new[1:2, form$areas$by %||% form$factor] <- form$levels + 1
  list(model = model, rows = rows, parameters = table, new = new)
}

field <- kernel_matern(1.5, inputs = c("a", "b"))
carried_problems <- list(
  groups = carried_problem(y ~ (1 | many) + (a | site) + (0 + b | g) + (g | day)),
  curves = carried_problem(y ~ s(a) + s(b, by = g) + s(z, by = o) + (1 | many), n = 400),
  kernel = carried_problem(
    y ~ a + b + z + day,
    kernel_rq(inputs = "a", warp = TRUE) + kernel_linear(inputs = c("b", "z")) + kernel_matern(0.5, inputs = "day")
  ),
  areas = carried_problem(y ~ s(area, neighbors = ring) + s(a) + (1 | site)),
  maps = carried_problem(y ~ s(area, neighbors = ring, by = g) + s(area, neighbors = ring, by = z)),
  neighbors = carried_problem(y ~ a + b + s(z) + (z | site) + s(area, neighbors = ring), field),
  inducing = carried_problem(y ~ a + b + s(day) + (1 | many), field, m = 5),
  fic = carried_problem(y ~ a + b + s(z) + (z | site), field, "fic", 6),
  vfe = carried_problem(y ~ a + b + s(z) + (1 | many), field, "vfe", 6),
  sr = carried_problem(y ~ a + b + s(z) + (1 | many), field, "sr", 6)
)
# Any term may be factorised sparsely.
carried_problems$sparse <- carried_problems$curves
carried_problems$sparse$model$forms <- lapply(carried_problems$curves$model$forms, function(form) {
  replace(form, c("sparse", "jitter"), list(TRUE, if (form$type == "knots") 1e3 else form$jitter))
})

test_that("each term gets the form that suits it", {
  types <- function(problem) vapply(problem$model$forms, `[[`, "", "type")[order(carried_terms(problem$model))]
  expect_identical(lapply(carried_problems[c("curves", "kernel", "inducing")], types), list(
    curves = c("knots", "knots", "knots", "linear"), kernel = c("knots", "linear", "points"),
    inducing = c("points", "linear")
  ))
  methods <- vapply(carried_problems, function(problem) problem$model$method, "")
  expect_identical(names(which(methods == "additive")), c("groups", "curves", "kernel", "areas", "maps", "sparse"))
  # Inducing points keep the kernel's own terms.
  named <- carried_problem(y ~ a + b + (1 | site), kernel_se(inputs = "a") + kernel_se(inputs = "b"), "fic", 6)
  expect_identical(carried_terms(named$model), 3L)
})

for (name in names(carried_problems)) {
  problem <- carried_problems[[name]]
  test_that(paste("the likelihood and its gradients are right with carried terms:", name), {
    expect_engine_matches(problem, 8, name)
  })

  test_that(paste("carried terms predict as the oracle does, at new levels and term by term too:", name), {
    posterior <- posterior_of(problem, 8)
    request <- new_request(problem$new, cbind(1, seq_len(9) / 9), joint = TRUE)
    oracle <- oracle_at(problem$model, problem$rows, posterior$arrangement, 8)
    expected <- oracle_predict(oracle, request$x, request$h)
    expect_close(posterior$predict(request)$mean, expected$mean, 1e-7)
    expect_close(posterior$predict(request)$covariance, expected$covariance, 1e-6)
    by_term <- lapply(seq_along(problem$model$layout$terms), function(term) {
      posterior$predict(new_request(request$x, request$h * (term == 1L), terms = term))$mean
    })
    expect_close(Reduce(`+`, by_term), expected$mean, 1e-7)
    weights <- outer(rep(1:2, c(4, 5)), 1:2, "==") * cos(1:9)
    sums <- posterior$average(replace(request, "joint", FALSE), cos(1:9), rep(1:2, c(4, 5)))
    expect_close(sums$mean, crossprod(weights, expected$mean), 1e-7)
    expect_close(sums$variance, diag(crossprod(weights, expected$covariance %*% weights)), 1e-6)
  })
}

test_that("rows and groups are left out as the oracle leaves them", {
  for (problem in carried_problems[c("groups", "curves", "areas", "fic", "sparse")]) {
    oracle <- oracle_at(problem$model, problem$rows, NULL)
    expected <- oracle_left_out(oracle)
    posterior <- posterior_of(problem)
    expect_close(posterior$leave_one_out()$residual, expected$residual, 1e-7)
    expect_close(posterior$leave_one_out()$variance, expected$variance, 1e-7)
  }
  problem <- carried_problems$groups
  groups <- seq_len(200) %% 4
  precision <- oracle_left_out(oracle_at(problem$model, problem$rows, NULL))$precision
  own <- groups == 1
  expected <- solve(precision[own, own], (precision %*% response_of(problem$rows))[own])
  expect_close(posterior_of(problem)$leave_one_out(groups)$residual[own], expected, 1e-7)
})

test_that("beside neighbours, rows are left out much as the exact model leaves them", {
  problem <- carried_problems$neighbors
  exact <- posterior_of(replace(problem, "model", list(with_method(problem$model, "exact"))))$leave_one_out()
  left_out <- posterior_of(problem, 60)$leave_one_out()
  expect_lt(max(abs(left_out$residual - exact$residual) / sqrt(exact$variance)), 0.1)
  expect_close(left_out$variance, exact$variance, 0.02)
})

test_that("the slopes of carried terms are those of their predictions", {
  for (problem in carried_problems[c("groups", "curves", "areas")]) {
    posterior <- posterior_of(problem)
    direction <- outer(rep(1, 9), !problem$model$layout$categorical) + 0
    h <- matrix(0, 9, 2)
    slopes <- posterior$predict(new_request(problem$new, h, variance = TRUE, direction = direction))
    step <- 1e-3 * direction
    both <- posterior$predict(new_request(rbind(problem$new + step, problem$new - step), rbind(h, h), joint = TRUE))
    difference <- rbind(diag(9), -diag(9)) / 2e-3
    expect_close(slopes$mean, crossprod(difference, both$mean), 1e-4)
    expect_close(slopes$variance, diag(crossprod(difference, both$covariance %*% difference)), 1e-2)
    expect_close(posterior$predict(new_request(problem$new, h, direction = direction))$mean, slopes$mean, 1e-7)
  }
})

test_that("draws at many points have the joint covariance", {
  withr::local_seed(1)
  for (problem in carried_problems[c("groups", "curves", "maps", "neighbors")]) {
    arrangement <- arrange_rows(problem$model, problem$rows, 8, one_thread)
    state <- posterior_state(problem$model, problem$rows, arrangement, NULL, 8, one_thread)
    request <- new_request(problem$new, cbind(rep(1, 9), 0), variance = TRUE)
    expected <- posterior_moments(state, replace(request, "joint", TRUE))$covariance
    drawn <- stats::cov(t(sequential_draws(state, request, 8000)))
    expect_lt(max(abs(drawn - expected) / tcrossprod(sqrt(diag(expected)))), 0.07)
  }
})

test_that("sums with carried terms add over any split of the rows, on any number of threads", {
  problem <- carried_problems$curves
  sums_of <- function(which, control = one_thread) {
    rows_sums(problem$model, subset_of(problem$rows, which), NULL, control)
  }
  value <- function(sums) evaluate_sums(sums, problem$model, TRUE, one_thread)$value
  expect_close(value(add_shares(sums_of(1:20), sums_of(21:400))), value(sums_of(1:400)), 1e-10)
  expect_identical(sums_of(1:400, sgp_control(threads = 2)), sums_of(1:400))
})

test_that("a sparse factor with leading lists and a dense rest is right, and one too large is refused", {
  data <- withr::with_seed(1, {
    data.frame(g = sample(300, 700, TRUE), h = sample(120, 700, TRUE), z = rnorm(700), y = rnorm(700))
  })
  formula <- y ~ (z | g) + (1 | h)
  fit <- component_of(sgp_fit(formula, data, control = sgp_control(max_iter = 0)))
  problem <- list(model = fit$model, rows = likelihood_rows(fit), parameters = fit$parameters)
  expect_engine_matches(problem, NULL, "crossed")
  expected <- oracle_left_out(oracle_at(problem$model, problem$rows, NULL))
  expect_close(posterior_of(problem)$leave_one_out()$variance, expected$variance)
  wide <- withr::with_seed(1, data.frame(g = sample(2000, 2e4, TRUE), h = sample(2000, 2e4, TRUE), y = rnorm(2e4)))
  expect_error(
    sgp_fit(y ~ (1 | g) + (1 | h), wide, control = sgp_control(max_memory = 1e7)), "cross so widely",
    class = "sgp_memory_error"
  )
})
