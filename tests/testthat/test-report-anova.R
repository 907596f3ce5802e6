test_that("anova() tests the likelihood ratio, in either order", {
  rows <- mixed_rows(40)
  small <- sgp_fit(y ~ a, rows, kernel = kernel_se(1))
  large <- update(small, basis = ~ z + g)
  table <- anova(small, large, test = "LRT")
  statistic <- 2 * as.numeric(logLik(large) - logLik(small))
  expect_close(unlist(table[2, 5:7]), c(statistic, 3, pchisq(statistic, 3, lower.tail = FALSE)))
  expect_close(table$AIC, AIC(small, large)$AIC)
  expect_close(table$BIC, -2 * table$logLik + log(40) * c(3, 6))
  expect_equal(unlist(anova(large, small)[2, 5:7]), unlist(table[2, 5:7]))
  expect_true(is.na(anova(small, small)[2, "Pr(>Chisq)"]))
  expect_output(print(table), "Model 2: y ~ a, basis ~z + g, kernel se", fixed = TRUE)
})

test_that("likelihoods that do not compare are refused", {
  rows <- mixed_rows(30)
  fit <- sgp_fit(y ~ a, rows, ~ z + b, kernel_se(1, 1), sigma = 0.5)
  restricted <- update(fit, reml = TRUE)
  subset <- update(fit, method = "sd", inducing = sgp_inducing(rows = 1:10))
  expect_identical(anova(restricted, update(restricted, basis = ~ b + z, sigma = NULL))$Df, c(NA, 1))
  expect_snapshot(error = TRUE, {
    anova(fit, lm(y ~ a, rows))
    anova(fit, subset)
    anova(fit, update(fit, subset = -1))
    anova(fit, update(fit, exp(.) ~ .))
    anova(subset, update(subset, inducing = sgp_inducing(rows = 2:11)))
    anova(fit, restricted)
    anova(restricted, update(restricted, basis = ~ I(2 * z) + b))
  })
})

test_that("under vecchia the fits are compared on one approximation, and agree with the exact test", {
  rows <- mixed_rows(400)
  table <- function(method) {
    fit <- function(formula) fit_by(method, formula, rows, kernel = kernel_matern(2.5), m = 0, k = 10)
    anova(fit(y ~ a + b + g + z), fit(y ~ o + z + g + b + a), fit(y ~ z + g + b + a), fit(y ~ g + b + a))
  }
  found <- table("vecchia")
  expect_gt(found[2, "Pr(>Chisq)"], 0.05)
  expect_lt(abs(found$logLik[1] - found$logLik[3]), 0.05)
  expect_close(found$Chisq[4], table("exact")$Chisq[4], 0.1)
})

test_that("fits that carry a station's lasting effect share their neighbours too", {
  rows <- withr::with_seed(2, {
    rows <- data.frame(east = runif(20), north = runif(20), lasting = rnorm(20), day = rep(1:30, each = 20))
    rows$useless <- runif(600)
    transform(rows, y = lasting + sin(3 * east + day) * cos(4 * north + day / 2) + rnorm(600, sd = 0.3))
  })
  kernel <- kernel_matern(0.5, ard = FALSE, inputs = c("east", "north")) + kernel_matern(0.5)
  small <- sgp_fit(y ~ east + north + day, rows, kernel = kernel, method = "vecchia", neighbors = 4)
  expect_length(point_inputs(component_of(small)$model), 2)
  expect_lt(abs(diff(anova(small, update(small, . ~ . + useless))$logLik)), qchisq(0.95, 1) / 2)
})

test_that("fits that count copies differently are compared on the same rows", {
  rows <- transform(mixed_rows(60)[c(1:60, 1:30), ], o = seq_len(90) %% 7)
  fit <- function(formula, ...) sgp_fit(formula, rows, kernel = kernel_se(2, 1, ard = FALSE), reml = TRUE, ...)
  small <- fit(y ~ a + b)
  large <- fit(y ~ a + b + o)
  expect_equal(c(nobs(small), nobs(large)), c(60, 90))
  expect_error(AIC(small, large), "count the rows differently", class = "sgp_error")
  expect_lt(abs(anova(small, large)$logLik[1] - logLik(fit(y ~ a + b, prior = "none"))), 0.05)
})

test_that("weights that are a survey's for one fit are so for all, and a useless input is not significant", {
  rows <- withr::with_seed(1, {
    rows <- data.frame(g = gl(3, 1, 150), useless = runif(150), w = runif(150, 0.5, 4))
    transform(rows, count = rpois(150, as.integer(g)), class = sample(letters[1:3], 150, TRUE))
  })
  small <- sgp_fit(count ~ g, rows, kernel = kernel_se(), family = poisson(), weights = w)
  fits <- list(small, update(small, . ~ . + useless))
  relative <- lapply(fits, function(fit) update(fit, weights = w / max(w)))
  table <- anova(fits[[1L]], fits[[2L]])
  expect_lt(max(abs(table$logLik - vapply(relative, logLik, 0))), 0.1)
  expect_gt(table[2, "Pr(>Chisq)"], 0.05)

  expect_error(AIC(small, fits[[2L]]), "count the rows differently", class = "sgp_error")
  expect_error(BIC(small, fits[[2L]]), "count the rows differently", class = "sgp_error")
  expect_error(anova(small, relative[[2L]]), "have different weights", class = "sgp_error")
  plain <- glm(count ~ g, poisson(), rows)
  expect_identical(rownames(AIC(small, plain, k = 3)), c("small", "plain"))
  expect_close(AIC(relative[[1L]], relative[[2L]], k = 0)$AIC, -2 * vapply(relative, logLik, 0))
  classes <- update(small, class ~ ., family = family_multinomial())
  expect_error(anova(classes, update(classes, . ~ . + useless)), "count the rows differently", class = "sgp_error")
})

test_that("a smaller vecchia fit left at a poor optimum does not make a useless input significant", {
  rows <- withr::with_seed(1, data.frame(a = runif(400), useless = runif(400), noise = rnorm(400, sd = 0.3)))
  rows$y <- sin(60 * rows$a) + rows$noise
  fit <- function(formula) sgp_fit(formula, rows, kernel = kernel_se(), method = "vecchia", prior = "none")
  small <- fit(y ~ a)
  # All noise and no process, where the likelihood is flat in the kernel's parameters.
  small$model <- with_values(component_of(small)$model, c(100, 1e-4, sd(rows$y)))
  expect_gt(anova(small, fit(y ~ a + useless))[2, "Pr(>Chisq)"], 0.05)
})
