d <- transform(design_data(), site = rep(c(1e5, 2, 30, 4), each = 15), o = ordered(c("lo", "hi"), c("lo", "mid", "hi")))
labels_of <- function(fit) vapply(fit$design$groups, `[[`, "", "label")

test_that("group terms add each column once", {
  fit <- train_on(y ~ u + g + (1 + u | g) + (0 + w | site), d)
  expect_identical(colnames(fit$x), c("u", "g", "w", "site"))
  expect_identical(fit$design$columns$is_input, c(TRUE, TRUE, FALSE, FALSE))
  expect_identical(fit$design$columns$categorical, c(FALSE, TRUE, FALSE, TRUE))
  expect_identical(labels_of(fit), c("(1 + u | g)", "(0 + w | site)"))
  expect_identical(labels_of(train_on(y ~ (u || g) + (1 | g), d)), c("(1 | g)", "(0 + u | g)"))
  expect_identical(fit$design$groups[[2]][2:4], list(group = "site", slope = "w", variables = c("w", "site")))
  expect_identical(fit$x[, "site"], as.double(factor(d$site)))
  expect_identical(design_rows(fit$design, transform(d, site = as.integer(site)))$x, fit$x)
  expect_identical(deparse(fit$design$formula), "y ~ u + g + (1 + u | g) + (0 + w | site)")
})

test_that("a number that is an input and a group has a column for each", {
  fit <- train_on(y ~ site + (1 | site), d)
  expect_identical(fit$x, cbind(site = d$site, `factor(site)` = as.double(factor(d$site))))
  expect_identical(fit$design$groups[[1]]$group, "factor(site)")
})

test_that("nested and crossed groups are the combinations that occur", {
  d$g[7] <- NA
  fit <- train_on(y ~ (1 | site / g), d)
  expect_identical(labels_of(fit), c("(1 | site)", "(1 | site:g)"))
  expect_false(any(fit$design$columns$is_input))
  pairs <- paste(d$site, d$g)[-7]
  expect_identical(match(fit$x[, 2], fit$x[, 2]), match(pairs, pairs))
  expect_identical(design_rows(fit$design, d[9, ])$x, fit$x[8, , drop = FALSE])
  expect_length(unique(group_labels(list(c("a:b", "a"), c("c", "b:c")))), 2)
})

test_that("a dot leaves out the grouping variables", {
  fit <- train_on(y ~ . - o + (1 | site) + (1 | round(u)), d, "linear")
  expect_identical(colnames(fit$x)[fit$design$columns$is_input], c("w", "g"))
  expect_identical(colnames(fit$h), c("(Intercept)", "w", "gb", "gc"))
  expect_identical(design_rows(fit$design, d[5, ])$x, fit$x[5, , drop = FALSE])
})

test_that("`by` columns join x, and an ordered one stays a factor", {
  fit <- train_on(y ~ u + o + (1 | g), d, by = c("w", "u", "g", "o"))
  expect_identical(fit$design$by, c(w = "w", u = "u", g = "g", o = "factor(o)"))
  expect_identical(colnames(fit$x), c("u", "o", "w", "g", "factor(o)"))
  expect_identical(fit$design$columns$categorical, c(FALSE, FALSE, FALSE, TRUE, TRUE))
  expect_identical(fit$design$groups[[1]]$group, "g")
})

test_that("an ordered input is its rank among all its levels", {
  fit <- train_on(y ~ o, d)
  expect_identical(fit$x[, 1], as.double(d$o))
  expect_identical(c(design_rows(fit$design, data.frame(o = "mid"))$x), 2)
  expect_error(design_rows(fit$design, data.frame(o = "top")), "top", class = "sgp_error")
})

test_that("new levels are numbered after the known ones", {
  new <- data.frame(g = c("z", "a", "x", "z"), u = 1, site = c(7, 2, 7, 8))
  for (formula in c(y ~ g + (1 | site), y ~ factor(g) + (1 | site))) {
    design <- train_on(formula, d)$design
    expect_warning(rows <- design_rows(design, new), "\"x\", \"z\"", class = "sgp_new_level_warning")
    expect_equal(unname(rows$x), cbind(c(5, 1, 4, 5), c(5, 1, 5, 6)))
    expect_identical(expect_silent(design_rows(extend_levels(design, new), new))$x, rows$x)
  }
  expect_silent(design_rows(train_on(y ~ u + (1 | g), d)$design, new))
  expect_silent(design_rows(train_on(y ~ u, d, by = "g")$design, new))
  expect_error(design_rows(train_on(y ~ as.integer(g), d)$design, new), "\"x\"", class = "sgp_error")
  expect_error(design_rows(train_on(y ~ (1 | g), d, ~g)$design, data.frame(g = "x")), "\"x\"", class = "sgp_error")
})

test_that("excluded groups need no column", {
  fit <- train_on(y ~ u + (1 + w | site) + (1 | g), d)
  rows <- design_rows(fit$design, d[c("u", "g")], exclude = "site")
  expect_identical(rows$x, cbind(u = d$u, w = 0, site = 0, g = fit$x[, "g"]))
})

test_that("what is no group term is refused", {
  expect_refusal(train_on(y ~ u + (0 | g), d))
  expect_refusal(train_on(y ~ u, d, ~ w | site))
  expect_identical(ncol(train_on(y ~ u, d, ~ I(site == 2 | site == 4))$h), 2L)
})
