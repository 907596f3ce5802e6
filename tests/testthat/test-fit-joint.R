rows <- joint_rows()
new <- rows[1:5, ]
cases <- list(
  hurdle = function(...) fixed_hurdle(n ~ u + v, family = family_hurdle(poisson()), ...), classes = fixed_classes
)

test_that("results say which component is which", {
  fit <- sgp_fit(y ~ u + v + (1 | site), rows,
    basis = ~g, kernel = joint_kernel(), family = family_hurdle(), prior = "none"
  )
  parts <- c("presence", "positive")
  expect_identical(names(coef(fit)), paste0(rep(parts, each = 3L), ":", c("(Intercept)", "gb", "gc")))
  expect_identical(rownames(drop1(fit)), paste0(parts, ":g"))
  expect_identical(colnames(predict(fit, new, type = "gradient")), paste0(rep(parts, each = 2L), ":", c("u", "v")))
  for (table in list(sgp_parameters(fit), sgp_importance(fit, size = 50), sgp_average(fit, type = "link"))) {
    expect_identical(unique(table$component), parts)
  }
  expect_named(nlme::ranef(fit), parts)
  expect_named(summary(fit)$components, parts)
  expect_output(print(fit), "Component \"positive\": y, above zero", fixed = TRUE)
  expect_output(print(fixed_classes()), "each of one class against the rest")

  positive <- sgp_component(fit, "positive")
  expect_equal(unname(confint(fit, "positive:dispersion")), unname(confint(positive, "dispersion")))
  population <- function(fit) predict(fit, new[c("u", "v", "g")], re.form = NA)
  expect_equal(population(fit), population(sgp_component(fit, 1)) * population(positive))
  expect_error(sgp_component(fit, "zero"), "\"presence\", \"positive\"", class = "sgp_error")
  expect_warning(fixed_hurdle(control = sgp_control(max_iter = 1)), "In the component \"positive\"")
})

test_that("a component is an ordinary fit", {
  fit <- fixed_hurdle(y ~ u + v + offset(log(effort)))
  presence <- sgp_component(fit, "presence")
  expect_identical(deparse(formula(presence)), "y > 0 ~ u + v")
  expect_named(model.frame(presence), c("y > 0", "u", "v"))
  expect_equal(logLik(update(presence)), logLik(presence))
  expect_identical(sgp_score(sgp_component(fit, "positive"), rows)$n, sum(rows$y > 0))
})

test_that("the objective is the sum of the components'", {
  for (family in list(family_hurdle(), family_multinomial())) {
    formula <- if (family$family == "hurdle") y ~ u else k ~ u
    fit <- sgp_fit(formula, rows, kernel = kernel_se(0.4), family = family, prior = "none")
    objective <- sgp_objective(fit)
    expect_equal(c(objective()), -c(logLik(fit)), tolerance = 1e-4)
    point <- log(with(sgp_parameters(fit), estimate[!fixed])) + 0.3
    step <- 1e-3 * seq_along(point)
    change <- c(objective(point + step) - objective(point - step)) / 2
    expect_equal(sum(attr(objective(point), "gradient") * step), change, tolerance = 1e-3)
  }
})

for (name in names(cases)) {
  fit_to <- cases[[name]]
  points <- sgp_inducing(at = expand.grid(u = 0:3 / 3, v = 0:3 / 3))

  test_that(paste("shards, added rows and a saved fit give the fit to all rows:", name), {
    fit <- fit_to(method = "fic", inducing = points, na.action = na.fail)
    shards <- sgp_shards(split(rows, rows$g), identity)
    same <- list(
      fit_to(data = shards, method = "fic", inducing = points, na.action = na.fail),
      sgp_update(fit_to(data = rows[1:60, ], method = "fic", inducing = points, na.action = na.fail), rows[61:90, ]),
      without_rows(unserialize(serialize(fit, NULL)))
    )
    for (other in same) {
      expect_equal(predict(other, new, se.fit = TRUE)[1:2], predict(fit, new, se.fit = TRUE)[1:2], tolerance = 0.02)
      expect_equal(logLik(other), logLik(fit), tolerance = 0.01)
    }
    expect_equal(sgp_loo(same[[2L]])$fit, sgp_loo(fit)$fit, tolerance = 0.02)
    expect_equal(predict(fit, shards)$a, predict(fit, rows[rows$g == "a", ]))
  })

  test_that(paste("every method serves, and comes near the exact one:", name), {
    exact <- predict(fit_to(), new)
    expect_equal(predict(fit_to(method = "vecchia", neighbors = 20), new), exact, tolerance = 0.05)
    expect_equal(predict(fit_to(method = "pp", inducing = 30), new), exact, tolerance = 0.05)
    subset <- fit_to(method = "sd", inducing = 40)
    expect_true(is.finite(logLik(subset) + sgp_score(subset)$log_score))
  })

  test_that(paste("anova() tests all components together:", name), {
    fits <- list(fit_to(), fit_to(basis = ~g))
    table <- anova(fits[[1L]], fits[[2L]])
    expect_equal(table$logLik, vapply(fits, logLik, 0))
    expect_identical(table$Df[2L], 4)
  })
}

test_that("each component can have its own kernel and method, which a restart uses", {
  expect_warning(
    rough <- sgp_fit(y ~ u + v, rows,
      kernel = list(positive = kernel_se(ard = FALSE), presence = joint_kernel()), family = family_hurdle(),
      method = list(presence = "fic", positive = "exact"), inducing = list(presence = 8, positive = NULL),
      prior = "none", control = sgp_control(max_iter = 1)
    ),
    class = "sgp_convergence_warning"
  )
  expect_identical(vapply(fit_components(rough), `[[`, "", "method"), c(presence = "fic", positive = "exact"))
  arguments <- list(y ~ u + v, rows, prior = "none", control = sgp_control(max_iter = 0))
  again <- do.call(sgp_fit, c(arguments, sgp_restart(rough)))
  expect_equal(sgp_parameters(again), sgp_parameters(rough))
  expect_equal(predict(again, new), predict(rough, new), tolerance = 0.01)
  expect_error(fixed_hurdle(method = list(presence = "fic")), "one for each by name", class = "sgp_error")
  expect_error(sgp_fit(y ~ u, rows, method = list(presence = "fic")), "has no components", class = "sgp_error")
})

test_that("a fit that stops in its second component can be restarted whole", {
  calls <- 0
  failing <- kernel_custom(function(x1, x2, scale) {
    if ((calls <<- calls + 1) == 40) stop("out of paper")
    exp(-outer(x1[, 1L], x2[, 1L], `-`)^2 / scale^2)
  }, scale = NULL)
  kernels <- list(presence = joint_kernel(), positive = failing)
  stopped <- tryCatch(sgp_fit(y ~ u, rows, kernel = kernels, family = family_hurdle()), error = identity)
  expect_identical(stopped$restart$family$family, "hurdle")
  expect_named(sgp_restart()$kernel, c("presence", "positive"))
})

test_that("broom labels the components and the classes", {
  skip_if_not_installed("broom")
  fit <- fixed_classes()
  expect_identical(broom::tidy(fit)$component, levels(rows$k))
  expect_equal(broom::glance(fit)$logLik, c(logLik(fit)))
  expect_equal(broom::augment(fit)$.prob_mid, unname(fitted(fit)[, "mid"]))
  expect_equal(broom::augment(fit, type.predict = "link")$.fitted_mid, unname(predict(fit, type = "link")[, "mid"]))
})

test_that("copies count once in every component, and a frequency table is its rows", {
  # The rare class alone would not show that its rows are copies.
  levels(rows$k)[4L] <- "rare"
  rows$k[1:2] <- "rare"
  fit_to <- function(data, ...) sgp_fit(k ~ u, data, kernel = kernel_se(0.4), family = family_multinomial(), ...)
  expect_equal(logLik(fit_to(rbind(rows, rows))), logLik(fit_to(rows)))

  table <- as.data.frame(xtabs(~ k + g, rows[-(1:2), ], drop.unused.levels = TRUE))
  counted <- function(...) sgp_fit(k ~ g, ..., kernel = kernel_se(1, 1), family = family_multinomial())
  expect_equal(c(logLik(counted(table, weights = Freq))), c(logLik(counted(rows[-(1:2), ]))), tolerance = 2e-3)
})
