one_thread <- sgp_control(threads = 1)

test_that("tilted moments are integrate()'s, from narrow normals to wide ones and in far tails", {
  normals <- data.frame(mean = c(0.3, -2, 6, -12, 1), variance = c(1, 0.01, 9, 0.5, 400))
  for (name in names(family_cases())) {
    case <- family_cases()[[name]]
    rows <- merge(data.frame(row = seq_along(case$weights), weight = case$weights), normals)
    found <- tilted_moments(case$family, case$values, slice(case$y, rows$row), rows$weight, rows, one_thread)
    for (i in seq_len(nrow(rows))) {
      expected <- with(rows[i, ], oracle_tilted(case$family, case$values, slice(case$y, row), weight, mean, variance))
      errors <- c(
        (found$log_mass[i] - expected$log_mass) / max(1, abs(expected$log_mass)),
        (found$mean[i] - expected$mean) / sqrt(expected$variance),
        (found$slope[i] - (expected$mean - rows$mean[i]) / rows$variance[i]) * sqrt(expected$variance),
        (found$precision[i] + 1 / rows$variance[i]) * expected$variance - 1
      )
      expect_lt(max(abs(errors)), 1e-5, label = paste(name, toString(rows[i, ]), toString(signif(errors, 2))))
    }
  }
})

test_that("under a very narrow normal a site has the likelihood's own slope and curvature", {
  link <- list(mean = 1.5, variance = 1e-10)
  found <- tilted_moments(check_family(poisson), numeric(), 7, 1, link, one_thread)
  expect_equal(c(found$slope, found$precision), c(7 - exp(1.5), exp(1.5)), tolerance = 1e-7)
})

test_that("gradients in a family's parameters are finite differences'", {
  for (case in Filter(function(case) length(case$values), family_cases())) {
    normals <- data.frame(mean = c(0.3, 5), variance = c(1, 0.1))
    rows <- merge(data.frame(row = seq_along(case$weights), weight = case$weights), normals)
    y <- slice(case$y, rows$row)
    tilted <- function(values) tilted_moments(case$family, values, y, rows$weight, rows, one_thread)
    for (j in seq_along(case$values)) {
      moved <- function(by) {
        value <- case$values[j]
        tilted(replace(case$values, j, if (names(value) == "power") value + by else value * exp(by)))$log_mass
      }
      expected <- (8 * (moved(1e-4) - moved(-1e-4)) - moved(2e-4) + moved(-2e-4)) / 12e-4
      expect_lt(max(abs(tilted(case$values)$gradient[, j] - expected) / pmax(abs(expected), 1)), 1e-4)
    }
  }
})

test_that("the number of threads does not change tilted moments", {
  link <- list(mean = sin(1:9000), variance = rep(0.5, 9000))
  tilted <- function(threads) {
    tilted_moments(check_family(family_negbin), c(size = 2), 1:9000 %% 7, 1, link, sgp_control(threads = threads))
  }
  expect_identical(tilted(1), tilted(2))
})

test_that("a family is an object, a function or a name", {
  expect_identical(check_family("poisson"), check_family(poisson()))
  expect_identical(check_family(binomial), check_family(binomial("logit")))
  expect_identical(check_family("negbin"), check_family(family_negbin()))
  expect_identical(check_family("family_student"), check_family(family_student))
  expect_identical(check_family(gaussian()), gaussian_family)
  expect_identical(family_object(check_family(binomial("probit")))$link, "probit")
  expect_identical(family_object(check_family(family_negbin(3)))$given$size, 3)
  expect_snapshot(error = TRUE, {
    check_family(quasipoisson())
    check_family("inverse.gaussian")
    check_family(quasibinomial())
    check_family(Gamma())
    check_family(3)
    family_tweedie(power = 2)
    family_negbin(size = -1)
  })
})

test_that("a response that the family cannot give is refused by name", {
  response <- function(family, y, weights = NULL) family_response(check_family(family), y, weights, "caught")
  expect_equal(response(binomial, cbind(c(1, 0), c(3, 0))), list(y = c(0.25, 0), weights = c(4, 0)))
  expect_equal(response(binomial, 0.25, 4), list(y = 0.25, weights = 4))
  expect_equal(response(binomial, c(0.33, 0.3, 0.02), c(3, 7, 41))$y, c(1 / 3, 2 / 7, 1 / 41))
  expect_snapshot(error = TRUE, {
    response(poisson, c(1, -2))
    response(family_negbin, c(1, 2.5))
    response(Gamma("log"), c(1, 0))
    response(family_tweedie, c(0, -0.1))
    response(binomial, c(0, 2))
    response(binomial, c(0, 0.3))
    response(binomial, cbind(1, -1))
    response(binomial, 0.3, 2)
    response(family_beta, c(0.5, 40))
    check_response_varies(check_family(binomial), c(1, 1), "caught", c("no", "yes"))
    check_response_varies(check_family(poisson), c(0, 0), "caught")
  })
})
