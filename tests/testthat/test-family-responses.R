# Under a kernel that is next to nothing, a fit is the classical model.
classical_fit <- function(formula, rows, basis, ...) {
  sgp_fit(formula, rows, basis = basis, kernel = kernel_se(1, 1e-4), prior = "none", ...)
}

wave_rows <- function(n) {
  withr::with_seed(1, {
    rows <- data.frame(x = runif(n))
    link <- 2 * sin(5 * rows$x)
    rows$rank <- cut(link + rlogis(n), c(-Inf, -1, 0.5, 2, Inf), letters[1:4], ordered_result = TRUE)
    rows$share <- round(rbeta(n, 4 * plogis(link), 4 * plogis(-link)), 2)
    rows$value <- link + rnorm(n, sd = 0.5)
    cbind(rows, seen = rows$value > 0, reading = pmax(rows$value, 0))
  })
}

test_that("ordered classes with frequencies are polr()'s, under both links", {
  for (link in c("logit", "probit")) {
    peer <- MASS::polr(Sat ~ Infl + Cont, MASS::housing, Freq, method = if (link == "logit") "logistic" else link)
    fit <- sgp_fit(Sat ~ Type, MASS::housing,
      basis = ~ Infl + Cont, kernel = kernel_se(1, 1e-4), prior = "none", family = family_ordinal(link), weights = Freq
    )
    expect_close(logLik(fit), logLik(peer), 1e-5)
    expect_close(coef(fit)[-1], coef(peer), 2e-3)
    expect_close(summary(fit)$family_details$Cutpoints - coef(fit)[[1]], peer$zeta, 2e-3)
    expect_close(predict(fit), fitted(peer), 5e-3)
    expect_identical(as.character(predict(fit, type = "class")), as.character(predict(peer)))
  }
})

test_that("two ordered classes are the binomial, and reversing the order mirrors a fit", {
  rows <- wave_rows(60)
  fit_to <- function(formula, family) {
    sgp_fit(formula, rows, kernel = kernel_se(0.3, 2), family = family, prior = "none")
  }
  two <- predict(fit_to(factor(rank > "b") ~ x, family_ordinal()))
  expect_close(two[, 2], predict(fit_to(rank > "b" ~ x, binomial())), 1e-3)
  reversed <- fit_to(ordered(rank, letters[4:1]) ~ x, family_ordinal())
  expect_close(predict(reversed)[, 4:1], predict(fit_to(rank ~ x, family_ordinal())), 5e-3)
})

test_that("left, right and interval censoring are survreg()'s", {
  skip_if_not_installed("survival")
  rows <- transform(wave_rows(80), status = 2 - seen, low = ifelse(seen, floor(value), NA))
  rows$high <- ifelse(rows$seen, ifelse(rows$low > 1, NA, rows$low + 1), 0)
  rows$held <- survival::Surv(rows$reading, rows$seen, type = "left")
  responses <- alist(survival::Surv(-reading, 3 - status), survival::Surv(low, high, type = "interval2"), held)
  for (response in responses) {
    formula <- eval(bquote(.(response) ~ x))
    peer <- survival::survreg(formula, rows, dist = "gaussian")
    fit <- classical_fit(formula, rows, ~x)
    expect_close(logLik(fit), logLik(peer), 1e-5)
    expect_close(c(coef(fit), sigma(fit)), c(coef(peer), peer$scale), 5e-3)
    # Alone, a censored row is still read as censored.
    each <- vapply(c(which.min(rows$value), which.max(rows$value)), function(i) sgp_score(fit, rows[i, ])$log_score, 0)
    expect_close(mean(each), sgp_score(fit, rows[c(which.min(rows$value), which.max(rows$value)), ])$log_score)
  }
})

test_that("a Surv() with nothing censored is the Gaussian fit, and its units do not matter", {
  skip_if_not_installed("survival")
  rows <- wave_rows(50)
  fit_to <- function(formula) sgp_fit(formula, rows, kernel = kernel_matern(2.5), prior = "none")
  expect_close(predict(fit_to(survival::Surv(value) ~ x)), predict(fit_to(value ~ x)), 2e-3)
  fits <- lapply(c(1, 1e6), function(unit) fit_to(survival::Surv(unit * reading, seen, type = "left") ~ x))
  expect_close(predict(fits[[2]]) / 1e6, predict(fits[[1]]), 2e-3)
})

test_that("exact zeros and ones of a share are censored at half its step", {
  rows <- wave_rows(120)
  expect_true(all(0:1 %in% rows$share))
  best <- nlminb(c(0, 0, 1), function(p) {
    mean <- plogis(p[1] + p[2] * rows$x)
    -sum(mapply(oracle_beta_density, rows$share, exp(p[3]) * mean, exp(p[3]) * (1 - mean), 0.005))
  })
  fit <- classical_fit(share ~ x, rows, ~x, family = family_beta())
  expect_close(logLik(fit), -best$objective, 1e-4)
  expect_close(c(coef(fit), log(sgp_parameters(fit)$estimate[3])), best$par, 5e-3)
  limit <- function(y) settled_beta(list(), y, "y")$limit
  shares <- list(c(0, 0.15, 0.52), c(0, 0.05, 0.25, 1), c(0, 1 / 7, 1 / 3))
  expect_equal(vapply(shares, limit, 0), c(0.005, 0.025, 1 / 14))
})

test_that("each response is a whole model by default, by other methods and from shards", {
  skip_if_not_installed("survival")
  rows <- wave_rows(90)
  cases <- list(
    list(rank ~ x, family_ordinal()), list(share ~ x, family_beta()),
    list(survival::Surv(reading, seen, type = "left") ~ x, gaussian())
  )
  for (case in cases) {
    fit <- sgp_fit(case[[1]], rows, family = case[[2]])
    mean <- predict(fit, rows, type = "mean")
    expect_gt(cor(mean, sin(5 * rows$x)), 0.93)
    expect_gt(ks.test(residuals(fit, "quantile"), "pnorm")$p.value, 0.05)
    expect_gt(sgp_score(fit)$log_score, sgp_score(fit, rows)$log_score)
    expect_close(sgp_average(fit, rows, type = "mean")$estimate, mean(mean))
    expect_lt(abs(mean(data.matrix(simulate(fit, 50, 1))) - mean(mean)), 0.05 * diff(range(mean)))
    shards <- sgp_shards(split(rows, 1:2), identity)
    sharded <- sgp_fit(case[[1]], shards, family = case[[2]], inducing = 15, prior = "none")
    by_neighbors <- sgp_fit(case[[1]], rows, family = case[[2]], neighbors = 20, prior = "none")
    for (other in list(sharded, by_neighbors)) expect_close(predict(other, rows, type = "mean"), mean, 0.08)
  }
})

test_that("the probabilities of classes add up, and lie within their intervals", {
  rows <- wave_rows(60)
  fit <- sgp_fit(rank ~ x, rows, family = family_ordinal())
  new <- data.frame(x = c(0.2, NA, 0.9, 3))
  bands <- lapply(predict(fit, new, interval = "confidence")[c("fit", "se.fit", "lwr", "upr")], function(x) x[-2, ])
  expect_equal(unname(rowSums(bands$fit)), rep(1, 3))
  expect_true(all(bands$lwr <= bands$fit & bands$fit <= bands$upr & bands$se.fit > 0))
  expect_close(drop(bands$fit %*% 1:4), predict(fit, new, type = "mean")[-2], 1e-5)
  average <- sgp_average(fit, new[-2, , drop = FALSE])
  expect_identical(as.character(average$class), letters[1:4])
  expect_close(average$estimate, colMeans(bands$fit))
  loo <- as.matrix(sgp_loo(fit)[paste0("prob_", letters[1:4])])
  expect_close(-mean(log(loo[cbind(1:60, rows$rank)])), sgp_score(fit)$log_score, 1e-5)
})

test_that("a response given to the wrong family is sent to the right one", {
  skip_if_not_installed("survival")
  rows <- wave_rows(30)
  sent_to <- function(formula, family, advice) {
    expect_error(sgp_fit(formula, rows, family = family), advice, fixed = TRUE, class = "sgp_error")
  }
  for (family in list(gaussian, binomial, poisson)) sent_to(rank ~ x, family, "family_ordinal()")
  sent_to(survival::Surv(reading, seen) ~ x, poisson, "drop `family`")
  sent_to(survival::Surv(x - 1, x, seen) ~ x, gaussian, "\"counting\"")
  sent_to(share ~ x, binomial, "family_beta()")
  sent_to(as.integer(seen) ~ x, family_beta, "binomial()")
  sent_to(as.integer(rank) ~ x, family_ordinal, "ordered()")
  sent_to(survival::Surv(x, x < 0) ~ x, gaussian, "same side in every row")
  expect_error(sgp_fit(survival::Surv(reading, seen) ~ x, rows, method = "vfe"), "censored", class = "sgp_error")
})

test_that("a mean lies within its interval however uncertain the link, and fitted values add up", {
  weeks <- withr::with_seed(1, data.frame(week = 1:40, y = rpois(40, 300 * exp(-((1:40 - 10) / 4)^2))))
  rare <- withr::with_seed(1, data.frame(week = runif(120, 1, 40), y = rep(1:0, c(2, 118))))
  for (case in list(list(weeks, poisson()), list(rare, poisson()), list(rare, binomial("probit")))) {
    fit <- sgp_fit(y ~ week, case[[1]], family = case[[2]])
    band <- predict(fit, data.frame(week = -20:80), interval = "confidence")
    expect_true(all(band[, "lwr"] <= band[, "fit"] & band[, "fit"] <= band[, "upr"]))
    expect_lt(abs(log(sgp_score(fit, case[[1]])$bias)), 0.35)
    expect_close(sgp_score(fit, case[[1]])$bias, sum(fitted(fit)) / sum(case[[1]]$y))
  }
})

test_that("a row without exposure has no events", {
  rows <- transform(wave_rows(30), people = 50, y = round(20 * share))
  fit <- sgp_fit(y ~ x + offset(log(people)), rows, kernel = kernel_se(0.3, 1), family = family_negbin())
  new <- data.frame(x = 0.5, people = c(0, 50), y = c(0, 9))
  for (interval in c("confidence", "prediction")) expect_true(all(predict(fit, new, interval = interval)[1, ] == 0))
  expect_true(all(simulate(fit, 5, 1, newdata = new)[1, ] == 0))
  expect_identical(sgp_score(fit, new), sgp_score(fit, new[2, ]))
  expect_error(predict(sgp_fit(y ~ x + offset(log(people)), rows), new), "finite", class = "sgp_error")
})

test_that("a family's parameters are averaged over, each with the link that it was drawn with", {
  rows <- withr::with_seed(2, data.frame(x = 1:10, y = rgamma(10, 2, 2)))
  fit <- sgp_fit(y ~ x, rows, family = Gamma("log"))
  component <- component_of(fit)
  new <- data.frame(x = 4.5, y = 6)
  links <- drawn_moments(component, prediction_points(component, new), own_request(component))
  densities <- vapply(links, function(link) {
    exp(oracle_tilted(fit_family(component), link$values, 6, 1, link$mean, link$variance)$log_mass)
  }, 0)
  expect_close(sgp_score(fit, new)$log_score, -log(mean(densities)), 1e-5)
  expect_close(sigma(fit)^2, mean(vapply(links, function(link) link$values[["dispersion"]], 0)))
  draws <- simulate(fit, 48, 1, newdata = data.frame(x = rep(4.5, 2000)))
  dispersions <- vapply(draws, function(y) var(y) / mean(y)^2, 0)
  expect_gt(max(dispersions) / min(dispersions), 2)
  expect_close(mean(dispersions), sigma(fit)^2, 0.05)
})
