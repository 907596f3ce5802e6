test_that("terra predicts onto layers, with factors by label and NA cells", {
  skip_if_not_installed("terra")
  fit <- sgp_fit(y ~ a + g, mixed_rows(40), kernel = kernel_se(c(1, 2), 1), sigma = 0.3)
  cells <- data.frame(a = replace(seq(0, 4, length.out = 30), 3, NA), g = rep(c("r", "p", "q"), 10))
  grid <- terra::rast(nrows = 5, ncols = 6, xmin = 0, xmax = 6, ymin = 0, ymax = 5, crs = "")
  classes <- terra::setValues(grid, rep(1:3, 10))
  levels(classes) <- data.frame(id = 1:3, g = c("r", "p", "q"))
  layers <- stats::setNames(c(classes, terra::setValues(grid, cells$a)), c("g", "a"))
  onto <- function(...) terra::values(terra::predict(layers, fit, ...))

  for (drop in c(FALSE, TRUE)) {
    expect_close(onto(na.rm = drop), predict(fit, cells))
    expect_close(onto(se.fit = TRUE, na.rm = drop)[, "se.fit"], predict(fit, cells, se.fit = TRUE)$se.fit)
    bounds <- onto(interval = "prediction", na.rm = drop)
    expect_identical(colnames(bounds), c("fit", "lwr", "upr"))
    expect_close(bounds, predict(fit, cells, interval = "prediction"))
  }
})

test_that("terra interpolates over the coordinates of the cells", {
  skip_if_not_installed("terra")
  fit <- sgp_fit(depth ~ sgp_sphere(long, lat), quakes[1:60, ], kernel = kernel_se(300, 200), sigma = 50)
  grid <- terra::rast(nrows = 4, ncols = 5, xmin = 165, xmax = 190, ymin = -40, ymax = -10, crs = "")
  cells <- stats::setNames(as.data.frame(terra::xyFromCell(grid, 1:20)), c("long", "lat"))
  map <- terra::interpolate(grid, fit, xyNames = c("long", "lat"), se.fit = TRUE, index = 1:2)
  expect_close(terra::values(map), unlist(predict(fit, cells, se.fit = TRUE)[1:2]))
})

test_that("sf points in degrees are fitted on the sphere, and augment() keeps them sf", {
  skip_if_not_installed("sf")
  skip_if_not_installed("broom")
  rows <- transform(quakes[1:60, ], long = (long + 180) %% 360 - 180)
  points <- sf::st_as_sf(rows, coords = c("long", "lat"), crs = 4326)
  for (method in c("exact", "fic", "vecchia")) {
    fit <- fit_by(method, depth ~ geometry, points, kernel = kernel_se(300, 200), sigma = 50)
    plain <- fit_by(method, depth ~ sgp_sphere(long, lat), rows, kernel = kernel_se(300, 200), sigma = 50)
    expect_close(logLik(fit), logLik(plain))
    projected <- sf::st_transform(points, 3832)
    for (table in list(broom::augment(fit), broom::augment(fit, points), broom::augment(fit, newdata = projected))) {
      expect_s3_class(table, "sf")
      expect_close(table$.resid, residuals(plain), 1e-6)
      expect_close(sf::st_coordinates(sf::st_transform(table, 4326)), sf::st_coordinates(points))
    }
  }
})
