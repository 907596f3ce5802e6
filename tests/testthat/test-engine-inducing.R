given_fit <- function(inducing, rows = sine_rows(30), method = "fic") {
  sgp_fit(y ~ x, rows, kernel = kernel_se(1, 1), sigma = 0.1, method = method, inducing = inducing)
}

test_that("rows, a logical vector and locations name the same points", {
  rows <- sine_rows(30)
  by_rows <- given_fit(sgp_inducing(rows = c(3, 9, 20)))
  expect_close(component_of(by_rows)$inducing$points, rows$x[c(3, 9, 20)])
  expect_close(logLik(given_fit(sgp_inducing(rows = 1:30 %in% c(3, 9, 20)))), logLik(by_rows))
  expect_close(logLik(given_fit(sgp_inducing(at = rows[c(20, 3, 9), "x", drop = FALSE]))), logLik(by_rows))
})

test_that("`rows` means rows of the data, whatever is dropped", {
  rows <- sine_rows(30)
  rows$y[c(1, 9)] <- NA
  for (method in setdiff(every_method, "exact")) {
    fit <- given_fit(sgp_inducing(rows = c(3, 9, 20, 25)), rows, method)
    expect_setequal(c(component_of(fit)$inducing$points), rows$x[c(3, 20, 25)])
  }
})

test_that("locations pass through the formula's transformations and levels", {
  rows <- mixed_rows(30)
  at <- data.frame(g = c("r", "p"), a = c(1, 3))
  fit <- fit_by("fic", y ~ log(a) + g, rows, kernel = kernel_se(1, 1), sigma = 0.3, m = sgp_inducing(at = at))
  expect_close(component_of(fit)$inducing$points, c(log(c(1, 3)), 3, 1))
})

test_that("points that are equal, or 1e-10 apart, count as one", {
  for (method in setdiff(every_method, c("exact", "sd"))) {
    fitted_at <- function(x) fitted(given_fit(sgp_inducing(at = data.frame(x = x)), method = method))
    expect_close(fitted_at(c(1:9, 5)), fitted_at(1:9), info = method)
    expect_close(fitted_at(c(1:9, 5 + 1e-10)), fitted_at(1:9), 1e-6, method)
  }
})

test_that("subset of data is exact on its rows, and counts only them", {
  rows <- sine_rows(30)
  subset <- given_fit(sgp_inducing(rows = 11:20), method = "sd")
  exact <- given_fit(NULL, rows[11:20, ], "exact")
  expect_equal(logLik(subset), logLik(exact))
  expect_identical(nobs(subset), 10L)
  expect_equal(fitted(subset), predict(exact, rows))
})

test_that("bad inducing points are refused", {
  expect_snapshot(error = TRUE, {
    sgp_inducing(5, rows = 1:5)
    sgp_inducing(2.5)
    sgp_inducing(5, "best")
    sgp_inducing(rows = c(-1, 2))
    given_fit(1:5)
    given_fit(0)
    given_fit(sgp_inducing(rows = 31))
    given_fit(sgp_inducing(rows = c(TRUE, FALSE)))
    given_fit(sgp_inducing(rows = logical(30)))
    given_fit(sgp_inducing(at = data.frame(u = 1)))
    given_fit(sgp_inducing(at = data.frame(x = c(1, NA))))
    given_fit(sgp_inducing(at = data.frame(x = numeric())))
    given_fit(sgp_inducing(at = data.frame(x = 1)), method = "sd")
    given_fit(sgp_inducing(optimize = TRUE), method = "exact")
  })
})

test_that("subset of data draws rows that identify every coefficient", {
  rows <- transform(sine_rows(80), rare = rep(c(FALSE, TRUE), c(78, 2)))
  rows$y <- rows$y + 50 * rows$rare
  fit <- sgp_fit(y ~ x, rows, basis = ~rare, kernel = kernel_se(1, 1), sigma = 0.1, method = "sd", inducing = 10)
  expect_close(coef(fit)[2], 50, 0.05)
})

test_that("subset of data takes as many rows as asked for, under every rule", {
  for (select in c("random", "variance", "entropy", "sgma", "likelihood")) {
    expect_identical(nobs(given_fit(sgp_inducing(60, select), sine_rows(100), "sd")), 60L, info = select)
  }
})

rule_fit <- function(select, rows, m = 8, method = "fic", kernel = kernel_matern(1.5, c(0.8, 1.5, 2), 1)) {
  sgp_fit(
    y ~ a + b + g, rows,
    kernel = kernel, sigma = 0.3, weights = rows$w, method = method, inducing = sgp_inducing(m, select)
  )
}

every_rule <- c("kmeans", "random", "variance", "entropy", "sgma", "likelihood")

test_that("no rule takes a point twice, so m is capped at the number of distinct rows", {
  rows <- mixed_rows(7)[rep(1:7, 5), ]
  for (select in every_rule) {
    points <- component_of(rule_fit(select, rows, 20))$inducing$points
    expect_close(points[order(points[, 1]), ], data.matrix(rows[order(rows$a[1:7]), c("a", "b", "g")]), info = select)
  }
})

test_that("every rule alternates with the search to a good fit", {
  rows <- sine_rows(150)
  for (select in every_rule) {
    for (method in c("vfe", "vecchia", if (select != "kmeans") "sd")) {
      fit <- fit_by(method, y ~ x, rows, kernel = kernel_se(), m = sgp_inducing(25, select))
      # "sd" sees a sixth of the rows, so its error is about sqrt(6) times the others'.
      limit <- if (method == "sd") 0.15 else 0.06
      expect_lt(sqrt(mean((fitted(fit) - sin(rows$x))^2)), limit, label = paste(method, select))
    }
  }
})

test_that("the unexplained share is the mean of omega over the prior variance", {
  rows <- mixed_rows(60)
  fit <- rule_fit("random", rows, kernel = kernel_se(1, 3))
  expect_close(component_of(fit)$inducing$unexplained, mean(oracle_of(fit, rows)$omega) / 9)
})
