test_that("inducing points are drawn in the units of the variable", {
  at <- sgp_inducing(at = data.frame(x = c(2, 5, 8)))
  ticks <- function(formula) panels_of(unit_fit(formula, sine_rows(200), method = "pp", inducing = at))$x$inducing$x
  expect_equal(ticks(y ~ x), c(2, 5, 8))
  expect_equal(ticks(y ~ log(x)), c(2, 5, 8), tolerance = 1e-3)
  expect_null(ticks(y ~ sin(x)))
})

test_that("a place is mapped in one piece across the date line, however it is given", {
  rows <- quakes[1:40, ]
  signed <- transform(rows, long = (long + 180) %% 360 - 180)
  map <- function(formula, data) {
    fit <- unit_fit(formula, data, kernel = kernel_se(500, 1), method = "fic", inducing = sgp_inducing(rows = 1:9))
    panels_of(fit, resolution = 4)$se[c("surface", "points", "inducing", "asp")]
  }
  expected <- map(mag ~ sgp_sphere(long, lat), rows)
  expect_equal(expected$inducing$x, rows$long[1:9])
  expect_equal(expected$asp, 1 / cospi(mean(range(rows$lat)) / 180))
  expect_equal(map(mag ~ sgp_sphere(lat = lat, lon = long), signed), expected)
  skip_if_not_installed("sf")
  expect_equal(map(mag ~ geometry, sf::st_as_sf(signed, coords = c("long", "lat"), crs = 4326)), expected)
})

test_that("longitudes past 360 are mapped as they are given", {
  rows <- transform(quakes[1:40, ], long = long + 185)
  fit <- unit_fit(mag ~ sgp_sphere(long, lat), rows, kernel = kernel_se(500, 1))
  expect_equal(panels_of(fit, resolution = 4)$mean$xlim, range(rows$long))
})

test_that("a mark of missing values does not stop the inducing points from being placed", {
  withr::local_pdf(NULL)
  fit <- sgp_fit(Temp ~ sqrt(Ozone) + Solar.R, airquality,
    method = "fic", inducing = 8, na.action = na.pass, control = sgp_control(max_iter = 0)
  )
  expect_named(inducing_variables(component_of(fit), airquality), c("Ozone", "Solar.R"))
  expect_no_error(plot(fit))
})
