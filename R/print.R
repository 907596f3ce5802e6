#' @rdname summary.sgp_fit
#' @export
print.sgp_fit <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  digits <- check_count(digits, "digits", 1, 22)
  about <- summary.sgp_fit(x)
  print_heading(about)
  if (length(x$coefficients)) {
    cat("\nCoefficients:\n")
    print(format(x$coefficients, digits = digits), print.gap = 2L, quote = FALSE)
  }
  print_kernels(about, digits, print_lengthscale_row)
  cat("\n")
  write_wrapped(noise_words(about, digits), likelihood_words(about, digits))
  if (!about$convergence$converged) write_wrapped(paste("Optimiser:", convergence_words(about$convergence)))
  if (length(about$notes)) write_wrapped("See summary() for notes on this fit.")
  invisible(x)
}

#' @rdname summary.sgp_fit
#' @export
print.summary.sgp_fit <- function(x, digits = max(3L, getOption("digits") - 3L),
                                  signif.stars = getOption("show.signif.stars"), # nolint: object_name_linter.
                                  ...) {
  digits <- check_count(digits, "digits", 1, 22)
  print_heading(x)
  print_coefficients(x, digits = digits, signif.stars = signif.stars, ...)
  print_kernels(x, digits, print_lengthscale_table)
  cat("\n")
  write_wrapped(
    noise_words(x, digits), likelihood_words(x, digits), unexplained_words(x), jitter_words(x),
    paste("Optimiser:", convergence_words(x$convergence))
  )
  for (note in x$notes) writeLines(c("", strwrap(paste("Note:", note), getOption("width"), exdent = 2L)))
  invisible(x)
}

write_wrapped <- function(...) writeLines(strwrap(c(...), getOption("width"), exdent = 2L))

print_heading <- function(about) {
  # do.call() leaves whole kernels and controls in the call.
  call <- as.list(about$call)
  for (i in which(vapply(call, is.list, NA))) call[[i]] <- placeholder(names(call)[i])
  writeLines(c("Gaussian process regression", "", if (length(call)) c("Call:", deparse(as.call(call)), "")))
  write_wrapped(method_words(about), rows_words(about), inducing_words(about), neighbor_words(about))
}

print_coefficients <- function(about, ...) {
  aliased <- about$aliased
  if (!length(aliased)) return(cat("\nNo coefficients\n"))
  cat("\nCoefficients:", if (any(aliased)) paste0(" (", sum(aliased), " not defined because of singularities)"), "\n",
    sep = ""
  )
  table <- matrix(NA_real_, length(aliased), 4L, dimnames = list(names(aliased), colnames(about$coefficients)))
  table[!aliased, ] <- about$coefficients
  stats::printCoefmat(table, na.print = "NA", ...)
}

print_kernels <- function(about, digits, print_lengthscales) {
  several <- length(about$kernels) > 1L
  if (several) write_wrapped("", paste("Kernel:", about$kernel))
  for (leaf in about$kernels) {
    write_wrapped("", paste0(if (several) leaf$label else "Kernel", ": ", leaf_words(leaf, digits)))
    print_lengthscales(leaf$lengthscales, digits)
  }
}

print_lengthscale_row <- function(scales, digits) {
  values <- value_words(scales, digits)
  if (nrow(scales) == 1L || scales$shared[1L]) {
    write_wrapped(paste0("Length scale of ", enumerate(scales$input, ""), ": ", values[1L]))
  } else {
    cat("Length scales:\n")
    print(stats::setNames(values, scales$input), print.gap = 2L, quote = FALSE)
  }
}

print_lengthscale_table <- function(scales, digits) {
  if (anyNA(scales$relevance)) return(print_lengthscale_row(scales, digits))
  table <- cbind(value_words(scales, digits), formatC(scales$relevance, digits = 3L, format = "f"))
  heading <- if (scales$shared[1L]) "Shared length scale" else "Length scale"
  dimnames(table) <- list(scales$input, c(heading, "Relevance"))
  print(table, print.gap = 2L, quote = FALSE, right = TRUE)
}
