layers <- c(
  "base", "design", "kernel", "family", "engine", "shards", "inference", "search", "posterior", "fit", "predict",
  "report"
)

# The top-level definitions of each file under R/, as expressions by name.
source_definitions <- function() {
  folder <- file.path(Sys.getenv("SPARSEGP_SOURCE", test_path("..", "..")), "R")
  files <- setdiff(dir(folder, "[.]R$"), c("RcppExports.R", "sparsegp-package.R", "zzz.R"))
  skip_if(!length(files), "the sources are not at hand")
  lapply(stats::setNames(nm = files), function(file) {
    assignments <- Filter(function(expr) call_name(expr) == "<-", parse(file.path(folder, file), keep.source = FALSE))
    stats::setNames(lapply(assignments, `[[`, 3L), vapply(assignments, function(expr) deparse1(expr[[2L]]), ""))
  })
}

# A row for each name that the file `from` uses, with the file that it leads `to`, or NA.
references <- function(definitions) {
  homes <- stats::setNames(rep(names(definitions), lengths(definitions)), unlist(lapply(definitions, names)))
  globals <- function(code) codetools::findGlobals(as.function(list(code), baseenv()))
  used <- lapply(definitions, function(file) unique(unlist(lapply(file, globals))))
  name <- unlist(used, use.names = FALSE)
  data.frame(from = rep(names(used), lengths(used)), name = name, to = unname(homes[name]))
}

layer_of <- function(file) match(sub("[-.].*", "", file), layers)

expect_no_references <- function(offending) {
  expect(!nrow(offending), paste(offending$from, "uses", offending$name, "of", offending$to, collapse = "\n"))
}

definitions <- source_definitions()
uses <- suppressWarnings(references(definitions))

test_that("every file is in a layer, and every name is defined once", {
  expect_identical(names(definitions)[is.na(layer_of(names(definitions)))], character())
  defined <- unlist(lapply(definitions, names), use.names = FALSE)
  expect_identical(defined[duplicated(defined)], character())
})

test_that("a file uses only its own layer and those before it", {
  expect_no_references(uses[which(layer_of(uses$to) > layer_of(uses$from)), ])
})

test_that("only the engine calls the compiled core", {
  expect_identical(unique(uses$from[startsWith(uses$name, "cpp_")]), "base-core.R")
})

test_that("no file leads back to itself, by way of any number of others", {
  between <- uses[which(uses$from != uses$to), ]
  files <- names(definitions)
  leads_to <- matrix(FALSE, length(files), length(files), dimnames = list(files, files))
  leads_to[cbind(between$from, between$to)] <- TRUE
  for (file in files) leads_to <- leads_to | outer(leads_to[, file], leads_to[file, ], `&`)
  expect_no_references(between[leads_to[cbind(between$to, between$from)], ])
})

test_that("only the methods' own file tests the name of a method", {
  tests_name <- function(code) {
    if (!is.call(code)) return(FALSE)
    is_test <- call_name(code) %in% c("==", "!=", "%in%", "identical") && any(grepl("method", all.names(code)))
    is_test && any(unlist(lapply(as.list(code), deparse1)) %in% dQuote(names(method_records), FALSE)) ||
      any(unlist(lapply(as.list(code), tests_name)))
  }
  offending <- Filter(function(file) any(vapply(file, tests_name, NA)), definitions)
  expect_identical(names(offending), "base-methods.R")
})

test_that("only the families' own files ask the name of a family or of its link", {
  asks <- function(code) {
    pattern <- "family(\\([a-z$]*\\))?\\$name|family\\$link *(==|!=|%in%)"
    any(grepl(pattern, deparse(code, width.cutoff = 500L)))
  }
  asking <- names(Filter(function(file) any(vapply(file, asks, NA)), definitions))
  expect_identical(asking[!startsWith(asking, "family")], character())
})
