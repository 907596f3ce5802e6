# Half of the rows are in a hundredth of the square.
clustered_problem <- function(n = 20000) {
  withr::local_seed(1)
  size <- sample(c(1, 0.1), n, TRUE)
  data <- data.frame(a = runif(n) * size, b = runif(n) * size, g = gl(3, 1, n), y = rnorm(n))
  engine_problem(data, y ~ a + b + g, kernel_se(0.5, 1, ard = FALSE), sigma = 1) # nolint: object_usage_linter.
}

grid_of <- function(problem) {
  x <- problem$rows$x
  plan_grid(problem$model, 1, x[1:5000, ], column_ranges(x), nrow(x))
}

test_that("a row's cell does not depend on the other rows, and holds one level", {
  problem <- clustered_problem()
  x <- problem$rows$x
  grid <- grid_of(problem)
  cell <- grid_cells(grid, x)
  expect_lt(max(cell), nrow(x) / 4)
  some <- seq(7, nrow(x), 3)
  expect_identical(grid_cells(grid, x[some, ]), match(cell[some], unique(cell[some])))
  expect_identical(nrow(unique(cbind(cell, x[, 3]))), max(cell))
})

test_that("cells are smaller where rows are dense, and their blur is the function's variance within them", {
  problem <- clustered_problem()
  x <- problem$rows$x
  grid <- grid_of(problem)
  cell <- grid_cells(grid, x)
  # Under this kernel, the variance about a cell's mean is the squared distance in length scales.
  squares <- rowSums((x[, 1:2] - apply(x[, 1:2], 2, ave, cell))^2) / 0.5^2
  is_dense <- x[, 1] < 0.1 & x[, 2] < 0.1
  expect_lt(mean(squares[is_dense]), mean(squares[!is_dense]) / 3)
  expect_lt(mean(rowsum(squares, cell)), grid$loss)
  expect_equal(grid_blur(grid, x), sum(squares) / (nrow(x) - max(cell)), tolerance = 0.002)
})

test_that("patches hold few rows, at the density of all", {
  problem <- clustered_problem(60000)
  x <- problem$rows$x
  rows <- patch_rows(problem$model, x, 20000)
  expect_equal(length(rows), 20000, tolerance = 0.2)
  # A random third of the rows would leave a third of each row's fellows in a small square.
  steps <- ifelse(x[, 1] < 0.1 & x[, 2] < 0.1, 1500, 150)
  square <- core_equal_rows(cbind(steps, round(x[, 1:2] * steps)))
  fellows <- function(among) mean(tabulate(square[among])[square[rows]] - 1)
  expect_gt(fellows(rows) / fellows(TRUE), 0.75)
  expect_null(patch_rows(problem$model, x, 40000))
})

test_that("cells are outdated by the function's slope beside the noise, whichever parameter moves that", {
  problem <- clustered_problem(300)
  change <- function(...) {
    cell_size_change(with_values(problem$model, model_values(problem$model) * c(...)), problem$model, problem$rows)
  }
  expect_equal(change(2, 1, 1), log(2), tolerance = 0.1)
  expect_equal(change(1, 1, 0.5), log(2), tolerance = 0.1)
  expect_lt(change(2, 2, 1), 0.1)
})
