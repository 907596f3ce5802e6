# b - a - c, and the island d.
touches <- matrix(0, 4, 4, dimnames = rep(list(c("b", "a", "c", "d")), 2L))
touches[2, c(1, 3)] <- touches[c(1, 3), 2] <- 1
read <- function(neighbors) read_areas(neighbors, list(quote(g)), "s(g, neighbors = )")

test_that("every form of `neighbors` gives the same graph", {
  expected <- structure(list(labels = letters[1:4], edges = cbind(1, c(2, 3))), class = "sgp_areas")
  nb <- structure(list(2L, c(1L, 3L), 2L, 0L), region.id = rownames(touches), class = "nb")
  forms <- list(
    touches, touches > 0, touches[, 4:1], touches + diag(4), Matrix::Matrix(touches, sparse = TRUE), nb,
    structure(list(neighbours = nb), class = c("listw", "nb")), list(b = 2, a = c(1, 3, 3), c = 2, d = NULL),
    list(d = character(), c = "a", a = factor(c("b", "c")), b = "a")
  )
  for (form in forms) expect_identical(read(form), expected)
  expect_identical(dim(read(touches * 0)$edges), c(0L, 2L))
})

test_that("sf polygons give their neighbours, and are kept for a map", {
  skip_if_not_installed("sf")
  cells <- sf::st_sf(id = 1:6, y = sin(1:6), geometry = sf::st_make_grid(offset = c(0, 0), cellsize = 1, n = 3:2))
  near <- sf::st_touches(cells)
  smooth <- train_on(y ~ s(id, neighbors = near), cells[c(6, 2, 2, 3), ])$design$smooths[[1L]]
  expect_identical(nrow(smooth$areas$edges), 11L)
  expect_identical(smooth$polygons$code, c(6L, 2L, 3L))
  expect_equal(smooth$polygons$geometry, cells$geometry[c(6, 2, 3)])

  cells$name <- letters[6:1]
  areas_of <- function(neighbors, data) train_on(y ~ s(name, neighbors = neighbors), data)$design$smooths[[1L]]$areas
  expected <- areas_of(setNames(near, cells$name), cells)
  expect_identical(areas_of(near, cells), expected)
  shuffled <- cells[c(1, 3, 2, 6, 5, 4), ]
  expect_identical(areas_of(near, shuffled), expected)
  expect_error(areas_of(near, `row.names<-`(shuffled, NULL)), "not among the areas", class = "sgp_error")
})

test_that("a faulty `neighbors` is refused", {
  expect_refusal(read(unname(touches)))
  expect_refusal(read(touches / 2))
  expect_refusal(read(replace(touches, 2, 0)))
  expect_refusal(read(list(a = "b", b = c("a", "x"))))
  expect_refusal(read(list(a = 2, a = 1)))
  expect_refusal(read(5))
  expect_refusal(train_on(y ~ s(g, neighbors = touches[-3, -3])))
  expect_refusal(train_on(y ~ s(g, u, neighbors = touches)))
})
