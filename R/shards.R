#' Data in parts
#'
#' @description
#' Describes rows that are never in one place, by a list of parts and a function that reads one. Pass it as `data` to
#' [sgp_fit()], or as `newdata` to [predict.sgp_fit()].
#'
#' @section Fitting:
#' Each part is read once. Its numbers are kept in memory up to `cache` bytes for each process (see [sgp_control()]),
#' and beyond that in a temporary file under [tempdir()], which is gone when the fit ends.
#'
#' `method = "auto"` brings the data to this process and fits it as it would a data frame. Nearby rows that the kernel
#' cannot tell apart are first pooled into cells, which makes a dense map or a long series small. Rows that do not pool
#' come as they are, or as a sample if `max_memory` cannot hold them all. If a low-rank fit to all the rows would
#' predict as well as that sample, it is made instead. `print()` says what the fit keeps.
#'
#' `"fic"`, `"sr"`, `"pp"` and `"vfe"` depend on the rows only through sums, which each process makes of its own. Such a
#' fit keeps no rows. At the same parameters, inducing points and terms, it equals the one in memory up to rounding.
#'
#' What terms such as `poly()`, `scale()` and `splines::ns()` learn from the data comes from 50,000 rows spread evenly
#' over all parts. Levels and aliased columns come from all rows.
#'
#' Every part that has rows must have the same columns, of the same types. `weights` and `subset` must be computed from
#' those columns row by row, as in `subset = year > 2000`. `sgp_inducing(rows = )` counts rows through the parts in
#' order.
#'
#' The fit has no data frame, so `fitted()`, `sgp_loo()` and prediction by another method are errors. Predict over the
#' shards instead. If a fit is interrupted or fails, [sgp_restart()] has its best parameters.
#'
#' @section Clusters:
#' Parts are dealt to the workers in turn, so make them of similar size and at least as many as the workers. Workers
#' read, keep and pool their own parts. Each needs the same version of sparsegp. Workers on one host share its cores,
#' unless `threads` in [sgp_control()] gives the number for each.
#'
#' `read` and `each` go to the workers with copies of the variables and functions that they name. A connection cannot be
#' copied, so open it inside the function.
#'
#' If a worker dies, the others read its parts again. After an error or an interrupt, the workers finish their current
#' pass and drop their rows, and the cluster can be used again. See `vignette("large-data")` for kinds of cluster.
#'
#' @section Predicting:
#' `predict(fit, shards, each = function(prediction, data, part) ...)` calls `each` in the process that read the part,
#' and returns the list of its values. If a worker dies during a call, another repeats that call.
#'
#' @param parts Vector or list with an element for each part, such as file names or ranges of keys.
#' @param read Function of one element of `parts` that returns its rows as a data frame, the same each time.
#' @param cluster A cluster from [parallel::makeCluster()] or the like, or `NULL` to read in this process.
#' @return A list of class `sgp_shards`. Nothing is read until it is used.
#' @seealso [sgp_update()]
#' @examples
#' files <- replicate(4, tempfile(fileext = ".rds"))
#' invisible(Map(saveRDS, split(quakes, rep(1:4, each = 250)), files))
#' shards <- sgp_shards(files, readRDS)
#' fit <- sgp_fit(depth ~ lat + long, shards, kernel = kernel_se())
#'
#' squares <- predict(fit, shards, each = function(prediction, data, part) {
#'   sum((data$depth - prediction)^2)
#' })
#' sqrt(sum(unlist(squares)) / nobs(fit))
#' unlink(files)
#' @export
sgp_shards <- function(parts, read, cluster = NULL) {
  check_parts(parts)
  if (!is.function(read)) {
    sgp_abort("`read` must be a function that returns a part's rows, such as readRDS, not ", describe(read), ".")
  }
  if (!is.null(cluster) && !(inherits(cluster, "cluster") && length(cluster))) {
    sgp_abort("`cluster` must be NULL or come from parallel::makeCluster(), not be ", describe(cluster), ".")
  }
  structure(list(parts = parts, read = read, cluster = cluster), class = "sgp_shards")
}

check_parts <- function(parts) {
  if (is.data.frame(parts) || !(is.atomic(parts) || is.list(parts)) || !length(parts) || length(dim(parts)) > 1L) {
    sgp_abort(
      "`parts` must be a vector or list with an element for each part, such as file names, not ", describe(parts), ".",
      if (is.data.frame(parts)) " To make parts of a data frame, use split()."
    )
  }
}

#' @export
print.sgp_shards <- function(x, ...) {
  where <- if (is.null(x$cluster)) "in this process" else paste("by", length(x$cluster), "worker(s)")
  writeLines(paste0("Data in ", format_count(length(x$parts)), " part(s), to be read ", where))
  invisible(x)
}

is_shards <- function(x) inherits(x, "sgp_shards")

# part 3 ("march.csv")
part_label <- function(parts, id) {
  part <- parts[[id]]
  name <- if (isTRUE(nzchar(names(parts)[id]))) names(parts)[id] else if (is.atomic(part) && length(part) == 1L) part
  paste0("part ", id, if (!is.null(name) && !identical(name, id)) paste0(" (", quote_text(as.character(name)), ")"))
}

abort_part <- function(parts, id, ...) {
  sgp_abort("In ", part_label(parts, id), ": ", ..., class = "sgp_part_error", data = list(part = id))
}

# An error in `code` names the part, unless it is the disk's fault.
within_part <- function(parts, id, code) {
  tryCatch(code, error = function(e) {
    if (inherits(e, "sgp_storage_error")) stop(e) else abort_part(parts, id, conditionMessage(e))
  })
}

# A user's function as it is sent: with what it names, and without the rest of its frame.
portable_function <- function(fun, cluster) if (is.null(cluster)) fun else with_captured_environment(fun, new.env())

# The same for an environment in which `expr` is to be evaluated.
portable_scope <- function(expr, env, cluster) {
  if (is.null(cluster)) env else copy_names(free_names(expr), env, new_scope(), code = list(expr))
}
