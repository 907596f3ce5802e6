rows <- transform(trial_rows(), z = cos(1:72))

test_that("a grouped fit shows the population's curve and each subject's", {
  fit <- sgp_fit(y ~ s(x) + (1 | site / id), rows, prior = "none")
  panel <- panels_of(fit)$x
  expect_close(panel$curve$y, predict(fit, data.frame(x = panel$curve$x), re.form = NA))
  lines <- panel$subjects
  expect_length(unique(lines$group), 12)
  expect_close(lines$y, predict(fit, transform(rows[lines$group, ], x = lines$x)), 1e-3)
  expect_equal(panel$points$y, rows$y)

  one <- panels_of(fit, inputs = "x", at = list(id = "4", site = "1"))$x
  expect_close(one$curve$y, predict(fit, data.frame(x = one$curve$x, id = "4", site = "1")))
  expect_null(one$subjects)
})

test_that("two inputs with groups are a map of the population, and groups alone are drawn themselves", {
  fit <- sgp_fit(y ~ x + z + (1 | id), rows, kernel = kernel_se(1, 1), prior = "none")
  map <- panels_of(fit, resolution = 4)$mean$surface
  expect_close(map$z, predict(fit, data.frame(x = map$x, z = map$y), re.form = NA))
  expect_named(panels_of(fit, re.form = NULL, resolution = 4), c("x", "z", "id"))
  expect_named(panels_of(sgp_fit(y ~ (1 | id), rows, prior = "none")), "id")
})
