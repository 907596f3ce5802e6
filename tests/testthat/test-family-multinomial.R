rows <- joint_rows()
new <- rows[1:5, ]
fit <- fixed_classes()

test_that("each class's component is its binomial fit, and the probabilities add up to 1", {
  mid <- fixed_hurdle(k == "mid" ~ u + v, family = binomial())
  expect_equal(predict(fit, new, type = "link")[, "mid"], predict(mid, new, type = "link"))
  band <- predict(fit, data.frame(u = seq(-2, 3, by = 0.25), v = 0.5), interval = "confidence")
  expect_identical(colnames(band$fit), levels(rows$k))
  expect_equal(unname(rowSums(band$fit)), rep(1, 21L))
  expect_true(all(band$lwr <= band$fit & band$fit <= band$upr & band$se.fit > 0))
  expect_equal(colSums(fitted(fit)), c(table(rows$k)), tolerance = 0.03)
  likeliest <- predict(fit, data.frame(u = 0:1, v = 0.5), type = "class")
  expect_identical(unname(likeliest), factor(c("low", "high"), levels(rows$k)))
  expect_identical(dim(predict(fit, new[0L, ], se.fit = TRUE)$se.fit), c(0L, 3L))
})

test_that("the order of the classes does not matter", {
  reversed <- fixed_classes(factor(k, rev(levels(k))) ~ u + v)
  expect_equal(predict(reversed, new)[, levels(rows$k)], predict(fit, new))
  expect_equal(logLik(reversed), logLik(fit))
  expect_equal(residuals(reversed, "quantile"), residuals(fit, "quantile"))
})

test_that("two classes give the binomial fit, and the classes' shares give their own likelihood", {
  two <- fixed_classes(factor(u + v > 2 * (effort - 1.5)) ~ u + v)
  binomial <- fixed_hurdle(u + v > 2 * (effort - 1.5) ~ u + v, family = binomial())
  expected <- predict(binomial, new, se.fit = TRUE)
  predicted <- predict(two, new, se.fit = TRUE)
  expect_equal(predicted$fit[, "TRUE"], expected$fit, tolerance = 0.01)
  expect_equal(predicted$se.fit[, "TRUE"], expected$se.fit, tolerance = 0.01)

  shares <- sgp_fit(k ~ u, rows, basis = ~g, kernel = kernel_se(1, 1e-4), family = family_multinomial(), prior = "none")
  counts <- table(rows$g, rows$k)
  expect_equal(c(logLik(shares)), sum(counts * log(proportions(counts, 1L))), tolerance = 1e-4)
  expect_equal(attr(logLik(shares), "df"), 6)
})

test_that("probabilities that already add up to 1 are not moved", {
  chances <- rbind(c(0.9, 0.07, 0.03), c(1e-9, 0.5, 0.5 - 1e-9))
  expect_equal(balanced_log_odds(qlogis(chances)), qlogis(chances))
  expect_equal(balanced_log_odds(qlogis(chances) + c(-20, 3)), qlogis(chances))
})

test_that("draws have the predicted probabilities, and like rows are drawn together", {
  draws <- simulate(fit, 4000, 1, new[c(1:5, 5L), ])
  expect_identical(levels(draws$sim_1), levels(rows$k))
  codes <- vapply(draws, as.integer, integer(6L))
  shares <- t(apply(codes[1:5, ], 1L, tabulate, 3L)) / 4000
  expect_lt(max(abs(shares - predict(fit, new))), 0.025)

  far <- data.frame(u = rep(5, 200L), v = 5)
  low <- colMeans(vapply(simulate(fit, 400, 1, far), `==`, logical(200L), "low"))
  expect_equal(sd(low), predict(fit, far[1L, ], se.fit = TRUE)$se.fit[[1L, "low"]], tolerance = 0.3)
})

test_that("an average has a row for each class", {
  shares <- sgp_average(fit, rows, by = "g")
  expect_identical(shares$class, rep(factor(levels(rows$k), levels(rows$k)), 3L))
  expect_equal(shares$estimate, c(t(rowsum(predict(fit, rows), rows$g))) / 30)
  one <- sgp_average(fit, new[1L, ])
  expect_equal(one$std.error, c(predict(fit, new[1L, ], se.fit = TRUE)$se.fit), tolerance = 0.15)
})

test_that("scores, residuals and left-out rows are of the classes", {
  own <- cbind(seq_len(nrow(rows)), as.integer(rows$k))
  expect_named(sgp_score(fit), c("n", "log_score", "brier", "accuracy"))
  expect_equal(sgp_score(fit, rows)$log_score, -mean(log(predict(fit, rows)[own])))
  expect_equal(deviance(fit), -2 * sum(log(fitted(fit)[own])))
  expect_equal(residuals(fit)[own], 1 - fitted(fit)[own])
  expect_gt(ks.test(residuals(fit, "quantile"), "pnorm")$p.value, 0.05)
  loo <- unlist(sgp_loo(fit)[1L, paste0("prob_", levels(rows$k))], use.names = FALSE)
  expect_equal(loo, c(predict(update(fit, data = rows[-1L, ]), rows[1L, ])), tolerance = 0.02)
})

test_that("what classes cannot give is refused", {
  refused <- function(code, words) expect_error(code, words, class = "sgp_error", fixed = TRUE)
  refused(predict(fit, new, interval = "prediction"), "have no order")
  refused(sgp_average(fit, type = "mean"), "have no order")
  refused(fixed_classes(k ~ u + offset(v)), "offset()")
  refused(fixed_classes(n ~ u), "factor()")
  refused(fixed_classes(data = rows[rows$k == "low", ]), "only one class")
  refused(fixed_hurdle(k ~ u, family = binomial()), "family_multinomial()")
})

test_that("the prior expects more signal of a class's inputs than of its groups, or of a proportion's", {
  centers <- function(formula, family) {
    fit <- sgp_fit(formula, rows, kernel = kernel_se(0.4), family = family, control = sgp_control(max_iter = 0))
    with(fit_components(fit)[[1L]]$parameters, prior_mean[kind == "sd"])
  }
  usual <- centers(cbind(n, site) ~ u + (1 | g), binomial())
  expect_equal(centers(k ~ u + (1 | g), family_multinomial()) - usual, c(log(1.5 * pi / sqrt(3)), 0))
})
