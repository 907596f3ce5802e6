# Installs sparsegp from this checkout, with testthat and withr, and runs its tests.
#
#   Rscript tools/test.R [--integrations] [pattern]
#
# `pattern` picks test files by name. Tests of other packages run if those are installed. `--integrations` installs all
# that DESCRIPTION suggests, and with CI=true a test that is skipped then fails.

script <- gsub("~+~", " ", sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)), fixed = TRUE)
root <- dirname(dirname(normalizePath(script)))
source(file.path(root, "tools", "setup.R"))
use_writable_library()

arguments <- commandArgs(trailingOnly = TRUE)
integrations <- "--integrations" %in% arguments
pattern <- setdiff(arguments, "--integrations")
if (length(pattern) > 1L || any(startsWith(pattern, "-"))) {
  stop("Usage: Rscript tools/test.R [--integrations] [pattern]", call. = FALSE)
}

suggested <- declared_packages(root, "Suggests")
install_required(suggested[c("testthat", "withr")])
uninstalled <- if (integrations) install_lacking(suggested)
install_checkout(root)

# testthat writes beside the tests, so they run in a copy.
copy <- tempfile("tests")
dir.create(copy)
invisible(file.copy(file.path(root, "tests", "testthat"), copy, recursive = TRUE))
Sys.setenv(NOT_CRAN = "true", SPARSEGP_SOURCE = root)
results <- testthat::test_dir(
  file.path(copy, "testthat"),
  filter = if (length(pattern)) pattern, reporter = "check", package = "sparsegp", load_package = "installed",
  stop_on_failure = FALSE
)

outcomes <- unlist(lapply(results, `[[`, "results"), recursive = FALSE)
of_kind <- function(kinds) Filter(function(outcome) inherits(outcome, paste0("expectation_", kinds)), outcomes)
passed <- length(of_kind("success"))
failed <- length(of_kind(c("failure", "error")))
skipped <- length(of_kind("skip"))

if (length(uninstalled)) message("Could not install ", toString(uninstalled), ", so their tests did not run.")
if (integrations && isTRUE(as.logical(Sys.getenv("CI")))) {
  # An unexpected warning, which a missing snapshot also is, and a test that did not run are both faults here.
  faults <- of_kind(c("skip", "warning"))
  for (fault in faults) message("Not allowed in CI: ", fault$test, ": ", conditionMessage(fault))
  failed <- failed + length(faults) + length(uninstalled)
  skipped <- 0L
}
cat(sprintf("%d passed, %d failed, %d skipped\n", passed, failed, skipped))
quit(status = as.integer(failed > 0L || passed == 0L))
