for (instruction_set in cpp_instruction_sets()) {
  test_that(paste("the core's algebra is base R's on the", instruction_set, "path"), {
    local_instruction_set(instruction_set)
    withr::local_seed(1)
    for (size in list(c(1, 1), c(3, 7), c(70, 9), c(200, 131), c(3100, 5))) {
      a <- matrix(rnorm(prod(size)), size[1L])
      b <- matrix(rnorm(3 * size[1L]), size[1L])
      square <- crossprod(a) + diag(size[2L])
      expect_equal(core_inner(a), crossprod(a))
      expect_equal(core_inner(a, b), crossprod(a, b))
      expect_equal(core_product(a, square), a %*% square)
      expect_equal(core_inverse(square), solve(square))
      expect_equal(core_eigen(square)$values, rev(eigen(square)$values))
      expect_equal(with_eigenvalues(square, function(values) 1 / values), solve(square))
      expect_equal(abs(core_upper_factor(a)), abs(qr.R(qr(a))))
    }
  })
}

test_that("a matrix that is not positive definite has no inverse", {
  expect_null(core_inverse(diag(c(1, -1))))
})

test_that("the upper factor takes columns that are aliased, zero, huge or tiny", {
  withr::local_seed(1)
  a <- cbind(matrix(0.001, 400, 300), 0, matrix(rnorm(1200), 400))
  expect_equal(crossprod(core_upper_factor(a)), crossprod(a))
  scales <- c(1e-200, 1, 1e200)
  expect_equal(t(t(core_upper_factor(t(t(a[, 302:304]) * scales))) / scales), core_upper_factor(a[, 302:304]))
})
