d <- design_data()

skip_if_not_installed("sf")
points <- sf::st_as_sf(transform(d, w = w + 50), coords = c("u", "w"), crs = 4326)

test_that("degrees go on the sphere, whatever the system of new data", {
  fit <- train_on(y ~ ., points)
  expect_equal(unname(fit$x[, -1]), unname(sgp_sphere(d$u, d$w + 50)))
  expect_identical(fit$design$columns$input, c("g", rep("geometry", 3)))
  expect_identical(class(fit$data), "data.frame")
  expect_identical(design_rows(fit$design, fit$data)$x, fit$x)
  projected <- sf::st_sf(g = d$g, geom = sf::st_transform(points$geometry, 3857))
  expect_equal(design_rows(fit$design, projected)$x, fit$x)
  expect_identical(design_rows(fit$design, points[0, ])$x, fit$x[0, ])
})

test_that("projected points are two columns of one input", {
  projected <- sf::st_transform(points, 3857)
  fit <- train_on(y ~ geometry, projected, "linear")
  expect_equal(unname(fit$x), unname(sf::st_coordinates(projected)))
  expect_identical(fit$design$columns$input, rep("geometry", 2))
  expect_false(any(fit$design$columns$sphere))
  expect_equal(design_inputs(fit$design, points$geometry, "at"), fit$x)
})

test_that("an empty point is missing", {
  points$geometry[2] <- sf::st_point()
  expect_identical(train_on(y ~ geometry, points)$rows, c(1L, 3:60))
})

test_that("geometry matters only when it is used", {
  areas <- sf::st_buffer(sf::st_transform(points, 3857), 1)
  expect_identical(train_on(y ~ . - geometry, areas)$x, train_on(y ~ g)$x)
  expect_refusal(train_on(y ~ geometry, areas))
  expect_refusal(train_on(y ~ geometry, sf::st_set_crs(points, NA)))
  expect_refusal(train_on(y ~ sf::st_coordinates(geometry), points))
  expect_refusal(design_rows(train_on(y ~ geometry, points)$design, sf::st_set_crs(points, NA)))
})

test_that("a height that varies is an input of its own", {
  for (crs in c(4326, 32632)) {
    holes <- sf::st_as_sf(transform(d, z = -(1:60)), coords = c("u", "w", "z"), crs = crs)
    fit <- train_on(y ~ geometry, holes)
    last <- ncol(fit$x)
    expect_identical(fit$x[, last], -as.double(1:60))
    expect_identical(fit$design$columns$input, c(rep("geometry", last - 1), "geometryZ"))
    expect_false(fit$design$columns$sphere[last])
    expect_identical(design_rows(fit$design, holes[3, ])$x, fit$x[3, , drop = FALSE])
    expect_error(design_rows(fit$design, sf::st_zm(holes)), "no Z", class = "sgp_error")
    expect_identical(ncol(train_on(y ~ geometry, holes, "quadratic")$h), 7L)
  }
  flat <- sf::st_zm(points, drop = FALSE, what = "Z")
  expect_identical(train_on(y ~ geometry, flat)$x, train_on(y ~ geometry, points)$x)
})

test_that("points without a reference system are planar if they cannot be degrees", {
  planar <- sf::st_as_sf(transform(d, u = u + 1000), coords = c("u", "w"))
  fit <- train_on(y ~ geometry, planar)
  expect_equal(unname(fit$x), cbind(d$u + 1000, d$w))
  expect_identical(design_rows(fit$design, planar)$x, fit$x)
  expect_refusal(design_rows(fit$design, points))
})

test_that("the same places are the same inputs under either of sf's axis orders", {
  projected <- sf::st_transform(points, 3857)
  fits <- lapply(list(projected, points), function(rows) train_on(y ~ geometry, rows))
  before <- sf::st_axis_order(TRUE)
  withr::defer(sf::st_axis_order(before))
  reordered <- sf::st_transform(projected, 4326)
  for (fit in fits) {
    expect_equal(design_rows(fit$design, reordered)$x, fit$x)
    expect_equal(design_rows(fit$design, projected)$x, fit$x)
  }
  expect_equal(train_on(y ~ geometry, reordered)$x, fits[[2]]$x)
  expect_equal(sf::st_coordinates(as_points(cbind(d$u, d$w + 50), 4326)), sf::st_coordinates(reordered))
})

test_that("named trends on the sphere are those of a local projection", {
  d <- transform(d, lon = 179.5 + u / 10, lat = 47 + w / 2)
  fit <- train_on(y ~ sgp_sphere(lon, lat), d, "quadratic")
  centre <- sprintf("+proj=aeqd +lon_0=%f +lat_0=%f +R=6371008.8 +units=km", mean(d$lon), mean(d$lat))
  plane <- sf::sf_project("+proj=longlat +R=6371008.8", centre, cbind(d$lon, d$lat))
  expect_equal(unname(fit$h), cbind(1, plane, plane^2), tolerance = 5e-3)
  expect_equal(design_rows(fit$design, d[4, ])$h, fit$h[4, , drop = FALSE])

  d[c("lon", "lat")] <- list(36 * d$u, 80 * d$w)
  expect_identical(train_on(y ~ sgp_sphere(lon, lat), d, "linear")$h[, -1], train_on(y ~ sgp_sphere(lon, lat), d)$x)
  expect_refusal(train_on(y ~ sgp_sphere(lon, lat), d, "quadratic"))
})
