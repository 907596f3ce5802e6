test_that("a design can lose its offsets, wherever they are written", {
  rows <- joint_rows(20L)
  without <- function(formula, basis = ~1) {
    train <- design_train(formula, basis, rows, NULL, NULL, na.omit, environment())
    design <- with_no_offsets(train$design)
    built <- design_rows(design, rows[c("u", "v", "site")])
    expect_identical(built[c("x", "h", "offset")], c(train[c("x", "h")], offset = 0))
    vapply(design[c("formula", "basis")], deparse, "", USE.NAMES = FALSE)
  }
  expect_identical(without(y ~ offset(effort) + u + (1 | site)), c("y ~ u + (1 | site)", "~1"))
  expect_identical(without(y ~ u, ~ 0 + v + offset(effort)), c("y ~ u", "~0 + v"))
  expect_identical(without(y ~ u, ~ offset(effort)), c("y ~ u", "~1"))
})
