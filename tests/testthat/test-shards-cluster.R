rows <- trend_rows()
estimated <- function(data) sgp_fit(y ~ t + u, data, kernel = kernel_se(), inducing = 12, method = "fic")
alone <- estimated(shards_of(rows, 5))

test_that("workers give the same fit, get what `read` names, and are left clean", {
  cluster <- local_cluster()
  count <- 5
  pick <- function(i) rows[seq(i, nrow(rows), count), ]
  fit <- estimated(sgp_shards(1:5, function(i) pick(i), cluster))
  expect_same_fit(fit, alone, tolerance = 1e-6)
  expect_equal(fit$shards[c("workers", "lost")], list(workers = 2, lost = 0))
  expect_same_fit(fixed_fit(shards_of(rows, 1, cluster)), fixed_fit(rows))

  least <- 2
  some <- sgp_fit(y ~ t, shards_of(rows, 4, cluster), kernel = kernel_se(), subset = t > least, inducing = 5)
  expect_identical(nobs(some), sum(rows$t > least))
  expect_clean_cluster(cluster)

  expect_error(fixed_fit(sgp_shards(list(rows, 1, rows[1:2, ]), identity, cluster)), "part 2", class = "sgp_part_error")
  expect_clean_cluster(cluster)
})

test_that("the parts of a worker that is killed at any point are read again", {
  skip_on_cran()
  deaths <- c(read = 1, measure = 1, prepare = 1, sums = 4, gradient = 3)
  for (task in names(deaths)) {
    local({
      cluster <- local_cluster()
      signal_at(cluster[1], task, deaths[[task]])
      fit <- estimated(shards_of(rows, 5, cluster))
      expect_same_fit(fit, alone, tolerance = 1e-6)
      expect_equal(fit$shards$lost, 1)
      expect_clean_cluster(cluster[2])
    })
  }
})

test_that("a part that has changed when it is read again is an error", {
  skip_on_cran()
  cluster <- local_cluster()
  signal_at(cluster[2], "sums")
  shards <- sgp_shards(1:2, function(i) transform(rows, y = y + stats::runif(1)), cluster)
  expect_snapshot_error(fixed_fit(shards), class = "sgp_part_error")
})

test_that("losing every worker is an error that restarts", {
  skip_on_cran()
  cluster <- local_cluster()
  signal_at(cluster, "gradient", 3)
  error <- expect_error(estimated(shards_of(rows, 5, cluster)), "sgp_restart", class = "sgp_cluster_error")
  again <- do.call(sgp_fit, c(list(y ~ t + u, shards_of(rows)), error$restart))
  expect_identical(component_of(again)$model$inducing, error$restart$inducing$chosen$points)
  expect_lt(abs(logLik(again) - logLik(alone)), 3)
  expect_error(estimated(shards_of(rows, 5, cluster)), class = "sgp_cluster_error")
})

test_that("an interrupt in mid-round leaves no stale reply", {
  skip_on_cran()
  skip_on_os("windows")
  cluster <- local_cluster()
  signal_at(cluster[1], "gradient", 2, tools::SIGINT, Sys.getpid())
  caught <- tryCatch(estimated(shards_of(rows, 5, cluster)), interrupt = identity)
  expect_s3_class(caught$restart$sigma, "sgp_estimate")
  expect_clean_cluster(cluster)
  expect_same_fit(estimated(shards_of(rows, 5, cluster)), alone, tolerance = 1e-6)
})

test_that("a worker with another version is refused", {
  cluster <- local_cluster()
  fixed_fit(shards_of(rows, 2, cluster))
  parallel::clusterEvalQ(cluster[2], setNamespaceInfo("sparsegp", "spec", c(name = "sparsegp", version = "0.0.1")))
  expect_error(fixed_fit(shards_of(rows, 2, cluster)), "has 0.0.1", class = "sgp_cluster_error")
})

test_that("mirai's workers, which take tasks in any order, give the same fit, even if one dies", {
  skip_on_cran()
  skip_if_not_installed("mirai")
  skip_unless_installed_build()
  cluster <- mirai::make_cluster(2)
  directories <- unlist(parallel::clusterCall(cluster, tempdir))
  withr::defer(unlink(directories, recursive = TRUE))
  withr::defer(mirai::stop_cluster(cluster))
  expect_same_fit(estimated(shards_of(rows, 5, cluster)), alone, tolerance = 1e-6)
  signal_at(structure(cluster[1], class = class(cluster)), "gradient", 2)
  fit <- estimated(shards_of(rows, 5, cluster))
  expect_same_fit(fit, alone, tolerance = 1e-6)
  expect_equal(fit$shards$lost, 1)
})
