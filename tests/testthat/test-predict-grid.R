skip_if_not_installed("sf")
rows <- transform(mixed_rows(40), x = 5e5 + 1000 * a, north = 5e6 + 1000 * b)
sites <- sf::st_as_sf(rows, coords = c("x", "north"), crs = 32632)
fit <- sgp_fit(y ~ geometry, sites, ~ z + g, kernel_se(1000, 1), sigma = 0.3)
covariates <- data.frame(z = replace(1:12 / 6, 5, NA), g = factor(c("r", "p")))
at_points <- function(xy, crs) sf::st_as_sf(cbind(covariates, xy), coords = c("x", "y"), crs = crs)

test_that("a terra grid in another system gives a grid of predictions", {
  skip_if_not_installed("terra")
  box <- sf::st_bbox(sf::st_transform(sites, 4326))
  grid <- terra::rast(terra::ext(unname(box[c(1, 3, 2, 4)])), nrows = 3, ncols = 4, crs = "EPSG:4326")
  classes <- terra::setValues(grid, as.integer(covariates$g))
  levels(classes) <- data.frame(id = 1:2, g = levels(covariates$g))
  layers <- stats::setNames(c(terra::rast(grid, vals = covariates$z), classes), c("z", "g"))
  map <- predict(fit, layers, se.fit = TRUE, interval = "prediction")
  expected <- predict(fit, at_points(terra::xyFromCell(grid, 1:12), 4326), se.fit = TRUE, interval = "prediction")
  expect_true(terra::compareGeom(map, grid))
  expect_identical(names(map), c("fit", "lwr", "upr", "se.fit"))
  expect_close(terra::values(map), cbind(expected$fit, expected$se.fit))
  expect_error(predict(fit, layers, cov.fit = TRUE), "cov.fit", class = "sgp_error")
  expect_error(predict(fit, grid), "`z`", class = "sgp_error")
})

test_that("a stars grid gives a grid of predictions", {
  skip_if_not_installed("stars")
  grid <- stars::st_as_stars(sf::st_bbox(sites), nx = 4, ny = 3)
  grid$z <- covariates$z
  grid$g <- covariates$g
  map <- predict(fit, grid)
  expect_identical(stars::st_dimensions(map), stars::st_dimensions(grid))
  expect_close(map$fit, predict(fit, at_points(sf::st_coordinates(grid), 32632)))
})

test_that("cells without a value are masked, and coordinates serve as the columns x and y", {
  skip_if_not_installed("terra")
  plain <- sgp_fit(z ~ x + y, data.frame(x = rows$a, y = rows$b, z = rows$y), kernel = kernel_se(1, 1), sigma = 0.3)
  grid <- terra::rast(nrows = 2, ncols = 3, xmin = 0, xmax = 3, ymin = -1, ymax = 1, crs = "")
  expected <- predict(plain, terra::xyFromCell(grid, 1:6))
  expect_close(terra::values(predict(plain, grid)), expected)
  expect_close(terra::values(predict(plain, terra::setValues(grid, c(NA, 1:5)))), replace(expected, 1, NA))
})

test_that("a grid is averaged by the areas of its cells, without those outside it", {
  skip_if_not_installed("terra")
  skip_if_not_installed("stars")
  globe <- sgp_fit(
    z ~ sgp_sphere(long, lat), transform(rows, long = 10 * a, lat = 30 + 10 * b), kernel = kernel_se(2000, 1),
    sigma = 0.3
  )
  grid <- terra::rast(terra::ext(0, 40, 0, 60), nrows = 6, ncols = 4, crs = "EPSG:4326", vals = c(NA, rep(1:2, 12)[-1]))
  cells <- data.frame(terra::xyFromCell(grid, 1:24), zone = rep(1:2, 12))[-1, ]
  expected <- sgp_average(globe, transform(cells, long = x, lat = y), "zone", cospi(y / 180))
  expect_close(as.matrix(expect_silent(sgp_average(globe, grid, "lyr.1"))), as.matrix(expected), 0.005)

  plane <- stars::st_as_stars(sf::st_bbox(sites), nx = 4, ny = 3)
  plane$z <- 1:12 / 6
  plane$g <- covariates$g
  total <- sgp_average(fit, plane, total = TRUE)$estimate
  expect_close(total, mean(predict(fit, plane)$fit) * as.double(sf::st_area(sf::st_as_sfc(sf::st_bbox(sites)))))
  expect_error(predict(fit, rows), "predict(fit, raster)", fixed = TRUE, class = "sgp_error")
})
