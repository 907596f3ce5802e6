# Without a time zone, loading lubridate asks the system for one, which warns in a container.
withr::local_envvar(TZ = "UTC")
for (package in c("parsnip", "dials", "hardhat", "rsample", "tune", "workflows", "yardstick")) {
  skip_if_not_installed(package)
}

fixed_spec <- function(...) parsnip::set_engine(sgp_reg(...), "sparsegp", kernel = kernel_se(1, 1), sigma = 0.3)

test_that("every type of prediction is that of sgp_fit(), with case weights and whole factors", {
  rows <- mixed_rows(40)
  spec <- fixed_spec(method = "fic", inducing = 8)
  weights <- hardhat::importance_weights(rows$w)
  direct <- sgp_fit(y ~ a + g, rows, kernel = kernel_se(1, 1), method = "fic", inducing = 8, sigma = 0.3, weights = w)
  models <- list(
    parsnip::fit(spec, y ~ a + g, rows, case_weights = weights),
    parsnip::fit_xy(spec, rows[c("a", "g")], rows$y, case_weights = weights)
  )
  new <- transform(rows[1:4, ], a = c(1, NA, 3, 9))
  for (model in models) {
    expect_identical(model$fit$design$columns$name, c("a", "g"))
    expect_close(predict(model, new)$.pred, predict(direct, new))
    expect_close(predict(model, new, type = "raw", opts = list(se.fit = TRUE))$fit, predict(direct, new))
    expected <- predict(direct, new, interval = "confidence", level = 0.8, se.fit = TRUE)
    found <- predict(model, new, type = "conf_int", level = 0.8, std_error = TRUE)
    expect_close(as.matrix(found), cbind(expected$fit[, -1], expected$se.fit))
    expected <- predict(direct, new[1, ], interval = "prediction", weights = 1)
    found <- predict(model, new[1, ], type = "pred_int", std_error = TRUE)
    expect_named(found, c(".pred_lower", ".pred_upper", ".std_error"))
    expect_close(unlist(found), c(expected[-1], (expected[3] - expected[1]) / qnorm(0.975)))
  }
})

test_that("a specification prints, updates and translates", {
  spec <- parsnip::set_engine(sgp_reg(method = "vfe", inducing = 10), "sparsegp", basis = "linear")
  expect_output(print(spec), "Gaussian Process Regression Model Specification")
  arguments <- function(spec) lapply(parsnip::translate(spec)$method$fit$args[-(1:3)], rlang::eval_tidy)
  expect_mapequal(
    arguments(update(spec, inducing = 20, smoothness = "1.5", basis = "none")),
    list(method = "vfe", inducing = 20, basis = "none", kernel = kernel_matern(1.5))
  )
  expect_identical(arguments(update(spec, data.frame(inducing = 5)))$inducing, 5)
  expect_null(arguments(update(spec, neighbors = 3, fresh = TRUE))$method)
  expect_snapshot(parsnip::translate(fixed_spec(smoothness = 2.5)), error = TRUE)
  expect_error(parsnip::set_mode(spec, "censored regression"), "censored")
})

test_that("each main argument has a dials parameter whose values can be fitted", {
  tune <- hardhat::tune
  spec <- sgp_reg(method = tune(), inducing = tune(), neighbors = tune(), smoothness = tune())
  parameters <- hardhat::extract_parameter_set_dials(spec)
  expect_identical(parameters$name, c("method", "inducing", "neighbors", "smoothness"))
  expect_identical(dials::value_seq(parameters$object[[3]], 2), c(5L, 60L))
  expect_identical(dials::value_seq(sgp_dial_inducing(c(4, 8)), 3), c(4L, 6L, 8L))
  for (method in sgp_dial_method()$values) expect_identical(check_method(method), method)
  expect_identical(as.double(sgp_dial_smoothness()$values), smoothness_values)
})

test_that("a workflow is resampled and tuned", {
  withr::local_seed(1)
  rows <- mixed_rows(60)
  rows$w <- hardhat::importance_weights(rows$w)
  folds <- rsample::vfold_cv(rows, 2)
  flow <- function(spec) workflows::add_case_weights(workflows::workflow(y ~ a + g, spec), w)
  rmse <- yardstick::metric_set(yardstick::rmse)
  by_hand <- function(...) {
    mean(vapply(folds$splits, function(split) {
      fit <- sgp_fit(y ~ a + g, rsample::analysis(split), weights = as.double(w), ...)
      held <- rsample::assessment(split)
      sqrt(mean((held$y - predict(fit, held))^2))
    }, 1))
  }
  resampled <- tune::fit_resamples(flow(fixed_spec()), folds, metrics = rmse)
  expect_close(tune::collect_metrics(resampled)$mean, by_hand(kernel = kernel_se(1, 1), sigma = 0.3))

  spec <- sgp_reg(method = "vfe", inducing = hardhat::tune(), smoothness = hardhat::tune())
  grid <- data.frame(inducing = c(4L, 12L), smoothness = c("1.5", "Inf"))
  tuned <- tune::tune_grid(flow(spec), folds, grid = grid, metrics = rmse)
  expect_close(tune::collect_metrics(tuned)$mean, c(
    by_hand(method = "vfe", inducing = 4, kernel = kernel_matern(1.5)),
    by_hand(method = "vfe", inducing = 12, kernel = kernel_matern(Inf))
  ), 1e-6)
  expect_true("sparsegp" %in% generics::required_pkgs(flow(spec)))
})

test_that("butcher reaches the fit inside a workflow", {
  skip_if_not_installed("butcher")
  rows <- mixed_rows(40)
  model <- parsnip::fit(workflows::workflow(y ~ a + g, fixed_spec(method = "vfe", inducing = 8)), rows)
  small <- butcher::butcher(model)
  expect_null(hardhat::extract_fit_engine(small)$data)
  expect_identical(predict(small, rows, type = "conf_int"), predict(model, rows, type = "conf_int"))
})

test_that("parallel workers tune as this process does", {
  skip_on_cran()
  skip_if_not_installed("mirai")
  withr::local_seed(1)
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep))
  flow <- workflows::workflow(y ~ a + g, fixed_spec(method = "vfe", inducing = hardhat::tune()))
  folds <- rsample::vfold_cv(mixed_rows(40), 2)
  metrics <- function() tune::collect_metrics(tune::tune_grid(flow, folds, grid = data.frame(inducing = c(4L, 8L))))
  expected <- metrics()
  mirai::daemons(2)
  withr::defer(mirai::daemons(0))
  expect_equal(metrics(), expected)
  expect_true(mirai::mirai(isNamespaceLoaded("sparsegp"))[])
})

test_that("a method is tuned together with settings that only some methods use", {
  spec <- fixed_spec(method = hardhat::tune(), inducing = 5, neighbors = hardhat::tune())
  folds <- withr::with_seed(1, rsample::vfold_cv(mixed_rows(40), 2))
  grid <- data.frame(method = c("vecchia", "fic", "exact"), neighbors = 5L)
  tuned <- tune::tune_grid(workflows::workflow(y ~ a + g, spec), folds, grid = grid)
  expect_setequal(tune::collect_metrics(tuned)$method, grid$method)
})

test_that("two classes are predicted as by a binomial fit", {
  rows <- family_rows(60)
  spec <- parsnip::set_engine(sgp_reg("classification"), "sparsegp", kernel = kernel_se(1, 1))
  model <- parsnip::fit(workflows::workflow(class ~ a + g, spec), rows)
  new <- transform(rows[1:8, ], a = replace(a, 2, NA))
  direct <- sgp_fit(class ~ a + g, rows, kernel = kernel_se(1, 1), family = binomial())
  expected <- unname(predict(direct, new, interval = "confidence"))
  chances <- predict(model, new, type = "prob")
  expect_equal(as.list(chances), list(.pred_no = 1 - expected[, 1], .pred_yes = expected[, 1]))
  expect_identical(predict(model, new)$.pred_class, factor(ifelse(expected[, 1] > 0.5, "yes", "no"), c("no", "yes")))
  bounds <- predict(model, new, type = "conf_int")
  expect_close(as.matrix(bounds[c(".pred_lower_yes", ".pred_upper_yes")]), expected[, 2:3])
  expect_close(bounds$.pred_lower_no, 1 - expected[, 3])
})

test_that("classification takes three or more classes, in order or not", {
  skip_if_not_installed("parsnip")
  rows <- transform(joint_rows(), k = factor(k, c("none", levels(k))))
  new <- transform(rows[1:8, ], u = replace(u, 2, NA))
  spec <- function(...) parsnip::set_engine(sgp_reg("classification"), "sparsegp", kernel = kernel_se(1, 1), ...)
  specs <- list(multinomial = spec(), ordinal = spec(family = family_ordinal()))
  for (family in names(specs)) {
    model <- parsnip::fit(specs[[family]], k ~ u, rows)
    direct <- sgp_fit(k ~ u, rows, kernel = kernel_se(1, 1), family = family)
    expected <- predict(direct, new, interval = "confidence")
    chances <- predict(model, new, type = "prob")
    expect_named(chances, paste0(".pred_", levels(rows$k)))
    expect_equal(as.matrix(chances), cbind(0 * new$u, expected$fit), ignore_attr = TRUE)
    expect_identical(as.character(predict(model, new)$.pred_class), as.character(predict(direct, new, type = "class")))
    expect_equal(predict(model, new, type = "conf_int")$.pred_upper_mid, unname(expected$upr[, "mid"]))
  }
})
