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
