rows <- trial_rows()

test_that("re.form keeps the terms that it keeps in lme4", {
  skip_if_not_installed("lme4")
  mixed <- lme4::lmer(y ~ x + (1 | site / id), rows, REML = FALSE)
  fit <- sgp_fit(y ~ (1 | site / id), rows, basis = ~x, prior = "none")
  for (form in list(NULL, NA, ~0, ~ (1 | site), ~ (1 | id:site), ~ (1 | site / id))) {
    expect_close(predict(fit, rows, re.form = form), predict(mixed, rows, re.form = form), 1e-3)
  }
  expect_close(predict(fit, rows["x"], re.form = NA), fitted(fit, re.form = ~0))
  expect_close(residuals(fit, re.form = NA), rows$y - fitted(fit, re.form = NA))
  expect_close(sgp_score(fit, rows[c("x", "y")], re.form = NA)$mae, mean(abs(residuals(fit, re.form = NA))))
  for (form in list(1, ~ (x | site), ~x)) expect_error(predict(fit, re.form = form), "re.form", class = "sgp_error")
})

test_that("the population has no subject's curve, but keeps the curves of an arm", {
  fit <- sgp_fit(
    y ~ s(x, by = arm) + s(x, by = id) + (1 | id) + (1 | site:arm), rows, control = sgp_control(max_iter = 0)
  )
  terms <- predict(fit, rows, type = "terms")
  expect_close(predict(fit, rows[c("x", "arm")], re.form = NA), rowSums(terms[, c("trend", "s(x, by = arm)")]))
})

test_that("draws leave groups out, or give them new effects", {
  for (method in c("exact", "fic", "vecchia")) {
    fit <- sgp_fit(y ~ x + (1 | id), rows, kernel = kernel_se(1, 1), method = method, prior = "none")
    # The larger grid is drawn a few points at a time.
    for (count in c(4, 1600)) {
      new <- data.frame(x = seq(0, 1, length.out = count), id = c("1", "2"))
      draws <- as.matrix(simulate(fit, 400, 1, new["x"], latent = TRUE, exclude = "id"))[1:4, ]
      expected <- predict(fit, new[1:4, ], se.fit = TRUE, exclude = "id")
      expect_lt(max(abs(rowMeans(draws) - expected$fit) / expected$se.fit), 0.2)
      expect_ratio_near_one(apply(draws, 1, sd), expected$se.fit, 0.12, method)
    }
    draws <- t(simulate(fit, 2000, 1, new[1:3, ], latent = TRUE, re.form = NA))
    expect_close(cov(draws), predict(fit, transform(new[1:3, ], id = c("a", "b", "a")), cov.fit = TRUE)$cov.fit, 0.1)
  }
})
