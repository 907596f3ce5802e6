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

expect_no_references <- function(found) {
  expect(!nrow(found), paste(found$from, "uses", found$name, "of", found$to, collapse = "\n"))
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

test_that("no two files of the base, design, fit and predict layers use each other", {
  within <- uses[which(uses$from != uses$to & layers[layer_of(uses$from)] %in% c("base", "design", "fit", "predict")), ]
  expect_no_references(within[paste(within$from, within$to) %in% paste(within$to, within$from), ])
})

test_that("only the methods' own file tests the name of a method", {
  tests_name <- function(code) {
    if (!is.call(code)) return(FALSE)
    is_test <- call_name(code) %in% c("==", "!=", "%in%", "identical") && any(grepl("method", all.names(code)))
    is_test && any(unlist(lapply(as.list(code), deparse1)) %in% dQuote(names(method_records), FALSE)) ||
      any(unlist(lapply(as.list(code), tests_name)))
  }
  found <- Filter(function(file) any(vapply(file, tests_name, NA)), definitions)
  expect_identical(names(found), "base-methods.R")
})

test_that("only the families' own files ask the name of a family or of its link", {
  asks <- function(code) {
    pattern <- "family(\\([a-z$]*\\))?\\$name|family\\$link *(==|!=|%in%)"
    any(grepl(pattern, deparse(code, width.cutoff = 500L)))
  }
  asking <- names(Filter(function(file) any(vapply(file, asks, NA)), definitions))
  expect_identical(asking[!startsWith(asking, "family")], character())
})
