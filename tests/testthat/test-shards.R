rows <- trend_rows()
refused <- function(code) testthat::expect_snapshot_error(code, class = "sgp_error")

test_that("arguments are checked, and nothing is read", {
  refused(sgp_shards(character(), readRDS))
  refused(sgp_shards(rows, identity))
  refused(sgp_shards("a.rds", "readRDS"))
  refused(sgp_shards("a.rds", readRDS, 2))
  expect_output(print(sgp_shards(1:3, stop)), "3 part(s), to be read in this process", fixed = TRUE)
})

written <- function(write, frame = parent.frame()) {
  files <- file.path(withr::local_tempdir(.local_envir = frame), 1:3)
  Map(write, split(rows, rep(1:3, c(100, 350, 150))), files)
  files
}
expect_reads <- function(parts, read) {
  expect_same_fit(fixed_fit(sgp_shards(parts, read), y ~ t + g), fixed_fit(rows, y ~ t + g))
}

test_that("parts can be RDS and CSV files", {
  expect_reads(written(saveRDS), readRDS)
  expect_reads(written(function(part, file) write.csv(part, file, row.names = FALSE)), read.csv)
})

test_that("parts can be Parquet files", {
  skip_if_not_installed("nanoparquet")
  expect_reads(written(nanoparquet::write_parquet), nanoparquet::read_parquet)
})

test_that("parts can be queries of a database", {
  skip_if_not_installed("RSQLite")
  file <- withr::local_tempfile()
  connection <- DBI::dbConnect(RSQLite::SQLite(), file)
  withr::defer(DBI::dbDisconnect(connection))
  DBI::dbWriteTable(connection, "rows", rows)
  query <- function(g) DBI::dbGetQuery(connection, "SELECT * FROM rows WHERE g = ?", list(g))
  expect_reads(c("a", "b", "none", "c"), query)
})
