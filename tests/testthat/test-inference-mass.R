test_that("between sweeps a sample gives the rows' log mass and its gradient, a rare class included", {
  n <- 20000
  link <- withr::with_seed(1, rnorm(n))
  y <- 1 + findInterval(link + withr::with_seed(2, rlogis(n)), c(0, 2, 2.004))
  expect_lt(sum(y == 3), 20)
  family <- c(check_family(family_ordinal()), list(classes = letters[1:4], anchor = 1L))
  rows <- list(y = y, given_weights = rep(1, n), cavity_mean = link, cavity_variance = rep(0.03, n))
  open <- function() new_chunk(hold_rows(rows), list(family = family), NULL, sgp_control(threads = 1))
  start <- c(width.b = 2, width.c = 0.004)
  chunk <- open()
  anchored <- total_log_mass(chunk, start)
  for (step in list(c(0.05, 0), c(0, 1), c(-0.5, -2))) {
    values <- start * exp(step)
    sampled <- total_log_mass(chunk, values)
    exact <- total_log_mass(open(), values)
    beyond_linear <- exact$value - anchored$value - sum(anchored$gradient * step)
    expect_lt(abs(sampled$value - exact$value), 0.1 * abs(beyond_linear))
    moved <- function(by) total_log_mass(chunk, values * exp(by))$value
    expect_close(sampled$gradient, apply(diag(1e-5, 2), 1, function(by) (moved(by) - moved(-by)) / 2e-5), 1e-5)
  }
  expect_lt(length(chunk$anchor$sample$weights), n / 4)
  expect_identical(total_log_mass(chunk, start), anchored)
})
