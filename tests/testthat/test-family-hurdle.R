rows <- joint_rows()
new <- rows[1:5, ]
fit <- fixed_hurdle(y ~ u + v + offset(log(effort)), basis = ~g)
present <- fixed_hurdle(y > 0 ~ u + v, family = binomial(), basis = ~g)
amount <- fixed_hurdle(y ~ u + v + offset(log(effort)), rows[rows$y > 0, ], Gamma("log"), basis = ~g)

test_that("a hurdle is its two parts, and only the positive one takes the offset", {
  expect_equal(c(logLik(fit)), c(logLik(present) + logLik(amount)))
  expect_equal(attr(logLik(fit), "df"), 7)
  expect_identical(nobs(fit), nrow(rows))
  expect_equal(predict(fit, new), predict(present, new) * predict(amount, new))
  expect_equal(unname(coef(fit)), unname(c(coef(present), coef(amount))))
  expect_equal(unname(vcov(fit)[4:6, ]), unname(cbind(0, 0, 0, vcov(amount))))
  links <- predict(fit, new, type = "link", interval = "confidence")
  expect_equal(links$upr[, "positive"], predict(amount, new, type = "link", interval = "confidence")[, "upr"])
  expect_equal(predict(fit, transform(new, effort = 2 * effort)), 2 * predict(fit, new))
})

test_that("under cloglog both parts take the offset, and a row without exposure is 0", {
  counts <- fixed_hurdle(n ~ u + v + offset(log(effort)), family = family_hurdle(poisson(), "cloglog"))
  seen <- fixed_hurdle(n > 0 ~ u + v + offset(log(effort)), family = binomial("cloglog"))
  expect_equal(predict(counts, new, type = "link")[, "presence"], predict(seen, new, type = "link"))
  empty <- transform(new, effort = 0)
  for (interval in c("confidence", "prediction")) expect_true(all(predict(counts, empty, interval = interval) == 0))
  expect_true(all(simulate(counts, 20, 1, empty) == 0))
})

test_that("under a kernel that is next to nothing, a count hurdle is the classical one", {
  faint <- sgp_fit(n ~ u, rows,
    basis = ~v, kernel = kernel_se(1, 1e-4), family = family_hurdle(poisson()), prior = "none"
  )
  above <- rows[rows$n > 0, ]
  truncated <- nlminb(c(0, 0), function(beta) {
    mu <- exp(beta[1L] + beta[2L] * above$v)
    -sum(dpois(above$n, mu, log = TRUE) - log(-expm1(-mu)))
  })
  zeros <- glm(n > 0 ~ v, binomial(), rows)
  expect_equal(unname(coef(faint)), unname(c(coef(zeros), truncated$par)), tolerance = 0.02)
  expect_equal(c(logLik(faint)), c(logLik(zeros)) - truncated$objective, tolerance = 1e-4)
})

test_that("intervals, averages and scores are those of the fit's draws", {
  links <- simulate(fit, 4000, 1, new, latent = TRUE)
  means <- plogis(as.matrix(links$presence)) * exp(as.matrix(links$positive))
  limits <- function(draws) t(apply(draws, 1L, quantile, c(0.05, 0.95)))
  band <- predict(fit, new, interval = "confidence", level = 0.9, se.fit = TRUE)
  expect_equal(band$fit[, -1L], limits(means), tolerance = 0.05, ignore_attr = TRUE)
  expect_equal(band$se.fit, apply(means, 1L, sd), tolerance = 0.05)
  total <- sgp_average(fit, new, total = TRUE, level = 0.9)
  expect_equal(total$estimate, sum(band$fit[, "fit"]))
  expect_equal(c(total$conf.low, total$conf.high), c(limits(t(colSums(means)))), tolerance = 0.03)

  draws <- as.matrix(simulate(fit, 4000, 1, new))
  expect_equal(rowMeans(draws == 0), 1 - predict(present, new), tolerance = 0.05)
  expect_equal(predict(fit, new, interval = "prediction", level = 0.9)[, -1L], limits(draws),
    tolerance = 0.05, ignore_attr = TRUE
  )
  share <- mean(rows$y > 0)
  parts <- sgp_score(present, rows)$log_score + share * sgp_score(amount, rows[rows$y > 0, ])$log_score
  expect_equal(sgp_score(fit, rows)$log_score, parts)
  expect_equal(sgp_score(fit)$log_score, sgp_score(present)$log_score + share * sgp_score(amount)$log_score)
  expect_equal(deviance(fit), deviance(present) + deviance(amount))
  expect_gt(ks.test(residuals(fit, "quantile"), "pnorm")$p.value, 0.05)
})

test_that("a row or a group is left out of both parts, whether or not it is zero", {
  refit <- function(out) predict(update(fit, data = rows[!out, ]), rows[out, ])
  loo <- sgp_loo(fit)
  for (row in c(which(rows$y == 0)[1L], which(rows$y > 0)[1L])) {
    expect_equal(loo$fit[row], unname(refit(seq_len(nrow(rows)) == row)), tolerance = 0.03)
  }
  patch <- rows$v > 0.7
  expect_equal(sgp_loo(fit, patch)$fit[patch], unname(refit(patch)), tolerance = 0.1)
})

test_that("a level with only zeros is an average row of the positive part, whichever is the baseline", {
  rows$y[rows$g == "a"] <- 0
  link <- function(levels) {
    fit <- fixed_hurdle(data = transform(rows, g = factor(g, levels)), basis = ~g)
    expect_identical(sum(is.na(coef(fit))), 1L)
    predict(fit, data.frame(u = 0.5, v = 0.5, g = c("a", "b", "c")), type = "link")[, "positive"]
  }
  first <- link(c("a", "b", "c"))
  expect_equal(link(c("c", "b", "a")), first, tolerance = 1e-3)
  expect_equal(first[[1L]], weighted.mean(first[-1L], table(rows$g[rows$y > 0])[-1L]))
})

test_that("both parts take the weights", {
  rows$w <- rep_len(1:2, nrow(rows))
  counts <- function(...) sgp_fit(n ~ site, ..., kernel = kernel_se(2, 1), family = family_hurdle(poisson()))
  expect_equal(predict(counts(rows, weights = w), new), predict(counts(rows[rep(seq_len(nrow(rows)), rows$w), ]), new),
    tolerance = 0.01
  )
})

test_that("a response that is not for a hurdle is told what is", {
  refused <- function(code, words) expect_error(code, words, class = "sgp_error", fixed = TRUE)
  refused(fixed_hurdle(y + 1 ~ u), "has no zeros")
  refused(fixed_hurdle(0 * y ~ u), "is 0 in every row")
  refused(fixed_hurdle(y - 1 ~ u), "a negative value")
  refused(fixed_hurdle(family = family_hurdle(poisson())), "a fractional count")
  refused(fixed_hurdle(k ~ u), "family_multinomial()")
  refused(fixed_hurdle(family = Gamma("log")), "family_hurdle()")
  refused(family_hurdle(binomial()), "must be amounts or counts")
})
