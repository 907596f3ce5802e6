# What the scripts in this folder share: installing the packages that are lacking, and sparsegp from the checkout.
# Nothing is written to the checkout.

# R's first library, or where that is not writable the user's own, or failing that one for this run only.
use_writable_library <- function() {
  personal <- path.expand(strsplit(Sys.getenv("R_LIBS_USER"), .Platform$path.sep)[[1L]])
  for (path in c(.libPaths()[1L], personal, tempfile("library"))) {
    dir.create(path, recursive = TRUE, showWarnings = FALSE)
    if (file.access(path, 2L) == 0L) break
  }
  .libPaths(c(path, .libPaths()))
  # For the R processes that this one starts.
  Sys.setenv(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep))
}

# The least version of each package in some fields of DESCRIPTION, named by package.
declared_packages <- function(root, fields) {
  declared <- read.dcf(file.path(root, "DESCRIPTION"), fields)
  entries <- trimws(unlist(strsplit(declared[!is.na(declared)], ",")))
  versions <- ifelse(grepl(">=", entries), gsub(".*>=|[)[:space:]]", "", entries), "0.0")
  stats::setNames(versions, sub("[[:space:](].*", "", entries))
}

# Reads versions without loading anything, since a loaded package cannot be upgraded.
lacking_packages <- function(wanted) {
  is_present <- function(name, least) nzchar(system.file(package = name)) && utils::packageVersion(name) >= least
  unique(names(wanted)[!mapply(is_present, names(wanted), wanted)])
}

core_count <- function() min(max(parallel::detectCores(), 1L, na.rm = TRUE), 4L)

# Returns the names of the packages that are still lacking.
install_lacking <- function(wanted) {
  lacking <- lacking_packages(wanted)
  if (length(lacking)) {
    message("Installing ", toString(lacking), " into ", .libPaths()[1L])
    repos <- getOption("repos", c(CRAN = "@CRAN@"))
    repos[repos == "@CRAN@"] <- "https://cloud.r-project.org"
    utils::install.packages(lacking, .libPaths()[1L], repos, Ncpus = core_count())
  }
  lacking_packages(wanted)
}

install_required <- function(wanted) {
  lacking <- install_lacking(wanted)
  if (length(lacking)) stop("Could not install ", toString(lacking), ". The messages above say why.", call. = FALSE)
}

# Builds a copy without object files, because R would reuse those even after a header had changed.
install_checkout <- function(root) {
  install_required(declared_packages(root, c("Imports", "LinkingTo")))
  source <- file.path(tempfile("source"), "sparsegp")
  dir.create(source, recursive = TRUE)
  parts <- intersect(c("DESCRIPTION", "NAMESPACE", "LICENSE", "R", "src", "man", "inst"), dir(root))
  file.copy(file.path(root, parts), source, recursive = TRUE)
  unlink(dir(file.path(source, "src"), "[.](o|so|dll)$", full.names = TRUE, recursive = TRUE))

  message("Compiling sparsegp into ", .libPaths()[1L], ", which takes a few minutes")
  if (!nzchar(Sys.getenv("MAKEFLAGS"))) Sys.setenv(MAKEFLAGS = paste0("-j", core_count()))
  log <- tempfile("install")
  arguments <- c("CMD", "INSTALL", "-l", shQuote(.libPaths()[1L]), shQuote(source))
  if (system2(file.path(R.home("bin"), "R"), arguments, stdout = log, stderr = log) != 0L) {
    writeLines(readLines(log))
    stop("sparsegp did not install. It needs a C++17 compiler and make.", call. = FALSE)
  }
}
