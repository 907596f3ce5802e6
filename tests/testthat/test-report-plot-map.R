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

test_that("a grid gives the map its cells and their covariates", {
  fit <- unit_fit(y ~ a + b, mixed_rows(30), basis = ~z)
  grid <- subset(expand.grid(a = seq(0, 4, 0.4), b = seq(-2, 2, 0.25)), a + b < 3)
  grid$z <- sin(5 * grid$a)
  panels <- panels_of(fit, data = grid)
  expect_equal(panels$mean$surface, data.frame(x = grid$a, y = grid$b, z = unname(predict(fit, grid))))
  expect_equal(panels$mean$cell, c(0.4, 0.25))
  expect_lte(nrow(panels$se$points), 30)
  expect_close(panels_of(fit, data = grid, at = list(z = 0))$mean$surface$z, predict(fit, transform(grid, z = 0)))

  scattered <- mixed_rows(20, seed = 2)[c("a", "b", "z")]
  dots <- panels_of(fit, data = scattered)$mean
  expect_null(dots$cell)
  expect_close(dots$surface$z, predict(fit, scattered))
})

test_that("the palettes change evenly in lightness", {
  for (name in c("mean", "se")) {
    lightness <- convertColor(t(col2rgb(map_palette(name)[seq(1, 256, 15)])) / 255, "sRGB", "Lab")[, "L"]
    expect_lt(max(abs(diff(lightness) / mean(diff(lightness)) - 1)), 0.5)
  }
})

test_that("inputs that are named as coordinates give a map, east against north", {
  expect_identical(coordinate_names(c("depth", "utm_Y", "x2", "utm_X"))$names, c("utm_X", "utm_Y"))
  expect_null(coordinate_names(c("max", "may", "latency", "x")))
  fit <- unit_fit(mag ~ lat + depth + long, quakes[1:40, ])
  map <- panels_of(fit, resolution = 4)$mean
  expect_identical(c(map$x$label, map$y$label), c("long", "lat"))
  expect_equal(map$asp, 1 / cospi(mean(map$ylim) / 180))
})
