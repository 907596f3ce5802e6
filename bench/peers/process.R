# One run in a process of its own. It reads its data from a job folder and appends what it measures to the file
# `facts` there, a "name value" line at a time, so a run that is stopped still tells how far it came.
# nolint start: object_usage_linter. The linter cannot see what other scripts define or attach.

# Children inherit the affinity. Only Linux has it.
pin_cores <- function(threads) {
  allowed <- if (.Platform$OS.type == "unix") parallel::mcaffinity()
  if (length(allowed) > threads) parallel::mcaffinity(allowed[seq_len(threads)])
}

# Standardised matrices, with a 0/1 column for each level of a factor. A map keeps its proportions.
standardised <- function(set) {
  inputs <- rbind(set$train, set$test)[names(set$train) != "y"]
  train <- seq_len(nrow(set$train))
  encode <- function(column) {
    if (!is.numeric(column)) return(outer(as.character(column), unique(as.character(column[train])), `==`) + 0)
    spread <- sd(if (set$spatial) inputs$lon[train] else column[train])
    if (spread > 0) (column - mean(column[train])) / spread
  }
  x <- unname(do.call(cbind, lapply(inputs, encode)))
  list(x = x[train, , drop = FALSE], y = as.vector(scale(set$train$y)), x_test = x[-train, , drop = FALSE])
}

# All that a run is given. It never sees the test responses.
job_data <- function(run, set, settings) {
  job <- list(spatial = set$spatial, threads = settings$threads)
  if (takes_frames(run)) return(c(job, list(train = set$train, test = set$test[names(set$test) != "y"])))
  job <- c(job, standardised(set))
  if (run$part != "defaults") {
    set.seed(1)
    # The points need only be the same for all, so k-means need neither see every row nor converge.
    some <- job$x[sample(nrow(job$x), min(nrow(job$x), 20000)), , drop = FALSE]
    job$z <- unname(suppressWarnings(kmeans(some, settings$m, iter.max = 10, algorithm = "Lloyd"))$centers)
    job$start <- c(lengthscale = sqrt(ncol(job$x)), sd = 1, sigma = 0.5)
  }
  job
}

takes_frames <- function(run) run$id %in% c("sparsegp_default", "mgcv_bam", "ranger_forest", "gbm_trees")

start_process <- function(run, job, folder) {
  log <- file.path(folder, "log")
  threads <- thread_variables(job$threads)
  if (run$package != "gpytorch") {
    saveRDS(job, file.path(folder, "job.rds"), compress = FALSE)
    return(callr::rscript_process$new(callr::rscript_process_options(
      script = file.path(bench, "peers", "worker.R"), cmdargs = c(folder, run$part, run$id, run$package),
      env = c(callr::rcmd_safe_env(), threads), stdout = log, stderr = "2>&1"
    )))
  }
  for (name in c("x", "y", "x_test", "z", "start")) writeBin(as.vector(t(job[[name]])), file.path(folder, name))
  # By default glibc returns each n x m array to the system and faults it in again, which can double the time.
  malloc <- c(MALLOC_MMAP_MAX_ = "0", MALLOC_TRIM_THRESHOLD_ = "68719476736")
  processx::process$new(
    python, c(file.path(bench, "peers", "sgpr.py"), folder, run$part),
    env = c("current", threads, malloc), stdout = log, stderr = "2>&1"
  )
}

read_facts <- function(folder) {
  lines <- readLines(file.path(folder, "facts"), warn = FALSE)
  facts <- setNames(as.list(sub("^\\S+ ", "", lines)), sub(" .*", "", lines))
  numbers <- names(facts) != "version"
  facts[numbers] <- lapply(facts[numbers], as.numeric)
  facts
}

# Waits for the process, and returns whether it ended in time. Loading R or Python does not count against the cap.
ends_within <- function(process, folder, cap) {
  deadline <- Sys.time() + 120
  while (process$is_alive() && is.null(read_facts(folder)$version) && Sys.time() < deadline) process$wait(20)
  process$wait(if (is.finite(cap)) 1000 * cap else -1)
  !process$is_alive()
}

# The fields of a record that the run decides.
measure_run <- function(run, set, cap, settings) {
  folder <- tempfile("job")
  dir.create(folder)
  file.create(file.path(folder, "facts"))
  process <- start_process(run, job_data(run, set, settings), folder)
  on.exit({
    process$kill()
    unlink(folder, recursive = TRUE)
  })
  ended <- ends_within(process, folder, cap)
  facts <- read_facts(folder)
  # A worker's last act is to report its peak memory.
  if (is.null(facts$peak_mb) && !ended) {
    return(c(facts, status = "capped", note = "", total_s = cap, peak_mb = peak_megabytes(process$get_pid())))
  }
  if (is.null(facts$peak_mb)) return(c(facts, status = "failed", note = failure(process, folder), total_s = NA_real_))
  # A density of y / sd(y) becomes one of y by a factor of sd(y) for each row.
  if (!is.null(facts$objective)) facts$objective <- facts$objective + nrow(set$train) * log(sd(set$train$y))
  facts$total_s <- sum(facts$fit_s, facts$predict_s, facts$evaluation_s)
  if (run$part == "evaluation") return(c(facts, status = "ok", note = ""))
  scores <- held_out_scores(read_moments(run, set, folder), set)
  if (!is.finite(scores[["rmse"]])) return(c(facts, status = "failed", note = "its predictions are not finite"))
  c(facts, status = "ok", note = "", scores)
}

failure <- function(process, folder) {
  log <- setdiff(trimws(readLines(file.path(folder, "log"), warn = FALSE)), c("", "Execution halted"))
  paste0("exit status ", process$get_exit_status(), ": ", substr(paste(tail(log, 2), collapse = " "), 1, 300))
}

# The run's predictions, in the data's units.
read_moments <- function(run, set, folder) {
  values <- matrix(readBin(file.path(folder, "moments"), "double", 2 * nrow(set$test)), ncol = 2)
  center <- if (takes_frames(run)) 0 else mean(set$train$y)
  unit <- if (takes_frames(run)) 1 else sd(set$train$y)
  list(mean = center + unit * values[, 1], variance = unit^2 * values[, 2])
}
# nolint end
