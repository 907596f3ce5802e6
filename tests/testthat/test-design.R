d <- design_data()

test_that("x follows the formula and h is lm's model matrix", {
  d$s <- c("x", "y")
  d$l <- d$w > 0
  d$o <- ordered(rep(1:4, each = 15))
  d$m <- cbind(a = d$u^2, b = d$w^2)
  for (basis in c(~1, ~0, ~ u + m, ~ 0 + w, ~ g * u + l + o, ~ 0 + s:g, ~ poly(u, 2) + offset(w) + s, ~ u:w + w)) {
    fit <- train_on(y ~ w + g + m + l, d, basis)
    expected <- model.matrix(basis, d)
    expect_equal(c(fit$h), c(expected))
    expect_identical(fit$design$basis_names, as.character(colnames(expected)))
    expect_identical(design_rows(fit$design, fit$data)[c("x", "h", "offset")], fit[c("x", "h", "offset")])
  }
  expect_equal(fit$x, cbind(w = d$w, g = as.integer(d$g), ma = d$u^2, mb = d$w^2, l = d$l + 1))
  expect_identical(fit$design$columns$term, c("w", "g", "m", "m", "l"))
  expect_identical(fit$design$columns$input, colnames(fit$x))
  expect_identical(fit$design$levels, list(g = c("a", "b", "c"), l = c("FALSE", "TRUE")))
})

test_that("offsets of both formulas add up and stay in the response", {
  fit <- train_on(y ~ u + offset(w), basis = ~ offset(2 * u))
  expect_equal(fit$offset, d$w + 2 * d$u)
  expect_identical(fit$y, d$y)
  expect_identical(train_on(y ~ u)$offset, 0)
})

test_that("dots expand, and removed variables are forgotten", {
  fit <- train_on(y ~ . - g, basis = ~ .^2 + g - g)
  expect_identical(fit$design$variables, c("u", "w"))
  expect_identical(deparse(fit$design$formula), "y ~ u + w")
  expect_identical(colnames(design_rows(fit$design, d[1:2])$h), c("(Intercept)", "u", "w", "u:w"))
  expect_identical(colnames(train_on(y ~ u, basis = ~ 0 + w + g - g)$h), "w")
})

test_that("names are never parsed", {
  names(d)[1:3] <- c("depth (m)", "stop('h\u00e9')", "a`b")
  fit <- train_on(y ~ ., d, "quadratic")
  expect_identical(fit$design$columns$term, names(d)[1:3])
  expect_identical(design_rows(fit$design, d[4:1])$h, fit$h)
})

test_that("the quadratic basis squares numeric inputs, centred when far from zero", {
  d$t <- .POSIXct(1.7e9 + 1:60, "UTC")
  fit <- train_on(y ~ u + g + t, d, "quadratic")
  expect_identical(colnames(fit$h)[6:7], c("I(u^2)", "I((as.numeric(t) - 1700000030)^2)"))
  expect_identical(fit$h[, 7], (1:60 - 30)^2)
  expect_equal(c(model.matrix(fit$design$basis_terms, d)), c(fit$h))
})

test_that("variables come from lists, other data frames and the workspace", {
  expected <- train_on(y ~ I(u^2) + g)[c("x", "y", "data")]
  same <- function(fit) expect_equal(fit[names(expected)], expected, ignore_attr = "dimnames")
  same(train_on(y ~ I(u^k) + g, c(d, k = 2)))
  same(with(d, train_on(y ~ I(u^2) + g, NULL)))
  u <- d$u
  same(train_on(y ~ I(u^2) + g, d[-1]))
  skip_if_not_installed("tibble")
  same(train_on(y ~ I(u^2) + g, tibble::as_tibble(d)))
  skip_if_not_installed("data.table")
  same(train_on(y ~ I(u^2) + g, data.table::as.data.table(d)))
})

test_that("missing values give the hand-cleaned fit", {
  holes <- transform(d, k = 1, unused = NA, z = exp(w))
  holes$y[1] <- holes$u[2] <- holes$w[3] <- holes$k[4] <- NA
  holes$k[5] <- 0
  holes$z[6] <- -1
  fit_on <- function(data) train_on(y ~ I(u - mean(u)) + log(z), data, ~ poly(w, 2), weights = k)
  expect_warning(fit <- fit_on(holes), "NaN")
  fields <- c("x", "h", "y", "weights", "data")
  expect_identical(fit[fields], fit_on(holes[-(1:6), ])[fields])
  expect_identical(fit$rows, 7:60)
  expect_identical(names(fit$na.action), c("1", "2", "3", "4", "6"))
  expect_identical(train_on(y ~ ifelse(is.na(u), 0, u), holes)$rows, 2:60)
})

test_that("na.exclude pads to the subset", {
  d$u[12] <- NA
  fit <- train_on(y ~ u, d, weights = as.numeric(seq_along(u) != 15), subset = 11:20, na_action = "na.exclude")
  expect_identical(unname(naresid(fit$na.action, fit$rows)), replace(11:20, c(2, 5), NA))
  for (rows in list(d$w > 0, -(1:3), c(5, 5, 12, 2), c("7", "3"))) {
    fit <- train_on(y ~ u, d, subset = rows)
    reference <- lm(y ~ u, d, subset = rows)
    expect_identical(row.names(fit$data), names(fitted(reference)))
    expect_identical(fit$na.action, reference$na.action)
  }
})

test_that("a wrapper can pass its own weights", {
  formula <- y ~ u
  wrapper <- function(weights) train_on(formula, d, weights = weights)
  expect_equal(wrapper(1:60)$weights, 1:60)
})

test_that("the x and y interface names its columns", {
  xy <- design_xy(cbind(y = d$u, d$w), d$y)
  fit <- train_on(xy$formula, xy$data)
  expect_identical(colnames(fit$x), c("y", "x2"))
  expect_identical(fit$y, d$y)
  for (new in list(cbind(d$u, d$w), cbind(x2 = d$w, y = d$u), cbind(y = d$u, d$w))) {
    expect_identical(design_rows(fit$design, new)$x, fit$x)
  }
  for (new in list(c(d$u[1], d$w[1]), c(x2 = d$w[1], y = d$u[1]))) {
    expect_identical(design_rows(fit$design, new)$x, fit$x[1, , drop = FALSE])
  }
  for (new in list(with_response(fit$design, cbind(d$u, d$w), d$y), cbind(d$u, d$w, d$y))) {
    expect_identical(design_rows(fit$design, new, response = TRUE)[c("x", "y")], fit[c("x", "y")])
  }
  expect_refusal(design_rows(fit$design, cbind(1, 2, 3)))
  xy <- design_xy(d$u, d$y)
  expect_identical(design_rows(train_on(xy$formula, xy$data)$design, 1:2)$x, cbind(x1 = c(1, 2)))
  expect_refusal(design_xy(d$u, 1:3))
})

test_that("bad formulas are refused", {
  expect_refusal(train_on(~u))
  expect_refusal(train_on(y ~ 1))
  expect_refusal(train_on(y ~ u - 1))
  expect_refusal(train_on(y ~ u * w))
  expect_refusal(train_on(y ~ u + y))
  expect_refusal(train_on(y ~ . - tset))
  expect_refusal(train_on(y ~ u + time))
  expect_refusal(train_on(d$y ~ d$u, NULL))
  expect_refusal(train_on(y ~ u, basis = "cubic"))
  expect_refusal(train_on(y ~ fails(u), c(d, fails = function(x) stop("no luck"))))
})

test_that("bad data are refused", {
  expect_refusal(train_on(y ~ u, d[0, ]))
  expect_refusal(train_on(y ~ u, cbind(d, u = 1)))
  expect_refusal(train_on(g ~ u))
  expect_refusal(train_on(cbind(y, w) ~ u))
  expect_refusal(train_on(y ~ u, transform(d, u = u + 1i)))
  expect_refusal(train_on(y ~ u, transform(d, u = NA)))
  expect_refusal(train_on(y ~ scale(u), transform(d, u = replace(u, 5, Inf))))
  expect_refusal(train_on(y ~ log(u), transform(d, u = replace(u, 5, 0)), subset = -1))
  expect_refusal(train_on(y ~ u, transform(d, u = replace(u, 5, NA)), na_action = na.fail))
  expect_refusal(train_on(y ~ u, weights = -u))
  expect_refusal(train_on(y ~ u, weights = 0 * u))
  expect_refusal(train_on(y ~ u, weights = 1:2))
  expect_refusal(train_on(y ~ u, subset = 61))
  expect_refusal(train_on(y ~ u, subset = u < 0))
})

test_that("the noise formula gives z, and its variables only when it is asked for", {
  d$w[3] <- NA
  fit <- train_on(y ~ u, d, noise = ~ 0 + g + scale(w) + .)
  expect_equal(fit$z, model.matrix(~ g + scale(w) + u, d[-3, ])[, -1], ignore_attr = "dimnames")
  expect_identical(colnames(fit$z), fit$design$noise$names)
  expect_equal(design_rows(fit$design, d[4, ])$z, fit$z[3, , drop = FALSE])
  expect_null(design_rows(fit$design, d[c("u", "y")], response = TRUE, noise = FALSE)$z)
  expect_identical(dim(train_on(y ~ u, noise = ~1)$z), c(60L, 0L))
  expect_null(train_on(y ~ u)$z)
})

test_that("classes become numbers, by label", {
  d$answer <- factor(c("yes", "no"), c("yes", "no"))
  fit <- train_on(answer ~ u, d, reads = family_record(check_family(binomial))$reads)
  expect_identical(fit$y, rep(c(0, 1), 30))
  expect_identical(fit$design$classes, c("yes", "no"))
  expect_identical(design_rows(fit$design, list(answer = "no", u = 1), response = TRUE)$y, 1)
  as_binomial <- function(formula) train_on(formula, d, reads = family_record(check_family(binomial))$reads)
  expect_identical(as_binomial(as.character(answer) ~ u)$design$classes, c("no", "yes"))
  expect_identical(as_binomial(w > 0 ~ u)$y, as.double(d$w > 0))
  expect_identical(as_binomial(cbind(u, 11 - u) ~ w)$y, cbind(d$u, 11 - d$u))
  expect_error(train_on(w > 0 ~ u), "binomial", class = "sgp_error")
})

test_that("a basis that is too wide is refused before it is built", {
  rows <- data.frame(u = 1:2e5, y = 0, id = factor(paste0("s", 1:1e5)))
  expect_error(train_on(y ~ u, rows, ~id, control = sgp_control()), "\\(1 \\| id\\)", class = "sgp_memory_error")
})

test_that("a design of format 1 gives the rows of a new one", {
  old <- readRDS(test_path("fixtures", "fits-format-1.rds"))$fits$exact
  design <- migrate_design(old$design)
  fresh <- train_on(y ~ x + g + offset(x / 10), old$data, ~ poly(z, 2))
  expect_equal(design_rows(design, old$data, response = TRUE)[c("x", "h", "y")], fresh[c("x", "h", "y")])
  expect_identical(design$columns, fresh$design$columns)
  expect_setequal(names(design), names(fresh$design))
})

test_that("a fit to x and y is updated, scored and predicted in the same forms", {
  x <- cbind(d$u, d$w)
  fit <- sgp_fit(x[1:50, ], d$y[1:50], kernel = kernel_se(1, 1), sigma = 0.5)
  new <- data.frame(x1 = d$u, x2 = d$w, y = d$y)[51:60, ]
  expected <- logLik(sgp_update(fit, new))
  expect_equal(logLik(sgp_update(fit, x[51:60, ], new$y)), expected)
  expect_equal(logLik(sgp_update(fit, x[51:60, ], y = new$y)), expected)
  expect_equal(logLik(sgp_update(fit, x[51, ], new$y[1])), logLik(sgp_update(fit, new[1, ])))
  expect_error(sgp_update(fit, x[51:60, ], weights = rep(1, 10)), "`y`", class = "sgp_error")
  expect_identical(sgp_score(fit, x[51:60, ], y = new$y), sgp_score(fit, new))
  expect_equal(unname(predict(fit, x[51, ])), unname(predict(fit, new[1, ])))

  expect_warning(predict(fit, c(1e3, 0)), "`x1` is 1,000", class = "sgp_far_warning")
  expect_silent(predict(sgp_update(fit, c(1e3, 0), 1), c(1e3, 0)))
})
