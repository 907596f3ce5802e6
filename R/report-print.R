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

# The phrases of a printed fit, each from its summary. NULL leaves the line out.

extension_words <- c(
  inputs = "length scales only for inputs that stand out", cycle = "a cycle", second_cycle = "a second cycle",
  lasting = "what lasts over time", drift = "a drift in the cycle's shape", trend = "a trend", curves = "curves",
  interactions = "interactions", linear = "a linear part", rotate = "a rotation", warp = "warped inputs",
  many_scales = "many scales", second_scale = "a second scale"
)

family_words <- function(about) if (!is_gaussian(about$family)) paste("Family:", family_label(about$family))

method_words <- function(about) {
  paste0("Method: ", method_records[[about$method]]$label, if (isTRUE(about$automatic)) ", chosen by \"auto\"")
}

rows_words <- function(about) {
  paste0(
    "Rows: ", format_count(about$nobs), if (about$rows > about$nobs) paste(" of", format_count(about$rows)),
    if (uses_subset(about$method)) paste0(", ", rule_words(about$inducing$select)),
    if (!uses_subset(about$method) && about$rows > about$nobs) ", as copies of a row count once",
    if (!is.null(about$shards)) paste0(", from ", format_count(about$shards$parts), " shard(s)"),
    if (isTRUE(about$shards$omitted > 0)) paste0(" (", format_count(about$shards$omitted), " incomplete rows dropped)"),
    if (about$scales_weights) ", with relative weights",
    if (nzchar(about$missing)) {
      paste0(" (", about$missing, if (about$missing_inputs) "; na.action = na.pass keeps rows that lack an input", ")")
    },
    if (isTRUE(about$updates > 0)) paste0("; ", format_count(about$updates), " added at the same parameters")
  )
}

kept_rows_words <- function(about) {
  held <- about$held
  if (is.null(held)) return(NULL)
  count <- format_count(held$count)
  paste("Keeps:", switch(held$kind,
    all = paste("the numbers of all", count, "rows"),
    cells = paste("the means of", count, "cells of nearby rows"),
    sample = paste("a sample of", count, "of the", format_count(held$of), "rows, as many as `max_memory` allows")
  ))
}

rule_words <- function(select) if (is.null(select)) "as given" else paste0("selected by \"", select, "\"")

inducing_words <- function(about) {
  inducing <- about$inducing
  if (inducing$m == 0L) return(if (uses_neighbors(about$method)) "Inducing points: none")
  paste0(
    "Inducing points: ", format_count(inducing$m), ", ", rule_words(inducing$select),
    if (inducing$optimize) ", then optimised"
  )
}

neighbor_words <- function(about) {
  if (is.null(about$neighbors)) return(NULL)
  paste0("Neighbours: ", about$neighbors, if (about$exact_mean) "; predictions take their mean from the exact model")
}

prior_words <- function(about) {
  if (is.null(about$prior)) return(NULL)
  if (about$prior == "none") return("Prior: none (maximum likelihood)")
  paste(
    "Prior: weak; results",
    if (about$averaged > 0L) paste("average over", about$averaged, "sets of plausible") else "use the most probable",
    "parameters"
  )
}

leaf_words <- function(leaf, digits) {
  smoothness <- if (!is.null(leaf$nu)) {
    fraction <- c("1/2", "3/2", "5/2", "Inf, the squared exponential")[match(leaf$nu, smoothness_values)]
    if (is.na(fraction)) fraction <- format(leaf$nu, digits = digits)
    paste0(" with nu = ", fraction, if (leaf$nu_chosen) " (estimated)")
  }
  parameters <- paste(leaf$parameters$parameter, value_words(leaf$parameters, digits))
  paste(c(paste0(leaf$name, smoothness, if (length(leaf$by)) paste0(", by ", leaf$by)), parameters), collapse = ", ")
}

scale_words <- function(scales, digits) {
  if (!nrow(scales)) return(NULL)
  values <- value_words(scales, digits)
  if (nrow(scales) == 1L || scales$shared[1L]) return(paste("length scale", values[1L]))
  paste("length scales", toString(paste(values, "in", scales$input)))
}

rotation_words <- function(rotation, digits) {
  if (is.null(rotation)) return(NULL)
  inputs <- rownames(rotation$axes)
  direction <- if (is.null(rotation$angle)) {
    paste0("along (", toString(paste(inputs, sprintf("%.2f", rotation$axes[, 1L]))), ")")
  } else {
    paste("at", round(rotation$angle), "degrees from", inputs[1L], "towards", inputs[2L])
  }
  paste0(
    "Rotated: the longest length scale is ", format(rotation$lengthscales[1L], digits = digits), ", ", direction,
    ", and is ", format(rotation$ratio, digits = 2L), " times the shortest"
  )
}

# Each estimate to its own digits, as their sizes have nothing in common.
value_words <- function(values, digits) {
  clock <- c(seconds = 1, minutes = 60, hours = 3600, days = 86400)
  timed <- which(values$unit %in% c("seconds", "secs"))
  # An estimate just short of a day reads better as 0.999 days than as 23.98 hours.
  step <- pmax(findInterval(values$estimate[timed], 0.95 * clock), 1L)
  values$estimate[timed] <- values$estimate[timed] / clock[step]
  values$unit[timed] <- names(clock)[step]
  numbers <- vapply(values$estimate, format, "", digits = digits)
  is_one <- numbers == "1" & values$unit %in% c(names(clock), "mins", "weeks")
  units <- ifelse(is_one, sub("s$", "", values$unit), values$unit)
  paste0(numbers, ifelse(nzchar(units), " ", ""), units, ifelse(values$fixed, " (fixed)", ""))
}

noise_words <- function(about, digits) {
  listed <- function(values) toString(paste(values$parameter, value_words(values, digits)))
  slopes <- about$noise$coefficients
  if (!is.null(slopes)) slopes$parameter <- sub("^sigma[.]", "", slopes$parameter)
  c(
    if (has_sigma(about$family)) sigma_words(about, digits),
    local_scale_words(about$scale),
    if (!is.null(slopes)) paste("Effects on log sigma:", listed(slopes)),
    if (nrow(about$family_parameters)) paste("Family parameters:", listed(about$family_parameters)),
    unlist(Map(function(title, values) {
      paste0(title, ": ", paste(names(values), vapply(values, format, "", digits = digits), collapse = ", "))
    }, names(about$family_details), about$family_details), use.names = FALSE)
  )
}

sigma_words <- function(about, digits) {
  paste0(
    if (family_record(about$family)$has_normal_noise) "Noise sd" else "Noise scale", " (sigma): ",
    format(about$sigma, digits = digits),
    if (about$weighted) " at weight 1",
    if (about$sigma_fixed) " (fixed)" else if (isTRUE(about$convergence$sigma_at_floor)) " (at its floor)",
    if (!is.null(about$noise)) " in a typical row, and varying"
  )
}

local_scale_words <- function(scale) {
  if (is.null(scale$range)) return(if (scale$asked) "Local scale: none, as the errors are about one size")
  paste0(
    "Local scale: errors are ", paste(signif(scale$range, 2L), collapse = " to "), " times their usual size, which ",
    "improves the log score by ", sprintf("%.2f", scale$gain)
  )
}

likelihood_words <- function(about, digits) {
  paste0(
    if (about$reml) "Restricted log likelihood (REML)" else "Log likelihood",
    if (is_bound(about$method)) ", lower bound", ": ",
    format(round(as.numeric(about$logLik), 2L), digits = max(digits, 15L), nsmall = 2L),
    " (df = ", attr(about$logLik, "df"), ")"
  )
}

unexplained_words <- function(about) {
  if (is.null(about$unexplained)) return(NULL)
  share <- if (about$unexplained < 1e-4) "under 0.01" else format(100 * about$unexplained, digits = 2L)
  paste0(
    "Unexplained by the inducing points: ", share, "% of the prior variance",
    if (isTRUE(about$neighbors > 0L)) ", left to the neighbours"
  )
}

jitter_words <- function(about) {
  added <- c(
    if (about$jitter > 0) paste(format(about$jitter), "among the inducing points"),
    if (about$nugget > 0) paste(format(about$nugget), "among the rows (nugget)")
  )
  if (length(added)) paste("Relative jitter:", paste(added, collapse = ", "))
}
