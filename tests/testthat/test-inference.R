link_of <- function(fit, rows, ...) predict(fit, rows, type = "link", se.fit = TRUE, ...)[c("fit", "se.fit")]

expect_exact_gradient <- function(fit, point, tolerance = 1e-4) {
  objective <- sgp_objective(fit)
  moved <- function(j, by) c(objective(replace(point, j, point[j] + by)))
  expected <- vapply(seq_along(point), function(j) (moved(j, 1e-4) - moved(j, -1e-4)) / 2e-4, 0)
  testthat::expect_equal(unname(attr(objective(point), "gradient")), expected, tolerance = tolerance)
}

own_point <- function(fit) to_link(sgp_parameters(fit)$estimate, replace(component_of(fit)$parameters, "unit", 1))

test_that("the link's posterior is that of dense, sequential expectation propagation", {
  for (name in c("logit", "cloglog", "poisson", "negbin", "gamma")) {
    rows <- response_rows(name, 20)
    fit <- component_of(response_fit(name, rows, basis = ~z, reml = TRUE))
    distance <- sqrt(3) * as.matrix(dist(rows[c("a", "b")])) / 0.3
    covariance <- (1 + distance) * exp(-distance)
    expected <- oracle_ep(fit_family(fit), fit$model$observed, rows$y, covariance, cbind(1, rows$z))
    expect_equal(link_of(fit, rows), expected, tolerance = 1e-4, ignore_attr = TRUE)
  }
})

test_that("the objective's gradient is that of finite differences, with the sites moving", {
  for (name in names(family_draws)) {
    for (method in c("exact", "fic", "sr")) {
      fit <- response_fit(name, response_rows(name, 40),
        basis = ~z, method = method, inducing = if (method != "exact") 12, reml = method == "fic"
      )
      expect_equal(c(sgp_objective(fit)()), -c(logLik(fit)))
      expect_exact_gradient(fit, own_point(fit) + 0.1)
    }
  }
  fit <- response_fit("student", response_rows("student", 40), sigma = ~z)
  expect_exact_gradient(fit, c(log(c(0.3, 0.3, 1, 3, 0.2)), 0.1))
})

test_that("at fixed sites the gradient is that of the value, on a sample of blocks too", {
  control <- sgp_control(threads = 1)
  for (name in c("gamma", "negbin", "tweedie", "student")) {
    rows <- response_rows(name, 400)
    fit <- response_fit(name, rbind(rows, rows[1:50, ]), method = "vecchia", inducing = 8, tol = 1e-3)
    fit <- component_of(fit)
    sample <- sample_blocks(fit$model, likelihood_rows(fit, ""), 10L, 100, control)
    likelihood <- new_inference(fit$observation, sample$rows, TRUE, control)$likelihood(sample$arrangement, 0, NULL)
    problem <- fit_problem(fit)
    point <- free_point(problem, fit$model) + 0.1
    value <- function(j, by) likelihood$evaluate(at_point(problem, fit$model, replace(point, j, point[j] + by)))$value
    expected <- vapply(seq_along(point), function(j) (value(j, 1e-5) - value(j, -1e-5)) / 2e-5, 0)
    model <- at_point(problem, fit$model, point)
    expect_equal(likelihood$gradient(model, likelihood$evaluate(model))$values, expected, tolerance = 1e-5)
  }
})

test_that("a noise model's gradient is that of finite differences, and its likelihood that of known weights", {
  rows <- transform(response_rows("student", 60), w = 1 + 1:60 %% 3)
  rows[1:10, c("a", "b")] <- rows[11:20, c("a", "b")]
  for (method in c("exact", "fic", "vfe", "sr", "vecchia")) {
    fit <- function(...) {
      response_fit("student", rows, family = gaussian(), method = method, inducing = if (method != "exact") 10, ...)
    }
    modelled <- fit(sigma = ~ z + a, weights = w, max_iter = 20, tol = 0.1)
    expect_exact_gradient(modelled, own_point(modelled) + 0.1)
    rows$known <- rows$w / predict(modelled, rows, type = "sigma")^2
    given <- modifyList(sgp_restart(modelled), list(sigma = 1, control = sgp_control(max_iter = 0)))
    known <- do.call(sgp_fit, c(list(y ~ a + b, rows, weights = quote(known)), given))
    expect_equal(
      predict(modelled, rows, interval = "prediction", weights = w),
      predict(known, rows, interval = "prediction", weights = known),
      tolerance = if (method == "vecchia") 1e-2 else 1e-6
    )
  }
})

test_that("every method that keeps all the information gives the exact fit", {
  for (name in c("logit", "tweedie", "student")) {
    rows <- response_rows(name, 50)
    exact <- response_fit(name, rows)
    every_row <- sgp_inducing(rows = 1:50)
    others <- list(
      response_fit(name, rows, method = "vecchia", neighbors = 50, inducing = 5),
      response_fit(name, rows, method = "fic", inducing = every_row),
      response_fit(name, rows, method = "pp", inducing = every_row),
      response_fit(name, rows, method = "sd", inducing = 50)
    )
    for (other in others) {
      expect_equal(logLik(other), logLik(exact), tolerance = 1e-5)
      expect_equal(link_of(other, rows), link_of(exact, rows), tolerance = 1e-4)
    }
  }
  rows <- response_rows("poisson", 50)
  expected <- link_of(response_fit("poisson", rows), rows)
  for (method in c("sd", "fic")) {
    rough <- response_fit("poisson", rows, method = method, inducing = 10)
    expect_equal(link_of(rough, rows, method = "exact"), expected, tolerance = 1e-4)
  }
})

test_that("with no process left a fit is glm()'s, weights and offsets included", {
  rows <- transform(response_rows("poisson", 300), w = 1 + 1:300 %% 4)
  rows$share <- withr::with_seed(1, rbinom(300, rows$w, plogis(rows$z))) / rows$w
  for (case in list(list("y", poisson()), list("share", binomial()), list("share", binomial("cloglog")))) {
    peer <- glm(reformulate(c("z", "offset(b)"), case[[1]]), case[[2]], rows, weights = w)
    fit <- sgp_fit(reformulate(c("a", "offset(b)"), case[[1]]), rows, ~z, kernel_se(1, 1e-5),
      control = sgp_control(tol = 1e-12), family = case[[2]], weights = w
    )
    expect_equal(coef(fit), coef(peer), tolerance = 1e-4)
    expect_equal(AIC(fit), AIC(peer), tolerance = 1e-7)
    for (type in c("response", "working", "pearson", "deviance")) {
      expect_equal(residuals(fit, type), residuals(peer, type), tolerance = 2e-2)
    }
    expect_identical(family(fit)[c("family", "link")], case[[2]][c("family", "link")])
  }
})

test_that("an update, a restart and shards give the fit to all the rows", {
  points <- sgp_inducing(at = expand.grid(a = 0:3 / 3, b = 0:3 / 3))
  for (name in c("logit", "negbin")) {
    rows <- response_rows(name, 120)
    family <- if (name == "logit") binomial() else family_negbin(2)
    fit <- function(data, ...) response_fit(name, data, family = family, ...)
    for (method in c("exact", "fic")) {
      inducing <- if (method == "fic") points
      whole <- fit(rows, method = method, inducing = inducing)
      updated <- sgp_update(fit(rows[1:80, ], method = method, inducing = inducing), rows[81:120, ])
      expect_equal(logLik(updated), logLik(whole), tolerance = 1e-6)
      expect_equal(link_of(updated, rows), link_of(whole, rows), tolerance = 1e-4)
    }
    sharded <- fit(sgp_shards(split(rows, 1:120 %% 3), identity), method = "fic", inducing = points)
    expect_equal(logLik(sharded), logLik(whole), tolerance = 1e-6)
    expect_equal(link_of(sharded, rows), link_of(whole, rows), tolerance = 1e-4)

    # Without the old rows their sites stay, which is nearly the same.
    first <- fit(sgp_shards(list(rows[1:80, ]), identity), method = "fic", inducing = points)
    streamed <- sgp_update(first, rows[81:120, ])
    expect_equal(logLik(streamed), logLik(whole), tolerance = 5e-3)
    expect_lt(max(abs(link_of(streamed, rows)$fit - link_of(whole, rows)$fit) / link_of(whole, rows)$se.fit), 0.25)
  }
  for (arguments in list(list("gamma"), list("tweedie"), list("student", sigma = "varying"))) {
    rows <- response_rows(arguments[[1]], 60)
    fit <- do.call(response_fit, c(arguments, list(rows = rows, max_iter = 50, tol = 1e-3)))
    again <- do.call(sgp_fit, c(list(y ~ a + b, rows, control = sgp_control(max_iter = 0)), sgp_restart(fit)))
    expect_equal(logLik(again), logLik(fit), tolerance = 1e-3)
  }
})

test_that("shards past the cache keep their sites and their noise columns", {
  rows <- response_rows("student", 150)
  fit <- function(data) {
    sgp_fit(y ~ a + b, data,
      kernel = kernel_matern(1.5), family = family_student(), sigma = ~z, method = "fic", prior = "none",
      inducing = sgp_inducing(rows = 1:20), control = sgp_control(threads = 1, cache = 0)
    )
  }
  sharded <- fit(sgp_shards(split(rows, 1:150 > 70), identity))
  expect_equal(sgp_score(sharded, rows), sgp_score(fit(rows), rows), tolerance = 1e-2)
})

test_that("95% intervals for the link cover it, under each family", {
  for (name in names(family_draws)) {
    covered <- vapply(1:40, function(seed) {
      rows <- response_rows(name, 200, seed)
      fit <- sgp_fit(y ~ a + b, rows[1:100, ],
        kernel = kernel_matern(1.5, 0.3, 1), family = family_draws[[name]][[1]], prior = "none"
      )
      link <- link_of(fit, rows[-(1:100), ])
      mean(abs(link$fit - rows$link[-(1:100)]) < qnorm(0.975) * link$se.fit)
    }, 0)
    expect_gt(mean(covered), 0.92, label = paste(name, mean(covered)))
    expect_lt(mean(covered), 0.98, label = paste(name, mean(covered)))
  }
})

test_that("separated classes, a level of zeros, a rare class and huge counts all fit", {
  withr::local_seed(1)
  split <- expect_no_warning(sgp_fit(Species == "setosa" ~ Sepal.Width, iris, ~Petal.Length, family = binomial))
  expect_true(all(abs(coef(split)) < 30) && all((fitted(split) > 0.5) == (iris$Species == "setosa")))

  rows <- transform(response_rows("poisson", 120), site = rep(c("full", "empty", "single"), c(109, 10, 1)))
  rows$y[110:120] <- 0
  for (family in list(poisson(), family_negbin(), family_tweedie())) {
    fit <- expect_no_warning(sgp_fit(y ~ a + b, rows, ~site, family = family))
    expect_lt(max(abs(coef(fit))), 10)
    expect_lt(mean(fitted(fit)[110:119]), mean(rows$y) / 10)
  }

  many <- transform(response_rows("logit", 200), level = factor(1:200 %% 40))
  expect_lt(max(abs(predict(sgp_fit(y ~ a + b, many, ~level, family = binomial), type = "link"))), 15)

  rare <- data.frame(a = runif(6000), y = 0)
  rare$y[sample(which(rare$a > 0.8), 6)] <- 1
  fit <- expect_no_warning(sgp_fit(y ~ a, rare, family = binomial))
  expect_equal(mean(fitted(fit)) * 1000, 1, tolerance = 0.5)
  expect_gt(predict(fit, data.frame(a = 0.9)), 3 * predict(fit, data.frame(a = 0.3)))

  rows$y <- rpois(120, exp(15 + rows$link))
  expect_equal(unname(fitted(expect_no_warning(sgp_fit(y ~ a + b, rows, family = poisson)))), rows$y, tolerance = 1e-3)
})

test_that("under a rare class the fitted chances add up to the count", {
  for (seed in c(1, 10)) {
    withr::local_seed(seed)
    rare <- data.frame(a = runif(6000), y = 0)
    rare$y[sample(which(rare$a > 0.8), 6)] <- 1
    expect_equal(sum(fitted(sgp_fit(y ~ a, rare, family = binomial))), 6, tolerance = 0.2)
  }
})

test_that("wrong responses hardly move a fit under Student's t, whatever their units", {
  rows <- transform(response_rows("student", 150), y = link + 0.1 * z)
  error <- function(rows, unit = 1, ...) {
    sqrt(mean((fitted(sgp_fit(I(y * unit) ~ a + b, rows, ...)) / unit - rows$link)^2))
  }
  clean <- error(rows)
  rows$y[1:4] <- c(30, -200, 1e4, 8)
  expect_lt(error(rows, family = family_student), 1.3 * clean)
  expect_equal(error(rows, 1e-8, family = family_student), error(rows, family = family_student), tolerance = 1e-2)
})

test_that("what a family cannot have is refused by name", {
  rows <- response_rows("poisson", 30)
  fit <- response_fit("poisson", rows)
  expect_snapshot(error = TRUE, {
    sgp_fit(y ~ a, rows, family = poisson, sigma = 1)
    sgp_fit(y ~ a, rows, family = poisson, method = "vfe")
    sgp_fit(y ~ a, rows, family = family_student, sigma = 0)
    sgp_fit(y ~ a, rows, sigma = y ~ a)
    sgp_fit(y ~ a, rows, sigma = "wavy")
    sgp_fit(y > 0 ~ a, rows)
    sgp_fit(y > 0 ~ a, rows, family = poisson)
    sgp_fit(Species ~ ., iris, family = binomial)
    predict(fit, rows, cov.fit = TRUE)
    predict(fit, rows, type = "link", interval = "prediction")
    predict(fit, rows, type = "sigma", se.fit = TRUE)
    predict(fit, rows, method = "vfe")
  })
})

test_that("the stand-in for Student's t has positive precisions, and on average the true log mass", {
  withr::local_seed(1)
  for (df in c(2, 4, 10)) {
    for (variance in c(0.1, 3, 1e4)) {
      y <- sqrt(variance) * rnorm(2000) + rt(2000, df)
      tilt <- function(...) {
        link <- list(mean = 0 * y, variance = variance + 0 * y)
        tilted_moments(check_family(family_student()), c(df = df, sigma = 1), y, 1, link, one_thread, ...)
      }
      expect_gt(min(tilt(for_sites = TRUE)$precision), 0)
      expect_lt(abs(mean(tilt(for_sites = TRUE)$log_mass - tilt()$log_mass)), 0.02)
    }
  }
})

test_that("Student's t covers the left-out rows of a response in whole numbers", {
  rows <- uniform_rows(500, 4, 1, function(x) 6 * x$V1 + 3 * x$V2, 1)
  rows$y <- round(rows$truth + (rows$y - rows$truth) * exp(rows$V1))
  fit <- expect_no_warning(sgp_fit(y ~ V1 + V2 + V3 + V4, rows, family = family_student()))
  expect_gt(sgp_score(fit)$coverage, 0.92)
})

test_that("a cavity is kept however wide the process makes it", {
  rows <- transform(response_rows("logit", 30), a = 100 * seq_along(a))
  fit <- sgp_fit(y ~ a, rows, basis = ~0, kernel = kernel_se(1, 500), family = binomial())
  expect_equal(c(logLik(fit)), 30 * log(0.5), tolerance = 1e-4)
})

test_that("sites that ran away at one model are made again for the next", {
  rows <- withr::with_seed(1, data.frame(x = runif(80), noise = rgamma(80, 2, 2)))
  truth <- exp(1 + sin(5 * rows$x))
  rows$y <- replace(truth * rows$noise, 1:4, 1e-16)
  fit <- expect_no_warning(sgp_fit(y ~ x, rows, family = Gamma("log")))
  expect_lt(sqrt(mean(log(fitted(fit) / truth)^2)), 0.6)
})

test_that("a few rare events have the exact model's estimates under neighbours", {
  rows <- withr::with_seed(5, data.frame(a = runif(900), b = runif(900), u = runif(900)))
  rows$y <- rows$u < plogis(-4 + 2 * sin(6 * rows$a) * cos(4 * rows$b))
  estimates <- function(...) {
    log(sgp_parameters(sgp_fit(y ~ a + b, rows, kernel = kernel_matern(1.5), family = binomial(), ...))$estimate)
  }
  expect_lt(max(abs(estimates(method = "vecchia") - estimates(method = "exact"))), 0.15)
})
