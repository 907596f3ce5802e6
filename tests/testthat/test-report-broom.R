skip_if_not_installed("broom")

test_that("tidy() gives the coefficients and parameters with their intervals", {
  fit <- sgp_fit(y ~ a, mixed_rows(50), basis = ~ z + I(2 * z), kernel = kernel_se())
  table <- broom::tidy(fit, conf.int = TRUE, conf.level = 0.8)
  expect_s3_class(table, "tbl_df")
  expect_named(table, c("term", "estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high"))
  expect_close(table$estimate, coef(fit))
  expect_close(table$p.value, pchisq(coef(fit)^2 / diag(vcov(fit)), 1, lower.tail = FALSE))
  expect_close(table$conf.high, coef(fit) + qnorm(0.9) * sqrt(diag(vcov(fit))))

  parameters <- sgp_parameters(fit, se = TRUE)
  whole <- broom::tidy(fit, conf.int = TRUE, component = "all")
  expect_identical(whole$term, c(names(coef(fit)), parameters$parameter))
  expect_close(whole$std.error[-(1:3)], parameters$std.error)
  expect_close(whole$conf.low[-(1:3)], confint(fit, parameters$parameter)[, 1])

  empty <- sgp_fit(y ~ x, sine_rows(20), basis = ~0, kernel = kernel_se(1, 1), sigma = 0.1)
  expect_identical(broom::tidy(empty, conf.int = TRUE), table[0, ])
})

test_that("glance() and augment() work for every method", {
  rows <- mixed_rows(40)
  for (method in every_method) {
    fit <- fit_by(method, y ~ a + offset(o), rows, kernel = kernel_se(1, 1), sigma = 0.3, weights = w)
    expect_close(
      unlist(broom::glance(fit)[c("sigma", "logLik", "AIC", "BIC", "nobs")]),
      c(0.3, logLik(fit), AIC(fit), BIC(fit), nobs(fit))
    )
    table <- broom::augment(fit, se_fit = TRUE, interval = "prediction", conf.level = 0.8)
    expected <- predict(fit, se.fit = TRUE, interval = "prediction", level = 0.8)
    expect_close(as.matrix(table[c(".fitted", ".lower", ".upper")]), expected$fit)
    expect_close(table$.se.fit, expected$se.fit)
    expect_close(table$.resid, residuals(fit))
    expect_close(broom::augment(fit, newdata = rows, interval = "pred", weights = ~w, conf.level = 0.8)$.upper,
                 table$.upper)
  }
})

test_that("augment() lines up with rows that were left out", {
  rows <- transform(sine_rows(20), y = exp(y), label = letters[1:20])
  rows$x[3] <- NA
  fit <- sgp_fit(log(y) ~ x, rows, subset = label != "e", kernel = kernel_se(1, 1), sigma = 0.1)
  table <- broom::augment(fit, rows)
  expect_identical(table$label, rows$label)
  expect_identical(which(is.na(table$.fitted)), c(3L, 5L))
  expect_close(na.omit(table$.resid), residuals(fit))
  expect_close(broom::augment(fit, rows[-c(3, 5), ])$.resid, residuals(fit))
  expect_snapshot(broom::augment(fit, rows[20:1, ]), error = TRUE)

  expect_close(broom::augment(fit, newdata = rows)$.resid, log(rows$y) - predict(fit, rows))
  expect_named(broom::augment(fit, newdata = rows[1, "x", drop = FALSE]), c("x", ".fitted"))
  expect_identical(nrow(broom::augment(fit, newdata = rows[0, ], interval = "confidence")), 0L)
})

test_that("augment() takes matrices and row names, and needs newdata for a fit without rows", {
  inputs <- as.matrix(mtcars[c("wt", "hp")])
  fit <- sgp_fit(inputs, mtcars$mpg, kernel = kernel_se(c(1, 100), 5), sigma = 2, method = "fic", inducing = 5)
  table <- broom::augment(fit, newdata = inputs)
  expect_identical(table$.rownames, rownames(mtcars))
  expect_close(table$.fitted, fitted(fit))
  expect_error(broom::augment(axe_data.sgp_fit(fit)), class = "sgp_no_rows_error")
})

test_that("augment() gives a family's response or its link", {
  rows <- family_rows(40)
  for (formula in c(class ~ a, cbind(count, 3) ~ a)) {
    fit <- sgp_fit(formula, rows, kernel = kernel_se(1, 1), family = binomial())
    for (table in list(broom::augment(fit), broom::augment(fit, rows), broom::augment(fit, newdata = rows))) {
      expect_close(table$.fitted, fitted(fit))
      expect_close(table$.resid, residuals(fit))
    }
  }
  table <- broom::augment(fit, type.predict = "link")
  expect_close(table$.fitted, predict(fit, type = "link"))
  expect_false(".resid" %in% names(table))
})

test_that("ratios and residuals follow the conventions of glm()", {
  fit <- sgp_fit(count ~ a, family_rows(60), basis = ~z, kernel = kernel_se(1, 1), family = poisson())
  plain <- generics::tidy(fit, conf.int = TRUE)
  ratios <- c("estimate", "conf.low", "conf.high")
  expect_equal(generics::tidy(fit, conf.int = TRUE, exponentiate = TRUE), replace(plain, ratios, exp(plain[ratios])))
  for (type in c("pearson", "deviance")) {
    expect_close(generics::augment(fit, type.predict = "link", type.residuals = type)$.resid, residuals(fit, type))
  }
  expect_warning(generics::tidy(fit, robust = TRUE), class = "sgp_unused_argument_warning")
})

test_that("group terms are tidied as by broom.mixed, and left out of augment() on request", {
  rows <- trial_rows()
  fit <- sgp_fit(y ~ (x | id), rows, basis = ~x, prior = "none")
  table <- generics::tidy(fit, effects = c("fixed", "ran_pars"))
  expect_identical(table$term[-(1:2)], c("sd__(Intercept)", "sd__x", "cor__(Intercept).x", "sd__Observation"))
  expect_close(table$estimate[c(1:2, 6)], c(coef(fit), sigma(fit)))
  expect_close(generics::tidy(fit, effects = "ran_vals")$estimate, unlist(ranef.sgp_fit(fit)$id))
  expect_close(generics::augment(fit, re.form = NA)$.resid, rows$y - cbind(1, rows$x) %*% coef(fit))
})
