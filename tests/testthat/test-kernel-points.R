one_thread <- sgp_control(threads = 1)

# The largest share of a row's variance that the points leave unexplained.
left_by <- function(points, bound) {
  k <- function(a, b = a) kernel_matrix(bound$model, a, b)
  parts <- eigen(k(points), symmetric = TRUE)
  kept <- parts$values > 1e-11 * parts$values[1L]
  v <- crossprod(parts$vectors[, kept], k(points, bound$x)) / sqrt(parts$values[kept])
  max(1 - colSums(v^2) / diag(k(bound$x)))
}

test_that("points span group effects and other terms of few distinct points, and leave the rest to k-means", {
  rows <- transform(mixed_rows(400), h = factor(rep_len(1:13, 400)), site = rep_len(1:11, 400))
  cases <- list(
    list(NULL, y ~ (0 + z | h)), list(NULL, y ~ (1 | g / h)), list(NULL, y ~ (1 + z | g) + (1 + b || h)),
    list(kernel_se(2, 1), y ~ a + (1 + a | h)), list(kernel_se(2, 1) + kernel_se(2, 1, by = "z"), y ~ a),
    list(kernel_se(3, 1) + kernel_se(3, 1, by = "g"), y ~ a),
    list(kernel_se(2, 1, inputs = "a") + kernel_se(0.1, 1, inputs = "site"), y ~ a + site + (1 | h))
  )
  for (case in cases) {
    bound <- bound_kernel(case[[1L]], case[[2L]], rows)
    points <- cluster_centers(bound$model, bound$x, 45L, one_thread)
    expect_lte(nrow(points), 45L)
    expect_lt(left_by(points, bound), 1e-5, label = deparse1(case[[2L]]))
  }
})

test_that("with more levels than points, the shared curve is still carried whole", {
  rows <- transform(mixed_rows(300), id = factor(rep(1:100, 3)))
  bound <- bound_kernel(kernel_se(1, 1) + kernel_se(by = "id"), y ~ a + (1 | id), rows)
  points <- cluster_centers(bound$model, bound$x, 20L, one_thread)
  expect_identical(nrow(points), 20L)
  bound$x[, "id"] <- 0
  expect_lt(left_by(points, bound), 1e-5)
})

test_that("any count of points is kept to, for any kernel", {
  for (kernel in c(contract_kernels(), list(kernel_se(by = "z") + kernel_se(by = "o") + kernel_se()))) {
    bound <- bound_kernel(kernel, y ~ a + b + g + (1 | g) + (0 + z | I(a > 2)))
    for (m in c(1L, 2L, 7L, 30L)) {
      points <- cluster_centers(bound$model, bound$x, m, one_thread)
      expect_true(nrow(points) %in% seq_len(m) && all(is.finite(points)), info = paste(m, format(kernel)))
    }
  }
})

test_that("k-means centres are the means of their clusters in length-scale units, at the commonest level", {
  rows <- transform(mixed_rows(40), b = 1000 * b)
  for (kernel in list(kernel_se(c(0.5, 2000, 3), 1), kernel_se(rotate = TRUE, warp = TRUE))) {
    bound <- moved_kernel(kernel, rows = rows)
    centres <- cluster_centers(bound$model, bound$x, 5L, one_thread)
    cluster <- max.col(oracle_covariance(bound$model)(bound$x, centres), "first")
    expect_close(centres[, 1], tapply(rows$a, cluster, mean))
    expect_close(centres[, 2], tapply(rows$b, cluster, mean))
    counts <- table(cluster, rows$g)
    expect_close(counts[cbind(1:5, centres[, 3])], apply(counts, 1, max))
  }
})

test_that("each greedy rule takes the row that its definition names", {
  # With fewer than 59 rows, every row is a candidate. The linear part makes the prior variance differ between rows.
  rows <- mixed_rows(35)
  bound <- bound_kernel(kernel_matern(1.5, c(0.8, 1.5, 2), 1) + kernel_linear(5), rows = rows)
  k <- oracle_covariance(bound$model)(bound$x, bound$x)
  r <- rows$y - mean(rows$y)
  explained <- function(taken, noise = numeric(35)) {
    if (!length(taken)) return(0 * k)
    k[, taken, drop = FALSE] %*% solve(k[taken, taken] + diag(noise[taken], length(taken)), k[taken, , drop = FALSE])
  }
  scores <- list(
    variance = function(j, taken) k[j, j] - explained(taken)[j, j],
    entropy = function(j, taken) k[j, j] - explained(taken, 1 / rows$w)[j, j],
    sgma = function(j, taken) sum(diag(explained(c(taken, j)))),
    likelihood = function(j, taken) {
      covariance <- explained(c(taken, j)) + diag(1 / rows$w)
      -sum(r * solve(covariance, r)) - c(determinant(covariance)$modulus)
    }
  )
  pool <- list(x = bound$x, r = cbind(r), weights = rows$w)
  for (rule in greedy_rules) {
    taken <- integer()
    for (step in 1:8) {
      open <- setdiff(1:35, taken)
      taken <- c(taken, open[which.max(vapply(open, scores[[rule]], 0, taken))])
    }
    expect_identical(greedy_rows(rule, 8L, bound$model, pool, one_thread), taken, info = rule)
  }
})
