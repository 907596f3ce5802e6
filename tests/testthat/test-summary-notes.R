test_that("the prior variance is the mean of the kernel's diagonal", {
  rows <- sine_rows(30)
  kernel <- kernel_se(1, 2) + kernel_se(1, 3) * kernel_linear(4)
  expect_equal(prior_variance(unit_fit(y ~ x, rows, kernel = kernel)), 4 + 9 * mean((rows$x - mean(rows$x))^2) / 16)
})

test_that("too few inducing points get a note, unless neighbours make up for them", {
  notes <- function(...) summary(unit_fit(y ~ x, sine_rows(60), ...))$notes
  expect_match(notes(method = "vfe", inducing = 3), "Raise `inducing`")
  expect_length(notes(method = "vfe", inducing = 20), 0)
  expect_length(notes(method = "vecchia", inducing = 3), 0)
  expect_length(notes(method = "vfe", inducing = 3, weights = rep(1e-4, 60)), 0)
})

test_that("a sigma that FIC has pushed down is explained", {
  rows <- sine_rows(60, noise = 0.01)
  fit <- unit_fit(y ~ x, rows, sigma = NULL, method = "fic", inducing = 4)
  expect_match(summary(fit)$notes[1], "no estimate of the noise")
  fit$convergence$sigma_at_floor <- FALSE
  expect_match(summary(fit)$notes[1], "small beside the unexplained variance")
  expect_false(any(grepl("sigma", summary(unit_fit(y ~ x, rows, method = "fic", inducing = 4))$notes)))
})

test_that("noise-free data is said to be so", {
  expect_match(summary(sgp_fit(y ~ x, sine_rows(20, noise = 0), kernel = kernel_se()))$notes, "free of noise")
})

test_that("a fit from shards is not sent to a method that shards refuse", {
  shards <- sgp_shards(1:2, function(part) sine_rows(30, seed = part, noise = 0.01))
  about <- summary(sgp_fit(y ~ x, shards, kernel = kernel_se(1, 1), method = "fic", inducing = 4))
  expect_length(about$notes, 2)
  expect_false(any(grepl("vecchia", about$notes)))
  expect_output(print(about), "Rows: 60, from 2 shard")
})
