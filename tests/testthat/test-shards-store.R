test_that("values beyond the cache go to a file and come back", {
  store <- new_store(1000)
  withr::defer(close_spill_files(store))
  values <- list(1:10 / 2, 1:500 / 3, letters, 1:900 / 7)
  handles <- lapply(values[1:3], store_value, store = store, stage = "a")
  expect_identical(fetch_value(handles[[2]]), values[[2]])
  handles[[4]] <- store_value(store, "a", values[[4]])
  expect_identical(vapply(handles, function(handle) is.null(handle$spill_file), NA), c(TRUE, FALSE, FALSE, FALSE))
  expect_identical(lapply(rev(handles), fetch_value), rev(values))
})

test_that("the cache changes no result, and no file outlives a fit or its failure", {
  rows <- trend_rows()
  traces <- function() list(getAllConnections(), list.files(tempdir()))
  before <- traces()
  on_disk <- sgp_control(cache = 0)
  sums <- function(...) component_of(fixed_fit(shards_of(rows), ...))$sums
  expect_identical(sums(control = on_disk), sums())
  expect_error(fixed_fit(sgp_shards(list(rows, NULL), identity), control = on_disk), class = "sgp_part_error")
  expect_identical(traces(), before)
})

test_that("a temporary directory that was removed is made again, and a lost file is not blamed on a part", {
  spill <- function(library) {
    package <- loadNamespace("sparsegp", lib.loc = c(library, .libPaths()))
    store <- package$new_store(0)
    unlink(tempdir(), recursive = TRUE)
    handle <- package$store_value(store, "a", 1:3)
    fetch <- function() tryCatch(package$within_part(list(1), 1, package$fetch_value(handle)), error = class)
    first <- fetch()
    package$close_spill_files(store)
    list(first, fetch()[1])
  }
  environment(spill) <- baseenv()
  found <- parallel::clusterCall(local_cluster()[1], spill, dirname(getNamespaceInfo("sparsegp", "path")))
  expect_identical(found[[1]], list(1:3, "sgp_storage_error"))
})
