test_that("an ordered factor is a rank unless its labels are numbered out of order", {
  ranks <- list(
    c("low", "mid", "high"), 1:12, 5:1, c(10:12, 1:9), c("Q3 2019", "Q4 2019", "Q1 2020", "Q2 2020"), -2:2,
    c("0.25 mg", "0.5 mg", "1 mg", "2 mg"), levels(cut(1:100, 8)), levels(esoph$agegp), c("I1", "SI2", "SI1", "IF")
  )
  for (labels in ranks) expect_true(is_rank(ordered(labels, labels)), info = toString(labels))
  for (ids in list(ChickWeight$Chick, Orange$Tree, CO2$Plant, Theoph$Subject, Loblolly$Seed, nlme::Orthodont$Subject)) {
    expect_false(is_rank(ids))
  }
  plain <- transform(Orange, Tree = factor(Tree, ordered = FALSE))
  expect_equal(logLik(sgp_fit(circumference ~ ., Orange)), logLik(sgp_fit(circumference ~ ., plain)))
})

test_that("a `by` of codes is refused, unless `basis` shows that they are amounts", {
  rows <- data.frame(x = 1:60, y = sin(1:60))
  fit_by_values <- function(id, ...) {
    sgp_fit(y ~ x, cbind(rows, id = id), kernel = kernel_se(1, 1, by = "id"), sigma = 1, ...)
  }
  for (id in list(1:2, 1:10, seq(2003, 2013, 2), 1000 + 37 * (1:15)^2)) {
    expect_error(fit_by_values(id), "`id` is a `by` of whole numbers", class = "sgp_error")
    expect_s3_class(fit_by_values(id, basis = ~id), "sgp_fit")
  }
  expect_error(sgp_fit(y ~ s(x, by = id), cbind(rows, id = 1:4)), "`id` is a `by`", class = "sgp_error")
  for (id in list(0:1, c(-1, 1), c(0, 10, 20, 50), 1:60, c(0.5, 1, 1.5))) expect_s3_class(fit_by_values(id), "sgp_fit")
})

test_that("a custom kernel sees a factor's own level numbers, and predicts a level that has no row", {
  rows <- data.frame(g = gl(4, 3, labels = letters[1:4]), y = replace(sin(1:12), 4:6, NA))
  kinship <- 0.5^abs(outer(1:4, 1:4, "-"))
  kernel <- kernel_custom(function(a, b) kinship[a[, 1], b[, 1], drop = FALSE])
  seen <- as.integer(rows$g)[!is.na(rows$y)]
  expected <- drop(kinship[, seen] %*% solve(kinship[seen, seen] + diag(0.25, 9), na.omit(rows$y)))
  new <- data.frame(g = letters[1:4])
  expect_close(predict(sgp_fit(y ~ g, rows, kernel = kernel, sigma = 0.5, basis = ~0), new), expected)
  expect_close(predict(sgp_fit(y ~ s(g, kernel = kernel), rows, sigma = 0.5, basis = ~0), new), expected)
})

test_that("a fit keeps no label of a level without rows, unless a term counts the levels", {
  rows <- data.frame(x = 1:60, id = factor(paste0("CODE", 1:6)), y = sin(1:60 / 5))[-seq(2, 60, 6), ]
  has_label <- function(fit) length(grepRaw("CODE2", serialize(fit, NULL), fixed = TRUE)) > 0L
  fit_to <- function(...) sgp_fit(..., data = rows, control = sgp_control(max_iter = 0))
  expect_false(has_label(fit_to(y ~ x + (1 | id))))
  expect_false(has_label(fit_to(y ~ x + id, basis = ~ factor(id), sigma = ~id)))
  expect_false(has_label(fit_to(y ~ s(x, by = id))))
  counted <- fit_to(y ~ as.integer(id))
  expect_identical(design_rows(counted$design, data.frame(id = "CODE6"))$x[[1L]], 6)
})

test_that("a noise formula that would pass max_memory is refused before its matrix is built", {
  rows <- data.frame(u = 1:30000, g = gl(3000, 10), y = sin(1:30000))
  expect_error(
    sgp_fit(y ~ u, rows, sigma = ~g, control = sgp_control(max_memory = 5e8)), "`sigma`, with about 3,000 columns",
    class = "sgp_memory_error"
  )
})
