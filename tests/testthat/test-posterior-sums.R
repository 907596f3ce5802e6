sums_request <- function(n, ...) {
  new <- mixed_rows(n, seed = 2)
  list(request = new_request(cbind(new$a, new$b), cbind(1, new$z), ...), weights = new$w / n, group = as.integer(new$g))
}

by_joint_covariance <- function(posterior, sums) {
  joint <- posterior$predict(replace(sums$request, c("variance", "joint"), TRUE))
  columns <- sums$weights * outer(sums$group, sort(unique(sums$group)), "==")
  list(mean = drop(joint$mean %*% columns), variance = colSums(columns * joint$covariance %*% columns))
}

test_that("the sums over small groups follow from the joint covariance", {
  sums <- sums_request(700)
  sums$group <- (seq_len(700) * 7L) %% 11L
  sums$weights[1:100] <- -sums$weights[1:100]
  for (method in c("exact", "sr", "fic", "vecchia")) {
    posterior <- posterior_of(engine_problem(mixed_rows(200), method = method, m = 10), 5)
    expect_equal(do.call(posterior$average, sums), by_joint_covariance(posterior, sums), info = method)
  }
})

test_that("without neighbours, sums over thousands of points are exact, with or without a basis", {
  sums <- sums_request(2400)
  sums$group <- 1L + (sums$request$x[, 1L] > 3.5)
  for (method in c("exact", "fic")) {
    posterior <- posterior_of(engine_problem(mixed_rows(300), method = method, m = 30))
    expect_equal(do.call(posterior$average, sums), by_joint_covariance(posterior, sums), info = method)
  }
  rows <- sine_rows(30)
  fit <- sgp_fit(y ~ x, rows, basis = ~0)
  expect_close(sgp_average(fit, rows)$std.error^2, mean(predict(fit, rows, cov.fit = TRUE)$cov.fit))
})

test_that("the sums over large groups are near those of the joint covariance", {
  sums <- sums_request(2400)
  sums$group <- 1L + (sums$request$x[, 1L] > 3.5)
  for (method in c("exact", "fic", "vecchia")) {
    posterior <- posterior_of(engine_problem(mixed_rows(200), method = method, m = 30))
    # Without neighbours it takes more points than this to need representatives.
    copies <- rep(seq_len(2400), if (method == "vecchia") 1 else 30)
    found <- posterior$average(
      request_at(sums$request, copies), sums$weights[copies] * 2400 / length(copies), sums$group[copies]
    )
    expected <- by_joint_covariance(posterior, sums)
    expect_close(found$mean, expected$mean, info = method)
    expect_lt(max(abs(log(found$variance / expected$variance))), 0.08, label = method)
  }
})

test_that("a mean slope has the variance of a mean difference", {
  posterior <- posterior_of(engine_problem(mixed_rows(100), kernel = kernel_se(1, 1), method = "exact"))
  sums <- sums_request(30)
  slopes <- new_request(sums$request$x, cbind(0, rep(2, 30)), variance = TRUE, direction = cbind(rep(1, 30), 0.5))
  expect_equal(posterior$average(slopes, rep(1, 30), 1:30), posterior$predict(slopes)[1:2], tolerance = 1e-4)
  step <- 1e-3
  moves <- step * slopes$direction
  differences <- list(
    request = new_request(rbind(slopes$x + moves, slopes$x - moves), rbind(step * slopes$h, -step * slopes$h)),
    weights = c(sums$weights, -sums$weights) / (2 * step), group = rep(sums$group, 2L)
  )
  found <- posterior$average(slopes, sums$weights, sums$group)
  expect_equal(found, by_joint_covariance(posterior, differences), tolerance = 1e-4)
})

test_that("an additive model's mean over many rows of many levels has the error of their joint covariance", {
  withr::local_seed(1)
  visits <- function(n, reach) data.frame(age = runif(n, 0, reach), id = factor(sample(900, n, replace = TRUE)))
  rows <- transform(visits(9000, 1), y = sin(5 * age) + rnorm(900)[id] + rnorm(9000))
  fit <- sgp_fit(y ~ s(age) + (1 | id), rows, prior = "none")
  # Beyond the rows, the knots miss much of the curve.
  for (reach in c(1, 2)) {
    new <- visits(4200, reach)
    joint <- predict(fit, new, cov.fit = TRUE)
    average <- sgp_average(fit, new)
    expect_equal(average$estimate, mean(joint$fit), tolerance = 1e-6)
    expect_equal(average$std.error, sqrt(mean(joint$cov.fit)), tolerance = 0.01)
  }
})
