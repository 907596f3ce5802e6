rows <- family_rows(150)
rows <- transform(rows,
  amount = ifelse(class == "yes", exp(y / 2) * w, 0),
  grade = cut(y, c(-Inf, 1.2, 2.2, Inf), c("lo", "mid", "hi"), ordered_result = TRUE)
)
new <- data.frame(a = c(1, 3), z = 0, w = 2)
fit_with <- function(formula, family) sgp_fit(formula, rows, basis = ~z, kernel = kernel_se(1, 1), family = family)
hurdle <- fit_with(amount ~ a + offset(log(w)), family_hurdle())
of_classes <- list(fit_with(grade ~ a, family_ordinal()), fit_with(grade ~ a, family_multinomial()))

test_that("marginaleffects has predict()'s means and probabilities, with their standard errors", {
  local_marginaleffects()
  for (fit in c(list(hurdle), of_classes)) {
    expected <- predict(fit, new, se.fit = TRUE)
    estimates <- marginaleffects::predictions(fit, newdata = new)
    expect_close(c(estimates$estimate, estimates$std.error), c(expected$fit, expected$se.fit), 1e-5)
    differences <- marginaleffects::comparisons(fit, newdata = new[1, ], variables = list(a = 2))
    expect_close(differences$estimate, diff(cbind(expected$fit)))
    expected <- sgp_average(fit, rows[1:20, ])
    expect_ratio_near_one(
      marginaleffects::avg_predictions(fit, newdata = rows[1:20, ])$std.error, expected$std.error, 0.3
    )
  }
  expect_close(marginaleffects::hypotheses(hurdle)$std.error, sqrt(diag(vcov(hurdle))), 1e-5)
  expect_error(marginaleffects::get_predict(hurdle, type = "link"), "sgp_component", class = "sgp_error")
})

test_that("emmeans has them too, and a hurdle's rate", {
  skip_if_not_installed("emmeans")
  for (fit in of_classes) {
    means <- summary(emmeans::emmeans(fit, ~ a + grade, at = list(a = new$a, z = 0), mode = "prob"))
    expected <- predict(fit, new, se.fit = TRUE)
    expect_close(c(means$prob, means$SE), c(expected$fit, expected$se.fit))
  }
  latent <- summary(emmeans::emmeans(of_classes[[1]], ~a, at = list(a = new$a, z = 0)), type = "response")
  expect_close(latent$emmean, predict(of_classes[[1]], new, type = "link"))
  rates <- summary(emmeans::emmeans(hurdle, ~a, at = list(a = new$a, z = 0), offset = log(2)), type = "response")
  expected <- predict(hurdle, new, se.fit = TRUE)
  expect_close(c(rates$response, rates$SE), c(expected$fit, expected$se.fit))
  expect_error(emmeans::emmeans(hurdle, ~a, mode = "zero"), "`mode`")
})

test_that("joint tests of a hurdle name its interactions, and leave nothing confounded", {
  skip_if_not_installed("emmeans")
  tests <- emmeans::joint_tests(hurdle, at = list(a = 1:2, z = 0:1, w = 1))
  expect_setequal(tests$`model term`, c("a", "z", "a:z"))
})

test_that("ggeffects and insight have the same means and probabilities", {
  skip_if_not_installed("ggeffects", "2.0.0")
  for (fit in c(list(hurdle), of_classes)) {
    expected <- cbind(predict(fit, new))
    effects <- ggeffects::predict_response(fit, "a [1, 3]", condition = c(z = 0, w = 2), verbose = FALSE)
    expect_close(effects$predicted, t(expected))
    expect_close(as.data.frame(insight::get_predicted(fit, new, ci = 0.9))$Predicted, expected)
  }
})
