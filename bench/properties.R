# The long form of tests/testthat/test-properties.R: fits that draw their family, method, kernel, terms, noise, weights,
# source and size together, each held to the dense model, to its own left-out rows, and to reordering, relabelling,
# aggregating and sharding.
#
#   Rscript bench/properties.R [first seed] [last seed] [sizes]      for example: 1 200 80,450,2300,8000
library(sparsegp)

arguments <- commandArgs(trailingOnly = TRUE)
settings <- replace(c("1", "200", "80,450,2300,8000"), seq_along(arguments), arguments)
seeds <- as.integer(settings[1L]):as.integer(settings[2L])
sizes <- as.integer(strsplit(settings[3L], ",", fixed = TRUE)[[1L]])

helpers <- new.env(parent = asNamespace("sparsegp"))
for (file in Sys.glob(file.path("tests", "testthat", "helper-*.R"))) sys.source(file, helpers)

is_faulty <- vapply(seeds, function(seed) {
  case <- helpers$property_case(seed, sizes)
  faults <- helpers$property_faults(case)
  if (length(faults)) writeLines(c(helpers$describe_case(case), paste("   ", faults)))
  length(faults) > 0L
}, NA)
cat(sprintf("%d passed, %d failed\n", sum(!is_faulty), sum(is_faulty)))
quit(status = as.integer(any(is_faulty)))
