# Installs the peers that are missing, apart from the user's own library.

cache_path <- function(variable, name) {
  path.expand(Sys.getenv(variable, file.path(tools::R_user_dir("sparsegp", "cache"), name)))
}

peer_library <- cache_path("SPARSEGP_BENCH_LIB", paste0("bench-R-", getRversion()[, 1:2]))
python_prefix <- cache_path("SPARSEGP_BENCH_PYTHON", "bench-python")
python <- file.path(python_prefix, "bin", "python")

is_installed <- function(packages) vapply(packages, function(name) nzchar(system.file(package = name)), NA)

# Returns those of `packages` that can run.
install_peers <- function(packages) {
  if (!is_installed("sparsegp")) stop("Install sparsegp first: R CMD INSTALL .", call. = FALSE)
  dir.create(peer_library, showWarnings = FALSE, recursive = TRUE)
  .libPaths(c(peer_library, .libPaths()))
  # GpGp only suggests fields, but fit_model() calls it.
  needed <- c("callr", setdiff(packages, "gpytorch"), if ("GpGp" %in% packages) "fields")
  lacking <- needed[!is_installed(needed)]
  if (length(lacking)) {
    repos <- sub("^@CRAN@$", "https://cloud.r-project.org", getOption("repos"))
    install.packages(lacking, peer_library, repos = repos)
  }
  failed <- lacking[!is_installed(lacking)]
  if (length(failed)) message("Skipping ", toString(failed), ": the installation failed.")
  setdiff(packages, c(failed, if ("gpytorch" %in% packages && !install_gpytorch()) "gpytorch"))
}

has_gpytorch <- function() {
  file.exists(python) && system2(python, c("-c", shQuote("import gpytorch")), stdout = FALSE, stderr = FALSE) == 0L
}

install_gpytorch <- function() {
  if (has_gpytorch()) return(TRUE)
  if (!nzchar(Sys.which("micromamba"))) {
    message("Skipping GPyTorch: it is not in ", python_prefix, ", and there is no micromamba to install it.")
    return(FALSE)
  }
  # `create` would replace an environment that is already there.
  action <- if (dir.exists(file.path(python_prefix, "conda-meta"))) "install" else "create"
  system2("micromamba", c(action, "-y -p", shQuote(python_prefix), "-c conda-forge gpytorch pytorch-cpu 1>&2"))
  installed <- has_gpytorch()
  if (!installed) message("Skipping GPyTorch: the installation failed.")
  installed
}
