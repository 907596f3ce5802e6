skip_if_not_installed("sf")

box <- function(x, y) sf::st_polygon(list(cbind(x[c(1, 2, 2, 1, 1)], y[c(1, 1, 2, 2, 1)])))

test_that("a polygon's mean and total are those of a fine grid within it", {
  rows <- mixed_rows(40)
  triangle <- sf::st_polygon(list(cbind(c(0, 2, 0, 0), c(0, 0, 2, 0))))
  islands <- sf::st_multipolygon(list(box(0:1, 0:1), box(c(90, 93), 0:1)))
  areas <- sf::st_sf(z = c(1, -1), zone = "all", geometry = sf::st_sfc(triangle, islands, crs = 32631))
  fit <- unit_fit(y ~ a + b, rows, basis = ~z, kernel = kernel_se(1, 1, ard = FALSE))
  centres <- function(from, to) seq(from + 0.025, to, by = 0.05)
  cells <- rbind(
    subset(expand.grid(a = centres(0, 2), b = centres(0, 2) - 0.0125, z = 1), a + b < 2),
    expand.grid(a = c(centres(0, 1), centres(90, 93)), b = centres(0, 1), z = -1)
  )
  found <- sgp_average(fit, areas, coords = c("a", "b"))
  expect_close(as.matrix(found[1:2]), as.matrix(sgp_average(fit, cells, "z")[2:1, 2:3]), 0.02)
  expect_close(sgp_average(fit, areas, total = TRUE, coords = c("a", "b"))$estimate, found$estimate * c(2, 4))
  expect_close(sgp_average(fit, areas, "zone", coords = c("a", "b"))$estimate, weighted.mean(found$estimate, c(2, 4)))
  expect_error(sgp_average(fit, areas), "coords", class = "sgp_error")

  points <- sf::st_as_sf(rows, coords = c("a", "b"), crs = 32631)
  expect_equal(sgp_average(unit_fit(y ~ geometry, points, basis = ~z), areas), found)
})

test_that("degrees are weighted by area, across the date line too", {
  rows <- quakes[1:60, ]
  fit <- unit_fit(depth ~ sgp_sphere(long, lat), rows, kernel = kernel_se(500, 200), sigma = 50)
  area <- sf::st_sfc(box(c(178, -177), c(-30, -15)), crs = 4326)
  cells <- expand.grid(long = seq(178.05, 183, 0.1), lat = seq(-29.9, -15, 0.2))
  expected <- sgp_average(fit, cells, weights = cospi(lat / 180))
  expect_close(unlist(sgp_average(fit, area)[1:2]), unlist(expected[1:2]), 0.005)
})

test_that("a polygon on the sphere is filled beyond its vertices", {
  height <- function(shape) {
    filled <- fill_polygon(sf::st_sfc(shape, crs = 4326), 4000)
    sum(filled[, 3] * sinpi(filled[, 2] / 180))
  }
  cap <- sf::st_polygon(list(cbind(c(seq(-180, 178, 2), -180), -60)))
  expect_close(height(cap), -(1 + sinpi(1 / 3)) / 2, 1e-3)
  # The edge from (0, 45) to (120, 45) is the great circle tan(lat) = 2 cos(lon - 60).
  top <- sin(atan(2 * cospi(seq(-59.95, 60, 0.1) / 180)))
  expect_close(height(box(c(0, 120), c(0, 45))), sum(top^2 / 2) / sum(top), 5e-3)
})

test_that("a sliver is averaged along its length", {
  sliver <- sf::st_sfc(sf::st_polygon(list(cbind(c(0, 3, 3, 0, 0), c(0, 1, 1 + 1e-9, 1e-9, 0)))))
  filled <- fill_polygon(sliver, 200)
  expect_close(sum(filled[, 3] * filled[, 1]^2), 3, 0.01)
})

test_that("sf's axis order does not move a polygon", {
  fit <- unit_fit(depth ~ sgp_sphere(long, lat), quakes[1:60, ], kernel = kernel_se(500, 200), sigma = 50)
  area <- sf::st_sfc(box(c(170, 175), c(-30, -15)), crs = 4326)
  expected <- sgp_average(fit, area, total = TRUE)
  projected <- sf::st_transform(area, 3857)
  before <- sf::st_axis_order(TRUE)
  withr::defer(sf::st_axis_order(before))
  expect_equal(sgp_average(fit, sf::st_transform(projected, 4326), total = TRUE), expected, tolerance = 1e-4)
})
