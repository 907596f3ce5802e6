expect_properties_hold <- function(case) {
  expect_identical(property_faults(case), character(), info = describe_case(case))
}

test_that("small fits of features drawn together have every property", {
  skip_if_not_installed("survival")
  for (seed in 1:12) expect_properties_hold(property_case(seed, c(80L, 450L)))
})

test_that("so do fits too large for the exact method", {
  skip_on_cran()
  skip_if_not_installed("survival")
  for (seed in 101:102) expect_properties_hold(property_case(seed, 2300L))
})

test_that("a default fit whose search takes a second sample covers its left-out rows", {
  skip_on_cran()
  rows <- uniform_rows(80000, 3, 1, function(x) sin(25 * x$V1) * cos(20 * x$V2 + 15 * x$V3), 0.1)
  sizes <- integer()
  package <- asNamespace("sparsegp")
  note <- function(stage) sizes <<- union(sizes, stage$n)
  suppressMessages(trace("evaluate_candidate", bquote(.(note)(stage)), where = package, print = FALSE))
  withr::defer(suppressMessages(untrace("evaluate_candidate", where = package)))
  fit <- expect_no_warning(sgp_fit(y ~ V1 + V2 + V3, rows))
  expect_true(any(sizes > 15000 & sizes < 80000))
  expect_equal(sigma(fit), 0.1, tolerance = 0.03)
  expect_equal(sgp_score(fit)$coverage, 0.95, tolerance = 0.01)
})
