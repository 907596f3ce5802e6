rows <- transform(mixed_rows(60), id = factor(rep_len(1:10, 60)), day = as.Date("2020-01-01") + 7 * (1:60))
at_start <- function(formula, data = rows, ...) {
  sgp_fit(formula, data, ..., method = "exact", prior = "none", control = sgp_control(max_iter = 0))
}

test_that("a curve is its term less the average over the rows, with that difference's band", {
  fit <- component_of(at_start(y ~ s(a) + s(b), basis = ~0))
  curve <- panels_of(fit, resolution = 7)$`s(a)`$curve
  x <- design_rows(fit$design, rows)$x
  at <- rbind(cbind(curve$x, 0), x)
  own <- oracle_covariance(fit$model, 1L)
  weights <- own(at, x) %*% solve(oracle_covariance(fit$model)(x, x) + diag(fit$model$sigma^2, 60))
  centering <- cbind(diag(7), matrix(-1 / 60, 7, 60))
  variance <- diag(centering %*% (own(at, at) - weights %*% own(x, at)) %*% t(centering))
  expect_close(curve$y, centering %*% weights %*% rows$y)
  expect_close(curve$upper - curve$y, qnorm(0.975) * sqrt(variance))
})

test_that("each kind of term has its panels", {
  fit <- at_start(y ~ a + b + s(a, by = g) + s(day, period = 100) + s(b, by = z) + s(a, by = id) + s(a, b, z))
  panels <- panels_of(fit, resolution = 5)
  expect_named(panels, c(
    "a, b", paste0("s(a, by = g): ", c("p", "q", "r")), "s(day, period = 100)", "s(b, by = z)", "s(a, by = id)"
  ))
  expect_identical(nrow(panels$`a, b`$surface), 25L)
  expect_identical(diff(panels[[5L]]$xlim), 100)
  expect_s3_class(panels[[5L]]$x$class, "Date")
  expect_length(unique(panels[[7L]]$curve$group), 10L)
  coefficient <- panels[[6L]]$curve
  new <- transform(rows[rep(1, 5), ], b = coefficient$x, z = 1)
  expect_close(coefficient$y, predict(fit, new, type = "terms")[, "s(b, by = z)"])
  expect_named(panels_of(fit, "effects", "a", resolution = 3), "a")
  expect_error(panels_of(at_start(y ~ a + b + z), "smooths"), "one or two variables", class = "sgp_error")
  skip_if_not_installed("ggplot2")
  local_null_device()
  expect_no_warning(print(ggplot2::autoplot(fit, resolution = 5)))
})

test_that("areas are a map where there are polygons, and are ranked otherwise", {
  skip_if_not_installed("sf")
  cells <- sf::st_sf(id = 1:12, y = sin(1:12), geometry = sf::st_make_grid(offset = c(0, 0), cellsize = 1, n = 4:3))
  near <- sf::st_touches(cells)
  fit <- at_start(y ~ s(id, neighbors = near), cells[12:2, ])
  term <- predict(fit, cells, type = "terms")[, 2L]
  centered <- term - mean(term[-1L])
  panels <- panels_of(fit)
  expect_named(panels, c("s(id, neighbors = near)", "Standard error"))
  expect_close(with(panels[[1L]]$surface, z[!duplicated(area)]), centered[12:2])
  expect_close(with(panels_of(fit, "map", data = cells)[[1L]]$surface, z[!duplicated(area)]), centered)
  plain <- at_start(y ~ s(id, neighbors = near), sf::st_drop_geometry(cells)[12:2, ])
  expect_close(panels_of(plain)[[1L]]$curve$y, sort(centered))
  skip_if_not_installed("ggplot2")
  local_null_device()
  expect_no_warning(print(ggplot2::autoplot(fit)))
  expect_no_warning(print(ggplot2::autoplot(at_start(y ~ s(id, neighbors = near) + s(id), cells))))
})
