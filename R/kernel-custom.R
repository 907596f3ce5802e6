#' A kernel of your own
#'
#' `kernel_custom()` makes a kernel of an R function. It works under every method, and in sums and products.
#'
#' @details
#' `fun` is called on many small blocks of rows, on one thread, and its derivatives are taken by finite differences. So
#' it is much slower than a built-in kernel, and should be vectorised and smooth in its parameters. It must be symmetric
#' and positive semi-definite, which is checked on some of the rows at the starts and at the estimates. Under
#' `"vecchia"`, neighbours are the rows that are nearest once each input is divided by its standard deviation.
#'
#' The kernel keeps a copy of each variable and helper function that `fun` names, as it is now, so a saved fit works in
#' another session.
#'
#' @param fun Function of two numeric matrices, with a row for each point and a named column for each input, and then of
#'   the parameters by name. It returns the matrix of covariances, with a row for each row of the first and a column for
#'   each row of the second. A factor's column holds the numbers of its levels, counting those that no row has.
#' @param ... The positive parameters of `fun`, by name. Each is a number or numeric vector (used as given), an
#'   [sgp_estimate()], or `NULL` (estimated from 1). Their units are unknown, so give a start of the right size.
#' @inheritParams kernels
#' @return A list of class `sgp_kernel`, for the `kernel` argument of [sgp_fit()].
#' @seealso [kernels]
#' @examples
#' # Brownian motion from 1870
#' brownian <- kernel_custom(
#'   function(x1, x2, step) step^2 * (outer(x1[, "year"], x2[, "year"], pmin) - 1870),
#'   step = sgp_estimate(30)
#' )
#' nile <- data.frame(year = as.numeric(time(Nile)), flow = as.numeric(Nile))
#' sgp_fit(flow ~ year, nile, kernel = brownian)
#' @export
kernel_custom <- function(fun, ..., inputs = NULL, by = NULL) {
  if (missing(fun) || !is.function(fun)) {
    sgp_abort("`fun` must be a function of two matrices of inputs, as in function(x1, x2) tcrossprod(x1, x2).")
  }
  parameters <- list(...)
  names <- as.character(names(parameters))
  if (length(unique(names[nzchar(names)])) < length(parameters)) {
    sgp_abort("`...` of kernel_custom() needs a different name for each parameter, as in reach = sgp_estimate(4).")
  }
  arguments <- names(formals(args(fun)))
  unknown <- if (!"..." %in% arguments) setdiff(names, arguments[-(1:2)])
  if (length(unknown)) {
    sgp_abort(
      enumerate(unknown), " is not an argument of `fun` after its first two. Write it as function(x1, x2, ",
      paste(names, collapse = ", "), ")."
    )
  }
  new_kernel("custom", parameters, inputs, by, vectors = names, fun = with_captured_environment(fun, new.env()))
}

custom_record <- function() {
  new_leaf_record("custom", bind_custom,
    lengthscale = function(leaf, theta, spread) spread[leaf$inputs], amplitude = NULL, is_rough = custom_is_rough,
    given_size = function(spec, inputs, data) {
      sqrt(mean(diag(custom_probe(bind_custom(spec, inputs, data), inputs, data))))
    },
    variance = function(leaf, model, spread) {
      x <- rbind(model$layout$center - spread, model$layout$center + spread)
      x[, model$layout$categorical] <- 1
      mean(diag(kernel_matrix(leaf_model(leaf, model), x)))
    }
  )
}

bind_custom <- function(spec, inputs, data, size = NULL) {
  table <- do.call(bind_parameters, unname(Map(custom_parameters, spec$parameters, names(spec$parameters))))
  fields <- list(fun = spec$fun, columns = data$columns$name[inputs], order = order(inputs), arguments = table$kind)
  bound <- list(tables = list(shape = table), settings = list(spread = data$spread[inputs]), fields = fields)
  if (!is.null(size)) check_covariance(custom_probe(bound, inputs, data), "Check its formula and its starts.")
  bound
}

custom_parameters <- function(given, kind) {
  count <- max(if (is.numeric(given)) length(given) else lengths(given), 1L)
  given <- if (is.numeric(given)) unname(given) else lapply(given, unname)
  labels <- if (count > 1L) as.character(seq_len(count)) else NA_character_
  unit <- if (is.numeric(given)) given else given$start
  unit <- values_by_input(unit %||% pmin(pmax(1, given$lower %||% 0), given$upper %||% Inf), kind, labels)
  new_parameters(given, kind, 1e-6 * unit, 1e6 * unit,
    name = if (count > 1L) paste0(kind, ".", labels) else kind, unit = unit, start = unit, prior_sd = 3, inputs = labels
  )
}

probe_rows <- function(x) x[seq_len(min(nrow(x), 150L)), , drop = FALSE]

# The kernel among a few of the training rows, at the starting values.
custom_probe <- function(bound, inputs, data) {
  x <- probe_rows(data$x)[, inputs, drop = FALSE]
  # A square block would hide a transposed result.
  custom_block(bound$fields, x, x[1L, , drop = FALSE], bound$tables$shape$start)
  custom_block(bound$fields, x, x, bound$tables$shape$start)
}

# Noise can hide a negative eigenvalue from the search, so the estimates are checked as the starts were.
check_custom_estimates <- function(model, x) {
  for (leaf in Filter(function(leaf) length(leaf$arguments), model$layout$leaves)) {
    values <- paste(leaf$arguments, "=", signif(model$theta[leaf$parameters$shape], 3L), collapse = ", ")
    remedy <- paste0("That is at the estimates ", values, ": bound them with sgp_estimate(lower =, upper =).")
    check_covariance(kernel_matrix(leaf_model(leaf, model), probe_rows(x)), remedy)
  }
}

check_covariance <- function(k, remedy) {
  refuse <- function(...) sgp_abort("`fun` of kernel_custom() ", ..., " ", remedy)
  if (!all(is.finite(k))) refuse("returned ", k[!is.finite(k)][1L], " on the training rows, but must be finite.")
  size <- max(abs(k))
  if (max(abs(k - t(k))) > 1e-8 * size) refuse("is not symmetric: fun(x, x) differs from its transpose.")
  least <- min(eigen(k, symmetric = TRUE, only.values = TRUE)$values)
  if (least < -1e-8 * size * nrow(k)) {
    refuse("is not positive definite: on ", nrow(k), " training rows it has an eigenvalue of ", signif(least, 2L), ".")
  }
}

# Where the function has a slope, the variance of a short difference grows as the square of the step.
custom_is_rough <- function(leaf, model) {
  layout <- model$layout
  vapply(seq_along(leaf$inputs), function(i) {
    x <- matrix(ifelse(layout$categorical, 1, layout$center), 3L, length(layout$center), byrow = TRUE)
    x[, leaf$inputs[i]] <- x[, leaf$inputs[i]] + c(0, 1e-4, 2e-4) * leaf$settings$spread[i]
    k <- if (!layout$categorical[leaf$inputs[i]]) kernel_matrix(leaf_model(leaf, model), x) else matrix(0, 3L, 3L)
    change <- k[1L, 1L] + diag(k)[2:3] - 2 * k[1L, 2:3]
    isTRUE(change[1L] > 1e-12 * k[1L, 1L] && change[2L] < 3.9 * change[1L])
  }, NA)
}

# The core calls this. It puts categorical inputs last, and the user's function gets them in the formula's order.
custom_block <- function(leaf, a, b, values) {
  dimnames(a) <- dimnames(b) <- list(NULL, leaf$columns)
  if (is.unsorted(leaf$order)) {
    a <- a[, leaf$order, drop = FALSE]
    b <- b[, leaf$order, drop = FALSE]
  }
  parameters <- list()
  for (name in unique(leaf$arguments)) parameters[[name]] <- values[leaf$arguments == name]
  call_with <- function(...) leaf$fun(a, b, ...)
  k <- withCallingHandlers(do.call(call_with, parameters), error = function(e) {
    sgp_abort("`fun` of kernel_custom() failed: ", sub("[.]?$", ".", conditionMessage(e)))
  })
  size <- c(nrow(a), nrow(b))
  fits <- if (is.null(dim(k))) length(k) == prod(size) && min(size) == 1L else identical(dim(k), size)
  if (!fits || !is.numeric(k) && !is.logical(k)) {
    shape <- if (is.matrix(k)) paste("a", nrow(k), "x", ncol(k), typeof(k), "matrix") else describe(k)
    sgp_abort(
      "`fun` of kernel_custom() returned the wrong shape: ", shape, ", for arguments of ", size[1L], " and ", size[2L],
      " rows. It must return a numeric matrix with a row for each row of the first and a column for each of the second."
    )
  }
  if (is.double(k) && identical(attributes(k), list(dim = size))) k else matrix(as.double(k), size[1L])
}
