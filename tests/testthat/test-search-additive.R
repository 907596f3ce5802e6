additive_data <- function(n, curve) {
  withr::with_seed(1, {
    data <- data.frame(a = runif(n), b = runif(n), g = sample(200, n, TRUE))
    data$truth <- curve(data$a) + data$b^2 + rnorm(200)[data$g]
    transform(data, y = data$truth + rnorm(n, sd = 0.3))
  })
}

test_that("an additive model passes over its rows once for each set of knots, and reaches the optimum", {
  passes <- 0
  count <- function() passes <<- passes + 1
  suppressMessages(trace("core_sums", as.call(list(count)), where = asNamespace("sparsegp"), print = FALSE))
  withr::defer(suppressMessages(untrace("core_sums", where = asNamespace("sparsegp"))))
  fit <- sgp_fit(y ~ s(a) + s(b) + (1 | g), additive_data(5000, function(a) sin(6 * a)), prior = "none")
  expect_identical(fit$method, "additive")
  expect_lte(passes, 2)
  objective <- sgp_objective(fit)
  start <- log(sgp_parameters(fit)$estimate)
  further <- nlminb(start, objective, function(point) attr(objective(point), "gradient"))
  expect_lt(objective(start) - further$objective, 0.1)
})

test_that("a variance that few levels tell is searched as far as the others", {
  data <- withr::with_seed(1, transform(data.frame(g = sample(8, 2e4, TRUE)), y = rnorm(8, sd = 0.05)[g] + rnorm(2e4)))
  expect_lt(max(abs(attr(sgp_objective(sgp_fit(y ~ (1 | g), data, prior = "none"))(), "gradient")[1L])), 0.2)
})

test_that("rows can be added to an additive fit, with new levels and beyond its knots", {
  data <- additive_data(2600, function(a) sin(6 * a))
  old <- data$a < 0.9 & data$g <= 190
  fit <- function(rows) {
    formula <- y ~ s(a, kernel = kernel_se(0.3, 1)) + (1 | g)
    sgp_fit(formula, rows, method = "vecchia", control = sgp_control(max_iter = 0))
  }
  first <- fit(data[old, ])
  grown <- sgp_update(first, data[!old, ])
  expect_identical(grown$method, "additive")
  expect_close(predict(grown, data[1:50, ]), predict(grown, data[1:50, ], method = "exact"), 1e-4)

  inside <- data[!old & data$a > 0.1 & data$a < 0.8, ]
  from_sums <- sgp_update(without_rows(first), inside)
  expect_close(predict(from_sums, inside), predict(sgp_update(first, inside), inside), 1e-4)
  expect_error(sgp_update(without_rows(first), data[!old, ]), "`a` beyond those of the fit", class = "sgp_error")
})

test_that("shards too large to hold give the additive fit that memory gives, under a family too", {
  data <- additive_data(6000, function(a) sin(6 * a))
  data$count <- withr::with_seed(1, rpois(6000, exp(data$truth / 2)))
  shards <- sgp_shards(split(data, data$a > 0.4), identity)
  for (family in list(gaussian(), poisson())) {
    formula <- stats::reformulate(c("s(a)", "s(b)", "(1 | g)"), if (family$family == "poisson") "count" else "y")
    fit <- sgp_fit(formula, shards, family = family, control = sgp_control(max_memory = 2e6))
    expect_identical(fit$method, "additive")
    expect_null(component_of(fit)$cells)
    in_memory <- predict(sgp_fit(formula, data, family = family), data[1:99, ], se.fit = TRUE)
    expect_lt(max(abs(predict(fit, data[1:99, ]) - in_memory$fit) / in_memory$se.fit), 0.05)
  }
  points <- sgp_inducing(at = data.frame(a = 0:9 / 9, b = 0, g = 1))
  named <- function(rows) sgp_fit(y ~ a + s(b) + (1 | g), rows, method = "fic", inducing = points)
  expect_close(logLik(named(shards)), logLik(named(data)), 1e-3)
})

test_that("levels too many to carry beside neighbours bring a warning, unless each is at one place", {
  data <- withr::with_seed(1, data.frame(a = runif(9000), b = runif(9000), g = 1:4500, y = rnorm(9000)))
  fit <- function(rows) {
    sgp_fit(y ~ a + b + (1 | g), rows, kernel = kernel_se(), inducing = 0, control = sgp_control(max_iter = 0))
  }
  expect_warning(fit(data), "too many levels", class = "sgp_group_warning")
  expect_warning(fit(transform(data, a = a[g], b = b[g])), NA)
})
