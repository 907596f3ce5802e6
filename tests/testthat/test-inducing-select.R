rule_fit <- function(select, rows, m = 8, method = "fic", kernel = kernel_matern(1.5, c(0.8, 1.5, 2), 1)) {
  sgp_fit(
    y ~ a + b + g, rows,
    kernel = kernel, sigma = 0.3, weights = rows$w, method = method, inducing = sgp_inducing(m, select)
  )
}

# What taking row j beside the rows `taken` is worth under each rule, from whole matrices.
rule_score <- function(select, oracle, taken, j) {
  k <- oracle$k(oracle$x, oracle$x)
  explained <- function(rows, noise = 0 * oracle$noise) {
    if (!length(rows)) return(0 * k)
    k[, rows, drop = FALSE] %*% solve(k[rows, rows] + diag(noise[rows], length(rows)), k[rows, , drop = FALSE])
  }
  switch(select,
    variance = k[j, j] - explained(taken)[j, j],
    entropy = k[j, j] - explained(taken, oracle$noise)[j, j],
    sgma = sum(diag(explained(c(taken, j)))),
    likelihood = {
      covariance <- explained(c(taken, j)) + diag(oracle$noise)
      r <- oracle$y - mean(oracle$y)
      -sum(r * solve(covariance, r)) - c(determinant(covariance)$modulus)
    }
  )
}

test_that("each greedy rule takes the row that its definition names", {
  # With fewer than 59 rows, every row is a candidate. The linear part makes the prior variance differ between rows.
  rows <- mixed_rows(35)
  kernel <- kernel_matern(1.5, c(0.8, 1.5, 2), 1) + kernel_linear(5)
  for (select in c("variance", "entropy", "sgma", "likelihood")) {
    fit <- rule_fit(select, rows, kernel = kernel)
    oracle <- oracle_of(fit, rows, weights = rows$w)
    taken <- integer()
    for (step in 1:8) {
      open <- setdiff(1:35, taken)
      taken <- c(taken, open[which.max(vapply(open, function(j) rule_score(select, oracle, taken, j), 0))])
    }
    expect_identical(fit$inducing$rows, oracle$rows[taken], info = select)
    expect_close(fit$inducing$points, oracle$x[taken, ], info = select)
  }
})

test_that("k-means centres are the means of their clusters in length-scale units, at the commonest level", {
  rows <- transform(mixed_rows(40), b = 1000 * b)
  lengthscale <- c(0.5, 2000, 3)
  centres <- rule_fit("kmeans", rows, 5, kernel = kernel_se(lengthscale, 1))$inducing$points
  x <- data.matrix(rows[c("a", "b", "g")])
  k <- oracle_kernel(kernel_se(), c(lengthscale, 1), c(a = FALSE, b = FALSE, g = TRUE), NULL)
  cluster <- max.col(k(x, centres), "first")
  expect_close(centres[, 1], tapply(rows$a, cluster, mean))
  expect_close(centres[, 2], tapply(rows$b, cluster, mean))
  counts <- table(cluster, rows$g)
  expect_close(counts[cbind(1:5, centres[, 3])], apply(counts, 1, max))
})

every_rule <- c("kmeans", "random", "variance", "entropy", "sgma", "likelihood")

test_that("no rule takes a point twice, so m is capped at the number of distinct rows", {
  rows <- mixed_rows(7)[rep(1:7, 5), ]
  for (select in every_rule) {
    points <- rule_fit(select, rows, 20)$inducing$points
    expect_close(points[order(points[, 1]), ], data.matrix(rows[order(rows$a[1:7]), c("a", "b", "g")]), info = select)
  }
})

test_that("every rule alternates with the search to a good fit", {
  rows <- sine_rows(150)
  for (select in every_rule) {
    for (method in c("vfe", "vecchia", if (select != "kmeans") "sd")) {
      fit <- fit_by(method, y ~ x, rows, kernel = kernel_se(), m = sgp_inducing(25, select))
      # "sd" sees a sixth of the rows, so its error is about sqrt(6) times the others'.
      limit <- if (method == "sd") 0.15 else 0.06
      expect_lt(sqrt(mean((fitted(fit) - sin(rows$x))^2)), limit, label = paste(method, select))
    }
  }
})

test_that("the unexplained share is the mean of omega over the prior variance", {
  rows <- mixed_rows(60)
  fit <- rule_fit("random", rows, kernel = kernel_se(1, 3))
  expect_close(fit$inducing$unexplained, mean(oracle_of(fit, rows)$omega) / 9)
})
