#' @rdname summary.sgp_fit
#' @export
print.sgp_fit <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  digits <- check_count(digits, "digits", 1, 22)
  fit <- read_model(x, "x")
  if (is_joint(fit)) {
    about <- describe_joint_fit(fit, describe_fit)
    print_joint(about, digits, if (length(about$components) <= 2L) print_estimates)
  } else {
    print_estimates(describe_fit(fit), digits)
  }
  invisible(x)
}

print_estimates <- function(about, digits) {
  print_heading(about)
  if (length(about$aliased)) {
    cat("\nCoefficients:\n")
    print(
      format(utils::head(all_coefficients(about), most_coefficients), digits = digits), print.gap = 2L, quote = FALSE
    )
    hidden <- length(about$aliased) - most_coefficients
    if (hidden > 0L) write_wrapped(paste("and", format_count(hidden), "more, which coef() gives"))
  }
  print_kernels(about, digits)
  cat("\n")
  write_wrapped(noise_words(about, digits), likelihood_words(about, digits))
  if (!about$convergence$converged) write_wrapped(paste("Optimiser:", convergence_words(about$convergence)))
  if (length(about$hints)) write_wrapped(rbind("", paste("Note:", about$hints)))
  if (length(about$notes)) write_wrapped("See summary() for notes on this fit.")
}

all_coefficients <- function(about) replace(about$aliased + NA_real_, !about$aliased, about$coefficients[, 1L])

# The whole, and then each component by `print_one(about, digits)`. Without that they get a line each.
print_joint <- function(about, digits, print_one = NULL) {
  print_call(about)
  write_wrapped(family_words(about), rows_words(about$components[[1L]]), likelihood_words(about, digits))
  if (is.null(print_one)) return(print_component_table(about$components, digits))
  for (component in about$components) {
    cat("\n")
    print_one(component, digits)
  }
}

print_component_table <- function(components, digits) {
  table <- do.call(rbind, lapply(components, function(about) {
    kept <- toString(c(about$kernel[nzchar(about$kernel)], extension_words[about$extensions]))
    c(format(all_coefficients(about), digits = digits), Method = about$method, Kernel = kept)
  }))
  cat("\nComponents, each of one class against the rest:\n")
  print(table, print.gap = 2L, quote = FALSE, right = TRUE)
  unfinished <- names(Filter(function(about) !about$convergence$converged, components))
  if (length(unfinished)) write_wrapped(paste("Optimiser: did not converge for", enumerate(unfinished, "\"")))
  write_wrapped("", "See summary() for each component's parameters.")
}

#' @rdname summary.sgp_fit
#' @export
print.summary.sgp_fit <- function(x, digits = max(3L, getOption("digits") - 3L),
                                  signif.stars = getOption("show.signif.stars"), # nolint: object_name_linter.
                                  ...) {
  digits <- check_count(digits, "digits", 1, 22)
  if (length(x$components)) {
    print_joint(x, digits, function(about, digits) print.summary.sgp_fit(about, digits, signif.stars, ...))
    return(invisible(x))
  }
  print_heading(x)
  print_coefficients(x, digits = digits, signif.stars = signif.stars, ...)
  print_kernels(x, digits)
  print_term_sizes(x$term_sizes, digits)
  print_importance(x$importance)
  cat("\n")
  write_wrapped(
    noise_words(x, digits), likelihood_words(x, digits), unexplained_words(x), jitter_words(x),
    paste("Optimiser:", convergence_words(x$convergence))
  )
  for (note in c(x$hints, x$notes)) writeLines(c("", strwrap(paste("Note:", note), getOption("width"), exdent = 2L)))
  invisible(x)
}

write_wrapped <- function(...) writeLines(strwrap(c(...), getOption("width"), exdent = 2L))

print_call <- function(about) {
  # do.call() leaves whole kernels and controls in the call.
  call <- as.list(about$call)
  for (i in which(vapply(call, is.list, NA))) call[[i]] <- placeholder(names(call)[i])
  title <- about$title %||% "Gaussian process regression"
  lines <- if (length(call)) deparse(as.call(call))
  if (length(lines) > 7L) lines <- c(lines[1:3], "    ...", utils::tail(lines, 3L))
  writeLines(c(title, "", if (length(call)) c("Call:", lines, "")))
}

print_heading <- function(about) {
  print_call(about)
  write_wrapped(
    family_words(about), method_words(about), rows_words(about), kept_rows_words(about), inducing_words(about),
    neighbor_words(about), prior_words(about)
  )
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

print_kernels <- function(about, digits) {
  own <- Filter(function(leaf) !leaf$from_formula, about$kernels)
  several <- length(own) > 1L
  if (several) write_wrapped("", paste("Kernel:", about$kernel))
  for (leaf in own) {
    write_wrapped("", paste0(if (several) leaf$label else "Kernel", ": ", leaf_words(leaf, digits)))
    print_lengthscales(leaf$lengthscales, digits)
    warped <- if (length(leaf$warps)) paste("Warped:", enumerate(names(leaf$warps), ""))
    write_wrapped(rotation_words(leaf$rotation, digits), warped)
    print_correlations(leaf$correlations)
  }
  if (length(about$extensions)) {
    write_wrapped("", paste("The default kernel kept:", toString(extension_words[about$extensions])))
  }
  smooths <- Filter(function(leaf) leaf$from_formula && !leaf$label %in% names(about$groups), about$kernels)
  if (length(smooths)) cat("\nSmooth terms:\n")
  for (leaf in smooths) {
    leaf$by <- NULL
    words <- paste0(leaf$label, ": ", toString(c(leaf_words(leaf, digits), scale_words(leaf$lengthscales, digits))))
    writeLines(strwrap(c(words, rotation_words(leaf$rotation, digits)), getOption("width"), 2L, 4L))
    print_correlations(leaf$correlations)
  }
  print_group_terms(about$groups, digits)
}

most_listed <- 10L
most_coefficients <- 30L

print_lengthscales <- function(scales, digits) {
  if (!nrow(scales)) return(invisible())
  values <- stats::setNames(value_words(scales, digits), scales$input)
  if (nrow(scales) == 1L || scales$shared[1L]) {
    return(write_wrapped(paste0("Length scale of ", enumerate(scales$input, ""), ": ", values[1L])))
  }
  is_cut <- nrow(scales) > most_listed
  ranked <- order(-(scales$importance %||% scales$relevance), -scales$relevance)
  if (is_cut) values <- values[utils::head(ranked, most_listed)]
  ranking <- if (anyNA(scales$relevance)) "first" else "most relevant"
  if (!is.null(scales$importance)) ranking <- "most important"
  shown <- if (is_cut) paste(" of the", most_listed, ranking, "of", format_count(nrow(scales)), "inputs")
  cat("Length scales", shown, ":\n", sep = "")
  print(values, print.gap = 2L, quote = FALSE)
}

print_correlations <- function(correlations) {
  if (is.null(correlations)) return(invisible())
  if (nrow(correlations) > most_listed) {
    limits <- sprintf("%.2f", range(correlations[lower.tri(correlations)]))
    return(write_wrapped(paste("Correlations among", nrow(correlations), "levels: from", limits[1L], "to", limits[2L])))
  }
  cat("Correlations among levels:\n")
  table <- replace(formatC(correlations, digits = 2L, format = "f"), upper.tri(correlations, diag = TRUE), "")
  print(table[-1L, -nrow(table), drop = FALSE], print.gap = 2L, quote = FALSE, right = TRUE)
}

print_importance <- function(table) {
  if (is.null(table)) return(invisible())
  cat("\nImportance (share of the prediction's variance):\n")
  if (!is.null(table$set)) cat("Collinear inputs change together, and have one share.\n")
  table <- joined_sets(table)
  shares <- stats::setNames(sprintf("%.2f", table$importance), table$input)
  print(utils::head(shares, most_listed), print.gap = 2L, quote = FALSE)
  if (length(shares) > most_listed) {
    write_wrapped(paste("and", length(shares) - most_listed, "more, of at most", shares[[most_listed + 1L]], "each"))
  }
}
