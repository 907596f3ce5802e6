test_that("sgp_info() reports the instruction set in use", {
  expect_true(sgp_info()$instruction_set %in% c("avx512", "avx2", "portable"))
  local_instruction_set("portable")
  expect_identical(sgp_info()$instruction_set, "portable")
})

test_that("threads default to the cores that are available", {
  withr::local_options(mc.cores = 1)
  expect_identical(sgp_info()$threads, 1L)
  expect_identical(thread_count(sgp_control(threads = 2)), 2L)
})

test_that("the default follows parallelly's options and OMP_THREAD_LIMIT as they change", {
  withr::local_options(parallelly.availableCores.methods = "custom", parallelly.availableCores.custom = function() 7L)
  withr::local_envvar(OMP_THREAD_LIMIT = NA)
  expect_identical(available_threads(), 7L)
  withr::local_options(parallelly.availableCores.omit = 2L)
  expect_identical(available_threads(), 5L)
  withr::local_envvar(OMP_THREAD_LIMIT = "3")
  expect_identical(available_threads(), 3L)
})

test_that("a worker process takes one thread", {
  skip_on_cran()
  in_worker <- function(library) {
    options(parallelly.availableCores.methods = "custom", parallelly.availableCores.custom = function() 7L)
    loadNamespace("sparsegp", lib.loc = c(library, .libPaths()))$sgp_info()$threads
  }
  environment(in_worker) <- baseenv()
  library <- dirname(getNamespaceInfo("sparsegp", "path"))
  expect_identical(parallel::clusterCall(local_cluster(), in_worker, library), list(1L, 1L))
  skip_on_os("windows")
  expect_identical(parallel::mclapply(c(library, library), in_worker, mc.cores = 2), list(1L, 1L))
  skip_if_not_installed("mirai")
  cluster <- mirai::make_cluster(1)
  withr::defer(mirai::stop_cluster(cluster))
  expect_identical(parallel::clusterCall(cluster, in_worker, library), list(1L))
})

test_that("a whole search is the same twice and on two threads, and leaves R's generator alone", {
  rows <- mixed_rows(220)
  withr::local_seed(1)
  before <- .Random.seed
  for (method in every_method) {
    results <- function(threads) {
      fit <- fit_by(method, y ~ a, rows, kernel = kernel_se(), control = sgp_control(threads = threads))
      list(logLik(fit), sgp_parameters(fit), predict(fit, rows, se.fit = TRUE))
    }
    expect_identical(results(2), results(1), info = method)
  }
  expect_identical(.Random.seed, before)
})

test_that("a fit does not start R's generator", {
  rows <- sine_rows(40)
  withr::local_preserve_seed()
  set.seed(1)
  rm(".Random.seed", envir = globalenv())
  predict(fit_by("vecchia", y ~ x, rows), rows)
  expect_false(exists(".Random.seed", globalenv()))
})

test_that("`seed` changes the random choices", {
  active <- function(seed) {
    component_of(fit_by("sd", y ~ x, sine_rows(50), control = sgp_control(seed = seed)))$inducing$rows
  }
  expect_false(setequal(active(1), active(2)))
})

# The child's result, or NULL if it hangs, in which case it is ended.
collect_child <- function(child) {
  result <- parallel::mccollect(child, wait = FALSE, timeout = 60)
  if (is.null(result)) tools::pskill(child$pid, tools::SIGTERM)
  result[[1L]]
}

test_that("a forked process fits and predicts after its parent has used threads", {
  skip_on_os("windows")
  rows <- mixed_rows(500)
  for (method in c("exact", "fic", "vecchia")) {
    refit <- function() {
      fit <- fit_by(method, y ~ a + b, rows, kernel = kernel_se(1, 1), sigma = 0.3, control = sgp_control(threads = 2))
      predict(fit, rows, se.fit = TRUE)
    }
    expected <- refit()
    expect_identical(collect_child(parallel::mcparallel(refit())), expected)
  }
})

test_that("an interrupt stops the core in the middle of a pass, and the session goes on working", {
  skip_on_os("windows")
  skip_on_cran()
  fit <- sgp_fit(y ~ x, sine_rows(20), kernel = kernel_rq(1, 1, 1), sigma = 0.1)
  started <- withr::local_tempfile()
  child <- parallel::mcparallel({
    # One call of 4e12 kernel values, which would take hours.
    x <- matrix(seq_len(2e6) / 1e6)
    ending <- tryCatch(
      {
        file.create(started)
        cpp_kernel_times(component_of(fit)$model, x, x, NULL, 2L)
      },
      interrupt = function(condition) "interrupted"
    )
    list(ending, fitted(fit))
  })
  for (wait in 1:600) if (!file.exists(started)) Sys.sleep(0.1)
  Sys.sleep(0.3)
  tools::pskill(child$pid, tools::SIGINT)
  expect_identical(collect_child(child), list("interrupted", fitted(fit)))
})

test_that("a covariance that fails on a worker thread is an ordinary result", {
  rows <- transform(sine_rows(1000), x = round(x))
  fit <- fit_by("vecchia", y ~ x, rows, kernel = kernel_se(1, 1), control = sgp_control(threads = 2), m = 0)
  objective <- sgp_objective(fit)
  expect_identical(c(objective(-400)), Inf)
  expect_close(objective(), -logLik(fit))
})

test_that("a fit is silent unless progress is asked for", {
  withr::local_options(cli.progress_show_after = 0, cli.dynamic = FALSE)
  expect_silent(sgp_fit(dist ~ speed, cars, control = sgp_control(progress = FALSE)))
  shown <- capture_messages(sgp_fit(dist ~ speed, cars, control = sgp_control(progress = TRUE)))
  expect_match(paste(shown, collapse = ""), "Fitting")
})

test_that("bad settings are refused", {
  expect_snapshot(error = TRUE, {
    sgp_control(threads = 0)
    sgp_control(jitter = -1)
    sgp_control(max_iter = 1.5)
    sgp_control(progress = "yes")
    sgp_control(max_memory = "4GB")
    sgp_fit(dist ~ speed, cars, control = list(threads = 1))
  })
})
