# Memory, time and traffic of fits from shards, as a markdown table. Needs Linux, two idle cores and sparsegp installed.
#
#   Rscript bench/shards.R [rows ...]      by default 2e6 2e7
#
# Each case runs in a fresh process. Iterations are capped, so "fit" is the time to make and prepare the rows, search a
# sample and take a few steps on all rows. An evaluation is the likelihood and its gradient on all rows.

library(sparsegp)

inputs <- 8
inducing <- 64
iterations <- 3
part_rows <- 1e5

# A part is its seed and its number of rows.
make_part <- function(part) {
  set.seed(part[["seed"]])
  rows <- as.data.frame(lapply(stats::setNames(nm = paste0("x", seq_len(inputs))), function(name) runif(part[["rows"]])))
  rows$y <- sin(3 * rows$x1) * rows$x2 + (rows$x3 - rows$x4)^2 + 0.3 * rows$x5 + rnorm(nrow(rows), sd = 0.1)
  rows
}

peak_bytes <- function() {
  1024 * as.numeric(gsub("[^0-9]", "", grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)))
}

# Records the seconds of each pass over all rows, and the bytes that one worker receives and sends for it.
watch_passes <- function() {
  record <- new.env()
  now <- function() proc.time()[["elapsed"]]
  start <- function() record$started <- now()
  finish <- function(task) record$seconds[[task]] <- c(record$seconds[[task]], now() - record$started)
  weigh <- function(fun, request, replies) {
    if (!is.null(request$task)) record$bytes[[request$task]] <- length(serialize(list(fun, request, replies[[1]]), NULL))
  }
  record$seconds <- record$bytes <- list()
  package <- asNamespace("sparsegp")
  suppressMessages({
    trace("ask_pool", bquote(.(start)()), exit = bquote(.(finish)(task)), where = package, print = FALSE)
    trace("exchange", exit = bquote(.(weigh)(fun, request, returnValue())), where = package, print = FALSE)
  })
  record
}

run_case <- function(n, workers) {
  count <- 2 * ceiling(n / part_rows / 2)
  parts <- Map(function(seed, rows) c(seed = seed, rows = rows), seq_len(count), diff(round(0:count * n / count)))
  cluster <- if (workers > 0) parallel::makeCluster(workers)
  on.exit(if (workers > 0) parallel::stopCluster(cluster))
  record <- watch_passes()
  seconds <- system.time(fit <- suppressWarnings(classes = "sgp_convergence_warning", sgp_fit(
    y ~ ., sgp_shards(parts, make_part, cluster),
    kernel = kernel_se(), method = "vfe", inducing = sgp_inducing(inducing, "random"),
    control = sgp_control(threads = if (workers > 0) 1 else 2, max_iter = iterations)
  )))[["elapsed"]]
  data.frame(
    n = n, workers = workers, fit = seconds, passes = length(record$seconds$sums), loglik = c(logLik(fit)),
    evaluation = median(record$seconds$sums) + median(record$seconds$gradient),
    peak = max(peak_bytes(), if (workers > 0) unlist(parallel::clusterCall(cluster, peak_bytes))),
    bytes = sum(record$bytes$sums, record$bytes$gradient)
  )
}

in_fresh_process <- function(n, workers) {
  script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
  result <- tempfile()
  status <- system2(file.path(R.home("bin"), "Rscript"), shQuote(c(script, "--case", n, workers, result)))
  stopifnot(status == 0)
  readRDS(result)
}

print_table <- function(results) {
  threaded <- results[results$workers == 0, ]
  cores <- 2
  table <- data.frame(
    rows = format(results$n, big.mark = ",", scientific = FALSE, trim = TRUE),
    setup = ifelse(results$workers > 0, "2 workers", "2 threads"),
    `peak MB per process` = round(results$peak / 1e6),
    `s per evaluation` = round(results$evaluation, 2),
    `against threads` = round(results$evaluation / threaded$evaluation[match(results$n, threaded$n)], 2),
    `rows per core-second` = format(signif(results$n / results$evaluation / cores, 3), big.mark = ",", scientific = FALSE),
    `s per fit` = round(results$fit, 1), `evaluations on all rows` = results$passes,
    `kB per worker and round` = round(results$bytes / 1e3), `log likelihood` = sprintf("%.2f", results$loglik),
    check.names = FALSE
  )
  line <- function(cells) paste("|", paste(cells, collapse = " | "), "|")
  writeLines(c(
    sprintf("vfe, %d inputs, %d inducing points, at most %d iterations a stage\n", inputs, inducing, iterations),
    line(names(table)), line(rep("---", ncol(table))), apply(table, 1, line)
  ))
}

arguments <- commandArgs(trailingOnly = TRUE)
if (identical(arguments[1], "--case")) {
  saveRDS(run_case(as.numeric(arguments[2]), as.numeric(arguments[3])), arguments[4])
} else {
  cases <- expand.grid(workers = c(0, 2), n = if (length(arguments)) as.numeric(arguments) else c(2e6, 2e7))
  print_table(do.call(rbind, Map(in_fresh_process, cases$n, cases$workers)))
}
