measured_rows <- function(n, seed = 1) {
  withr::with_seed(seed, {
    rows <- data.frame(a = runif(n), b = runif(n))
    link <- 3 * rows$a - 2 * rows$b - 0.5
    transform(rows,
      p = plogis(link), class = rbinom(n, 1, plogis(link)), count = rpois(n, exp(link)), y = link + rnorm(n),
      amount = rgamma(n, 2, 2 / exp(link)), grade = ordered(findInterval(link + rlogis(n), c(-1, 1))), w = rexp(n)^2
    )
  })
}

repeats_in <- function(formula, data, family = gaussian(), weights = NULL, ...) {
  spec <- list(family = check_family(family), prior = "weak", control = sgp_control(), ...)
  recipe <- list(formula = formula, basis = ~1, weights = substitute(weights), env = parent.frame())
  train <- training_rows(recipe, data, spec)
  list(rows = length(counted_rows(train, spec)), unit = train$observation$weight_unit, sigma = train$observation$sigma)
}

test_that("the copies in a bootstrap count once under every family, and real replicates all count", {
  rows <- measured_rows(100)
  drawn <- withr::with_seed(2, sample(100, replace = TRUE))
  again <- withr::with_seed(3, transform(rows[drawn, ],
    class = rbinom(100, 1, p), count = rpois(100, p / (1 - p)), y = y + rnorm(100), amount = amount * rexp(100),
    grade = sample(grade)
  ))
  families <- list(
    y = gaussian(), `round(y)` = gaussian(), class = binomial(), count = poisson(), amount = Gamma("log"),
    `amount * class` = family_tweedie(), grade = family_ordinal(), y = family_student()
  )
  for (i in seq_along(families)) {
    formula <- reformulate(c("a", "b"), str2lang(names(families)[i]))
    expect_equal(repeats_in(formula, rows[drawn, ], families[[i]])$rows, length(unique(drawn)), info = i)
    expect_equal(repeats_in(formula, again, families[[i]])$rows, 100, info = i)
  }
  fit <- sgp_fit(class ~ a + b, rows[drawn, ], family = binomial())
  once <- sgp_fit(class ~ a + b, rows[unique(drawn), ], family = binomial())
  expect_equal(predict(fit, rows), predict(once, rows), tolerance = 0.02)
})

test_that("repeated visits with a rare outcome agree no more often than their neighbours, and all count", {
  rows <- withr::with_seed(1, transform(measured_rows(500)[rep(1:500, 2), ], event = rbinom(1000, 1, 0.02)))
  expect_equal(repeats_in(event ~ a + b, rows, binomial())$rows, 1000)
})

test_that("rounded replicates all count, and have at least the noise of their rounding", {
  parts <- withr::with_seed(2, data.frame(part = gl(10, 3), size = rnorm(10, 50, 5)[gl(10, 3)] + rnorm(30, sd = 0.02)))
  for (step in c(1, 0.5, 2.54)) {
    fit <- sgp_fit(I(step * round(size / step)) ~ (1 | part), parts)
    expect_equal(nobs(fit), 30)
    expect_equal(sgp_parameters(fit)$estimate[2L], step / sqrt(12), tolerance = 1e-3)
  }
  expect_equal(repeats_in(log(round(size)) ~ (1 | part), parts)$rows, 30)
  design <- expand.grid(dose = c(1, 2, 5, 10), g = c("a", "b"), replicate = 1:3)
  expect_equal(repeats_in(round(30 * log(dose) + 7 * (g == "a")) ~ dose + g, design)$rows, 24)
  expect_equal(repeats_in(round(7.3 * mass) ~ mass, data.frame(mass = rep(1:40, 3)))$rows, 120)
  # The same agreement, where the noise is far above the rounding or the response has many digits.
  expect_equal(repeats_in(flow ~ year, data.frame(year = rep(1:100, 2), flow = c(Nile)))$rows, 100)
  expect_equal(repeats_in(I(sin(dose * (1 + (g == "a")))) ~ dose + g, design)$rows, 8)
})

test_that("the step of a rounding is found in any units", {
  values <- c(3, 17, 118, 290, 291 + 40, 1000)
  for (step in c(1, 0.1, 0.25, 2.54e-8)) expect_equal(rounding_step(step * (values + 1e4)), step, tolerance = 1e-6)
  expect_identical(rounding_step(withr::with_seed(1, rnorm(8))), 0)
})

test_that("a copy counts at its greatest weight, whatever the order of the rows", {
  rows <- measured_rows(30)
  joined <- rbind(rows, transform(rows, w = rev(w)))
  expected <- predict(sgp_fit(y ~ a, rows, weights = pmax(w, rev(w))), rows)
  for (order in list(1:60, 60:1)) expect_equal(predict(sgp_fit(y ~ a, joined[order, ], weights = w), rows), expected)
})

test_that("weights on rows that the inputs tell apart are relative, and those of a table are counts", {
  rows <- measured_rows(200)
  expect_equal(repeats_in(class ~ a, rows, binomial(), 1 + 6 * class)$unit, 7)
  expect_equal(repeats_in(class ~ a, rows, binomial(), round(1000 * w) + 1)$unit, round(1000 * max(rows$w)) + 1)
  expect_equal(repeats_in(count ~ a, rows, poisson(), w)$unit, max(rows$w))
  expect_null(repeats_in(y ~ a, rows, gaussian(), w)$unit)
  expect_null(repeats_in(class ~ a, rows, binomial(), w, kernel = kernel_se(1, 1))$unit)
  for (levels in c(5, 30)) {
    table <- aggregate(list(n = rep(1, 200)), list(x = round(levels * rows$a), class = rows$class), sum)
    expect_null(repeats_in(class ~ x, table, binomial(), n)$unit)
  }
  fits <- lapply(c(1, 5000), function(size) sgp_fit(class ~ a, rows, weights = size * w, family = binomial()))
  expect_equal(fitted(fits[[1L]]), fitted(fits[[2L]]), tolerance = 1e-5)
  expect_equal(sgp_score(fits[[1L]]), sgp_score(fits[[2L]]), tolerance = 1e-5)
  expect_output(print(fits[[1L]]), "with relative weights")
})

test_that("a frequency table is fitted, left out and scored as its rows are", {
  rows <- transform(measured_rows(300), x = round(5 * a), count = pmin(count, 3))
  for (case in list(list("class", binomial()), list("count", poisson()), list("grade", family_ordinal()))) {
    table <- aggregate(list(n = rep(1, 300)), rows[c("x", case[[1L]])], sum)
    formula <- reformulate("x", case[[1L]])
    by_row <- sgp_fit(formula, rows, kernel = kernel_se(2, 1), family = case[[2L]])
    by_table <- sgp_fit(formula, table, weights = n, kernel = kernel_se(2, 1), family = case[[2L]])
    expect_equal(sgp_score(by_table), sgp_score(by_row), tolerance = 0.01, info = case[[1L]])
    expect_equal(sgp_score(by_row, table, weights = n), sgp_score(by_row, rows), info = case[[1L]])
  }
})

test_that("weights on successes and failures count copies of the row, as in glm()", {
  rows <- transform(measured_rows(30), k = pmin(count, 5), w = rep(c(1, 4, 10), 10))
  fit_to <- function(data, ...) sgp_fit(cbind(k, 5 - k) ~ a, data, ~1, kernel_se(1, 1e-4), family = binomial(), ...)
  fit <- fit_to(rows, weights = w)
  copied <- rows[rep(1:30, rows$w), ]
  expect_equal(c(logLik(fit)), c(logLik(glm(cbind(k, 5 - k) ~ 1, binomial(), rows, weights = w))), tolerance = 1e-4)
  expect_equal(sgp_score(fit)$log_score, sgp_score(fit_to(copied))$log_score, tolerance = 0.01)
  expect_equal(sgp_score(fit, rows, weights = w), sgp_score(fit, copied))
  expect_equal(unname(rowSums(simulate(fit, 1, 1)$sim_1)), rep(5, 30))
  updated <- sgp_update(fit_to(rows[1:20, ], weights = w), rows[21:30, ], w)
  expect_equal(c(logLik(updated)), c(logLik(fit)), tolerance = 1e-4)
})

test_that("copies count once from shards too, in whichever parts they lie", {
  rows <- measured_rows(150)
  drawn <- c(1:150, withr::with_seed(2, sample(150, 150, TRUE)))
  for (case in list(list(y ~ a + b, gaussian()), list(class ~ a + b, binomial()))) {
    fit_to <- function(data) {
      fit_by("fic", case[[1L]], data, kernel = kernel_se(1), family = case[[2L]], m = sgp_inducing(rows = 1:15))
    }
    fit <- fit_to(shards_of(rows[drawn, ]))
    expect_equal(nobs(fit), 150)
    expect_equal(predict(fit, rows), predict(fit_to(rows[drawn, ]), rows), tolerance = 0.02)
    expect_output(print(fit), "150 of 300, as copies")
    expect_equal(nobs(sgp_fit(case[[1L]], shards_of(rows[drawn, ]), kernel = kernel_se(1), family = case[[2L]])), 150)
  }
})

test_that("hashes tell rows apart by their last bit", {
  values <- cbind(c(1, 1, 1 + 2e-16, 0, -0, 2, 1.7e9), c(2, 2, 2, 5, 5, 1, 2))
  expect_identical(row_groups(row_hashes(values)), row_groups(values))
})
