# Time, memory, traffic and error of fits to a map from shards, as a markdown table. Needs Linux and sparsegp installed.
#
#   Rscript bench/shards.R [--rows=1e7] [--setups=memory,local,parallel,mirai] [--method=auto] [--max-memory=5e8]
#
# "memory" fits one data frame, "local" reads the shards in one process, and the others use two workers. The parts are
# written to temporary files first, at 24 bytes a row, and each case runs in a fresh process. The error is against the
# true surface, whose noise has a standard deviation of 0.3.

bench <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
source(file.path(bench, "common.R"))

settings <- bench_options(list(
  rows = 1e7, setups = c("memory", "local", "parallel", "mirai"), method = "auto", max_memory = 5e8, threads = 2
))

# Waves with the spectrum of a Matern 3/2 field. Each is a product of one along each axis, so the surface is one matrix
# product on a fine grid, and the rows interpolate that.
set.seed(1)
knots <- 0:4096 / 4096
scale <- sqrt(3 / rchisq(40, 3)) / 0.02
along <- function() cos(outer(knots, rnorm(40) * scale) + rep(runif(40, 0, 2 * pi), each = length(knots)))
surface <- tcrossprod(along(), along()) / sqrt(10)

map_rows <- function(n, noise = 0.3) {
  a <- runif(n, 0, 4096)
  b <- runif(n, 0, 4096)
  corner <- floor(a) + 4097 * floor(b) + 1
  edge <- function(at) surface[at] + a %% 1 * (surface[at + 1] - surface[at])
  near <- edge(corner)
  data.frame(a = a / 4096, b = b / 4096, y = near + b %% 1 * (edge(corner + 4097) - near) + rnorm(n, sd = noise))
}

# nolint start: object_usage_linter.
run_case <- function(setup, files, test, settings) {
  cluster <- switch(setup, parallel = parallel::makeCluster(2), mirai = mirai::make_cluster(2))
  on.exit(if (!is.null(cluster)) parallel::stopCluster(cluster))
  data <- sparsegp::sgp_shards(files, readRDS, cluster)
  if (setup == "memory") data <- do.call(rbind, lapply(files, readRDS))

  # The passes over all rows, and the bytes to and from the workers.
  passes <- bytes <- 0
  count <- function(task) passes <<- passes + (task != "pick")
  weigh <- function(request, replies) {
    bytes <<- bytes + length(replies) * length(serialize(request, NULL)) + length(serialize(replies, NULL))
  }
  package <- asNamespace("sparsegp")
  suppressMessages({
    trace("ask_pool", bquote(.(count)(task)), where = package, print = FALSE)
    trace("exchange", exit = bquote(.(weigh)(request, returnValue())), where = package, print = FALSE)
  })

  control <- sparsegp::sgp_control(max_memory = if (setup == "memory") Inf else settings$max_memory)
  fit <- timed(sparsegp::sgp_fit(y ~ a + b, data, method = settings$method, control = control))
  workers <- if (!is.null(cluster)) unlist(parallel::clusterCall(cluster, Sys.getpid))
  data.frame(
    seconds = fit$seconds, `peak MB` = peak_megabytes(),
    `peak MB of a worker` = if (length(workers)) max(vapply(workers, peak_megabytes, 0)) else NA,
    `passes over the rows` = if (passes > 0) passes else NA, `MB sent` = if (bytes > 0) bytes / 1e6 else NA,
    error = sqrt(mean((predict(fit$value, test) - test$y)^2)), check.names = FALSE
  )
}
# nolint end

test <- map_rows(5000, noise = 0)
results <- lapply(settings$rows, function(n) {
  sizes <- diff(round(seq(0, n, length.out = max(ceiling(n / 1e6), 2) + 1)))
  files <- tempfile(rep("part", length(sizes)))
  on.exit(unlink(files))
  for (i in seq_along(files)) saveRDS(map_rows(sizes[i]), files[i], compress = FALSE)
  do.call(rbind, lapply(settings$setups, function(setup) {
    measured <- fresh_process(run_case, list(setup, files, test, settings), settings$threads)$value
    cbind(rows = figure(n, decimals = 0), setup = setup, measured)
  }))
})

cat(hardware_line(), "\n\n", sep = "")
markdown_table(do.call(rbind, results))
