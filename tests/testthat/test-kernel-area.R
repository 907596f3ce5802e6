# A 4 by 3 lattice and an island. The area "f" has no row.
touches <- 1 * (as.matrix(dist(rbind(expand.grid(1:4, 1:3), c(9, 9)))) == 1)
dimnames(touches) <- rep(list(letters[13:1]), 2L)
rows <- transform(mixed_rows(36), area = rep(setdiff(letters[1:13], "f"), 3L))
leroux <- function(sd, rho) sd^2 * solve(rho * (diag(rowSums(touches)) - touches) + (1 - rho) * diag(13))

test_that("areas have Leroux's covariance by label, and its gradient", {
  formula <- y ~ s(area, neighbors = touches) + s(area, neighbors = touches, by = z) + (1 | area)
  moved <- moved_kernel(NULL, formula, rows)
  theta <- moved$model$theta
  among <- function(sd, rho) leroux(sd, rho)[rows$area, rows$area]
  expect_close(
    own_covariance(moved),
    among(theta[1], theta[2]) + among(theta[3], theta[4]) * tcrossprod(rows$z) + among(theta[5], 0)
  )
  expect_close(own_covariance(moved), oracle_covariance(moved$model)(moved$x, moved$x))
  for (method in c("exact", "fic")) expect_objective_gradient(moved_fit(NULL, method, formula, rows), method)
})

test_that("an area without a row is predicted from its neighbours", {
  fit <- sgp_fit(y ~ s(area, neighbors = touches), rows, basis = ~0, prior = "none", method = "exact")
  values <- sgp_parameters(fit)$estimate
  k <- leroux(values[1], values[2])
  weights <- k[c("f", "a"), rows$area] %*% solve(k[rows$area, rows$area] + diag(values[3]^2, 36))
  new <- predict(fit, data.frame(area = c("f", "a")), se.fit = TRUE)
  expect_close(new$fit, weights %*% rows$y)
  expect_close(new$se.fit^2, diag(k[c("f", "a"), c("f", "a")] - weights %*% k[rows$area, c("f", "a")]))
  expect_error(predict(fit, data.frame(area = "z")), "not among the areas", class = "sgp_error")
  expect_error(sgp_update(fit, transform(rows[1, ], area = "z")), "not among the areas", class = "sgp_error")
  expect_identical(nobs(sgp_update(fit, transform(rows[1, ], area = "f"))), 37L)
})

test_that("rho's interval stays between 0 and 1", {
  limits <- confint(sgp_fit(y ~ s(area, neighbors = touches), rows), "rho")
  expect_true(all(diff(c(0, limits, 1)) > 0))
})
