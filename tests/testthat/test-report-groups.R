expect_like_lmer <- function(theirs, ours, basis, data) {
  peer <- lme4::lmer(theirs, data, REML = FALSE)
  fit <- sgp_fit(ours, data, basis = basis, prior = "none")
  parts <- function(fit) {
    effects <- nlme::ranef(fit)
    list(nlme::fixef(fit), unclass(effects), as.data.frame(effects)[4:5], as.data.frame(nlme::VarCorr(fit)))
  }
  testthat::expect_equal(parts(fit)[1L], parts(peer)[1L], tolerance = 1e-4)
  testthat::expect_equal(parts(fit), parts(peer), tolerance = 5e-3)
}

test_that("effects and variances are lme4's, in its shapes", {
  skip_if_not_installed("lme4")
  sleep <- transform(lme4::sleepstudy, Days = Days + 3)
  expect_like_lmer(Reaction ~ Days + (Days | Subject), Reaction ~ (Days | Subject), ~Days, sleep)
  expect_like_lmer(Reaction ~ Days + (Days || Subject), Reaction ~ (Days || Subject), ~Days, sleep)
  machines <- data.frame(nlme::Machines)
  expect_like_lmer(score ~ Machine + (Machine | Worker), score ~ (Machine | Worker), ~Machine, machines)
  expect_like_lmer(strength ~ (1 | batch / cask), strength ~ (1 | batch / cask), ~1, lme4::Pastes)
  crossed <- diameter ~ (1 | sample) + (1 | plate)
  expect_like_lmer(crossed, crossed, ~1, lme4::Penicillin)
})

test_that("effects beside a kernel, averaged over the parameters, add up to the term", {
  rows <- transform(mixed_rows(48), h = rep_len(c(10, 2, 33), 48))
  rows$count <- round(exp(rows$y / 2))
  fit <- sgp_fit(count ~ a + (z | h:g), rows, family = poisson(), kernel = kernel_se())
  effects <- nlme::ranef(fit, condVar = FALSE)$`h:g`
  expect_identical(head(rownames(effects), 4L), c("2:p", "2:q", "2:r", "10:p"))
  own <- effects[paste0(rows$h, ":", rows$g), ]
  expect_close(own$`(Intercept)` + own$z * rows$z, predict(fit, rows, type = "terms")[, "(z | h:g)"])
  expect_identical(as.data.frame(nlme::VarCorr(fit))$grp, rep("h:g", 3L))
})

test_that("effects and variances print as tables, and need a group", {
  fit <- sgp_fit(distance ~ (age | Subject), data.frame(nlme::Orthodont), basis = ~age, prior = "none")
  expect_snapshot(print(nlme::VarCorr(fit), digits = 2L))
  expect_output(print(nlme::ranef(fit)), "^\\$Subject\n +\\(Intercept\\) +age\nM16")
  expect_error(nlme::ranef(unit_fit(y ~ a, mixed_rows(9))), "needs a group term", class = "sgp_error")
})
