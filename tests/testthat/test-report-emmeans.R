test_that("marginal means, contrasts and trends follow from the joint covariance", {
  skip_if_not_installed("emmeans")
  rows <- mixed_rows(40)
  for (method in every_method) {
    fit <- fit_by(method, y ~ a + g + offset(o), rows, basis = ~ poly(z, 2), kernel = kernel_se(1, 1), sigma = 0.2)
    means <- suppressMessages(emmeans::emmeans(fit, ~g, at = list(a = c(1, 9))))
    grid <- expand.grid(a = c(1, 9), g = levels(rows$g), o = mean(rows$o), z = mean(rows$z))
    shares <- model.matrix(~ 0 + g, grid) / 2
    expect_close(summary(means)$emmean, crossprod(shares, predict(fit, grid)), info = method)
    expect_close(vcov(means), covariance_of_sums(fit, grid, shares), info = method)
  }
  fit <- unit_fit(y ~ a, rows)
  found <- summary(emmeans::emtrends(fit, ~1, "a", delta.var = 1e-4))
  expected <- predict(fit, list(a = mean(rows$a)), type = "gradient", se.fit = TRUE)
  expect_close(c(found$a.trend, found$SE), c(expected$fit, expected$se.fit), 1e-3)
})

test_that("emmeans undoes a transformed response, and takes `data` for a fit without rows", {
  skip_if_not_installed("emmeans")
  rows <- transform(mixed_rows(40), y = exp(y))
  fit <- without_rows(unit_fit(log(y) ~ g, rows, method = "fic", inducing = 3))
  found <- summary(emmeans::emmeans(fit, ~g, data = rows), type = "response")
  expect_close(found$response, exp(predict(fit, list(g = levels(rows$g)))))
})

test_that("under a family, means are those of the link until the response is asked for", {
  skip_if_not_installed("emmeans")
  fit <- sgp_fit(class ~ g, family_rows(60), kernel = kernel_se(1, 1), family = binomial())
  link <- predict(fit, list(g = c("p", "q", "r")), type = "link")
  expect_close(summary(emmeans::emmeans(fit, ~g))$emmean, link)
  expect_close(summary(emmeans::emmeans(fit, ~g), type = "response")$prob, plogis(link))
})

test_that("group terms are left out, as for lmer()", {
  skip_if_not_installed("emmeans")
  skip_if_not_installed("lme4")
  rows <- trial_rows()
  mixed <- lme4::lmer(y ~ arm + x + (1 | id), rows)
  expected <- summary(emmeans::emmeans(mixed, ~arm, lmer.df = "asymptotic"))
  for (data in list(rows, transform(rows, id = as.integer(id)))) {
    fit <- sgp_fit(y ~ (1 | id), data, basis = ~ arm + x, prior = "none", reml = TRUE)
    means <- summary(emmeans::emmeans(fit, ~arm))
    expect_close(c(means$emmean, means$SE), c(expected$emmean, expected$SE), 1e-3)
  }
  expect_equal(summary(emmeans::emmeans(fit, ~arm, exclude = "id")), means)
  each <- summary(emmeans::ref_grid(fit, re.form = NULL, nesting = NULL))
  expect_close(each$prediction, predict(fit, transform(each, id = as.integer(as.character(id)))))
  without_first <- suppressMessages(emmeans::emmeans(fit, ~arm, exclude = 1))
  expect_close(summary(without_first)$SE, means$SE)
  expect_error(emmeans::emmeans(fit, ~arm, vcov. = diag(3)), "vcov.", class = "sgp_error")
})

test_that("offsets, coded factors, weights and joint tests are those of glm()", {
  skip_if_not_installed("emmeans")
  rows <- withr::with_seed(1, data.frame(
    code = sample(c(4, 6, 8), 90, TRUE), arm = gl(2, 45), x = runif(90), days = runif(90, 50, 500), w = rpois(90, 2) + 1
  ))
  rows$y <- withr::with_seed(2, rpois(90, rows$days * rows$code / 100))
  plain <- glm(y ~ factor(code) + arm + offset(log(days)), poisson(), rows, weights = w)
  fit <- sgp_fit(y ~ x + offset(log(days)), rows,
    basis = ~ factor(code) + arm, kernel = kernel_se(1, 1e-4), family = poisson(), weights = w
  )
  for (weights in c("equal", "proportional")) {
    both <- lapply(list(fit, plain), function(model) {
      summary(emmeans::emmeans(model, ~arm, offset = log(2), weights = weights), type = "response")
    })
    expect_close(c(both[[1]]$rate, both[[1]]$SE), c(both[[2]]$rate, both[[2]]$SE), 1e-3)
  }
  at_one <- summary(emmeans::emmeans(fit, ~code, at = list(days = 1)))
  expect_close(at_one$emmean, summary(emmeans::emmeans(plain, ~code, offset = 0))$emmean, 1e-3)
  tests <- emmeans::joint_tests(fit)
  expected <- emmeans::joint_tests(emmeans::emmeans(plain, ~ code + arm))
  expect_close(tests$F.ratio[match(c("code", "arm"), tests$`model term`)], expected$F.ratio[1:2], 0.01)
  expect_false("(confounded)" %in% tests$`model term`)
})

test_that("joint tests cover the interactions of the kernel's inputs, and dates are held at their mean", {
  skip_if_not_installed("emmeans")
  fit <- sgp_fit(len ~ factor(dose) + supp, ToothGrowth, kernel = kernel_se(1, 5), sigma = 4)
  expect_setequal(emmeans::joint_tests(fit)$`model term`, c("dose", "supp", "dose:supp"))
  rows <- transform(mixed_rows(30), day = as.Date("2020-01-01") + 1:30)
  fit <- unit_fit(y ~ day, rows, basis = ~g)
  expect_close(
    summary(emmeans::emmeans(fit, ~g))$emmean, predict(fit, data.frame(day = mean(rows$day), g = levels(rows$g)))
  )
})

test_that("a prediction interval has each row's own noise, or none", {
  skip_if_not_installed("emmeans")
  rows <- mixed_rows(60)
  fit <- sgp_fit(y ~ a, rows, basis = ~g, kernel = kernel_se(1, 1), sigma = ~g, prior = "none")
  intervals <- predict(emmeans::emmeans(fit, ~g), interval = "prediction")
  expected <- predict(fit, data.frame(a = mean(rows$a), g = levels(rows$g)), interval = "prediction")
  expect_close(intervals$upper.PL, expected[, "upr"])
  averaged <- emmeans::emmeans(fit, ~g, at = list(a = 1:2))
  # Later versions of emmeans warn and give nothing, where earlier ones give NA.
  expect_false(any(is.finite(suppressWarnings(predict(averaged, interval = "prediction"))$upper.PL)))
})

test_that("the log of a censored time is undone", {
  skip_if_not_installed("emmeans")
  skip_if_not_installed("survival")
  rows <- transform(mixed_rows(40), time = exp(y), status = z < 1)
  fit <- unit_fit(survival::Surv(log(time), status) ~ g, rows)
  means <- summary(emmeans::emmeans(fit, ~g), type = "response")
  expect_close(means$response, exp(predict(fit, list(g = levels(rows$g)))))
})
