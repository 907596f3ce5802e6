test_that("maps hold predict()'s mean and standard error", {
  fit <- unit_fit(y ~ a + b + g, mixed_rows(30))
  panels <- panels_of(fit, inputs = c("b", "a"), at = list(g = "r"), resolution = 4, ylim = c(0, 8))
  grid <- panels$mean$surface
  expected <- predict(fit, data.frame(b = grid$x, a = grid$y, g = "r"), se.fit = TRUE)
  expect_equal(unique(grid$y), c(1, 3, 5, 7))
  expect_close(grid$z, expected$fit)
  expect_close(panels$se$surface$z, expected$se.fit)
})

test_that("a flat surface is drawn", {
  expect_silent(panels_of(unit_fit(y ~ a + b, transform(mixed_rows(10), y = 3)), resolution = 4))
})
