shares_of <- function(...) with(sgp_importance(...), setNames(importance, input))

test_that("importance is the total Sobol index, whatever the length scales say", {
  rows <- withr::with_seed(1, as.data.frame(replicate(4, runif(300, -1, 1))))
  names(rows) <- c("a", "b", "c", "idle")
  rows$y <- with(rows, a + 2 * a * b + 0.1 * sin(6 * c))
  fit <- sgp_fit(y ~ ., rows, kernel = kernel_se(c(3, 3, 0.5, 50), 2), sigma = 0.01)
  parts <- c(a = 1 / 3 + 4 / 9, b = 4 / 9, c = 0.005, idle = 0)
  expect_named(shares_of(fit), names(parts))
  expect_lt(max(abs(shares_of(fit) - parts / (1 / 3 + 4 / 9 + 0.005))), 0.08)
})

test_that("over all pairs of rows it is the definition, for the basis too and without the offset", {
  rows <- mixed_rows(20)
  fit <- unit_fit(y ~ a + g + offset(o), rows, basis = ~ log(w))
  rows$o <- 0
  pairs <- subset(expand.grid(i = 1:20, j = 1:20), i != j)
  expected <- vapply(c(a = "a", g = "g", w = "w"), function(name) {
    mixed <- replace(rows[pairs$i, ], name, rows[pairs$j, name, drop = FALSE])
    mean((predict(fit, mixed) - predict(fit, rows)[pairs$i])^2) / (2 * var(predict(fit, rows)))
  }, 0)
  expect_equal(shares_of(fit)[names(expected)], expected)
  expect_equal(shares_of(fit, rows)[names(expected)], expected)
})

test_that("neither the order of the rows nor R's generator matters", {
  withr::local_seed(1)
  before <- .Random.seed
  rows <- mixed_rows(100)
  expect_equal(shares_of(unit_fit(y ~ a + b, rows)), shares_of(unit_fit(y ~ b + a, rows[100:1, ])))
  expect_identical(.Random.seed, before)
})

test_that("a place is one input, and a matrix one for each column", {
  rows <- mixed_rows(30)
  rows$m <- cbind(u = rows$z, v = rows$w)
  expect_setequal(sgp_importance(unit_fit(y ~ sgp_sphere(a, b) + m, rows))$input, c("a, b", "mu", "mv"))
})

test_that("a flat fit has no important input, and a fit without rows needs some", {
  rows <- mixed_rows(30)
  expect_equal(sgp_importance(unit_fit(y ~ a + b, transform(rows, y = 3)))$importance, c(0, 0))
  fit <- unit_fit(y ~ a + b, rows, method = "fic", inducing = 8)
  expect_error(sgp_importance(without_rows(fit)), class = "sgp_no_rows_error")
  expect_equal(sgp_importance(without_rows(fit), rows), sgp_importance(fit))
})

test_that("a correlated input has the share that the others cannot supply", {
  rows <- withr::with_seed(1, data.frame(a = rnorm(2000), e = rnorm(2000), c = rnorm(2000), x = runif(2000)))
  rows <- transform(rows, b = 0.8 * a + 0.6 * e)
  rows$y <- with(rows, a - b + c / 2)
  fit <- unit_fit(y ~ x, rows, basis = ~ a + b + c, method = "fic", inducing = 3)
  expect_lt(max(abs(shares_of(fit, size = 8000)[c("a", "b", "c")] - c(0.36, 0.36, 0.25) / 0.65)), 0.05)
})

test_that("collinear inputs change together, though the fit is steep between them", {
  rows <- transform(mixed_rows(200), near = a + b / 100, total = z + 3 * o + 2 * w)
  rows$y <- with(rows, 100 * (near - a) + z / 2)
  table <- sgp_importance(unit_fit(y ~ g, rows, basis = ~ a + near + z, sigma = 0.01))
  expect_identical(table$set, c(1L, 1L, NA, NA))
  expect_close(table$importance[1:3], with(rows, c(var(b), var(b), var(z / 2)) / var(y)), 0.1)
  inputs <- lapply(c("z", "o", "w", "total", "b"), function(name) list(variables = name))
  expect_identical(input_dependence(inputs, rows)$set, c(1L, 1L, 1L, 1L, 2L))
})

test_that("among many inputs the few that matter are found in few measurements", {
  truth <- replace(numeric(1000), c(3, 700, 950), c(0.5, 0.3, 0.2))
  count <- 0
  shares <- screened_shares(1000:1, function(sets) sum(truth[sets]) + 0 * (count <<- count + 1), Inf)
  expect_equal(shares, truth)
  expect_lt(count, 80)
})

test_that("groups can be left out", {
  fit <- sgp_fit(y ~ (1 | id), trial_rows(), basis = ~ x + arm, prior = "none")
  expect_identical(sgp_importance(fit)$input[1], "id")
  expect_setequal(sgp_importance(fit, re.form = NA)$input, c("x", "arm"))
})
