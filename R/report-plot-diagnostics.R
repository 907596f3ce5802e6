# Plots of the whole fit: which inputs matter, how they were warped, and how it predicts each row from the others.

most_bars <- 20L

importance_figure <- function(fit, data, view) {
  table <- sgp_importance(fit, data, exclude = view$exclude, re.form = view$re.form)
  table <- do.call(rbind, lapply(split(table, table[["component"]] %||% ""), joined_sets))
  if (is_joint(fit)) table$input <- paste0(table$component, ": ", table$input)
  table <- table[order(-table$importance), ]
  shown <- table[rev(seq_len(min(nrow(table), most_bars))), ]
  panel <- list(
    x = list(label = "Importance (share of the variance)"), y = list(label = "", levels = shown$input),
    xlim = c(0, max(shown$importance, 0.01)), ylim = c(0.5, nrow(shown) + 0.5),
    bars = data.frame(x = shown$importance, y = seq_len(nrow(shown)))
  )
  caption <- if (nrow(table) > most_bars) paste("the", most_bars, "most important of", nrow(table), "inputs")
  list(panels = list(importance = panel), caption = caption)
}

warp_figure <- function(fit) {
  warps <- do.call(c, lapply(describe_leaves(fit$model, fit$parameters, fit$design, fit$spread), `[[`, "warps"))
  if (!length(warps)) sgp_abort("A \"warp\" plot needs a warped input, but this fit has none. See `warp` in ?kernels.")
  parts <- input_parts(fit$design)
  panels <- Map(function(warp, name) {
    part <- Find(function(part) part$label == name && is.name(part$expr), parts)
    values <- if (!is.null(part) && !part$categorical) fit$design$sources[[part$needs]]$prototype
    list(
      x = axis_guide(list(name = name, values = values)), y = list(label = "Warped input, from 0 to 1"),
      xlim = range(warp$x), ylim = c(0, 1),
      curve = data.frame(x = warp$x, y = (warp$warped - min(warp$warped)) / diff(range(warp$warped)), group = 0L),
      reference = data.frame(x = range(warp$x), y = c(0, 1), group = 0L)
    )
  }, warps, names(warps))
  names(panels) <- make.unique(names(warps))
  list(panels = panels, caption = "the function changes fastest where a warp is steepest")
}

# For each of the fit's rows that the others can predict: its `row`, the leave-one-out `fit`, what was `observed`, and
# the residual `z`, which is standard normal if the model holds.
loo_scores <- function(fit) {
  loo <- leave_one_out(fit, "A plot of residuals")
  z <- quantile_residuals(fit, loo)
  scores <- data.frame(row = seq_along(z), fit = loo$fit, observed = loo$observed, z = z)[is.finite(z), ]
  if (!nrow(scores)) sgp_abort("A plot of residuals needs a row that the others can predict, but this fit has none.")
  scores
}

loo_figure <- function(fit, options) {
  loo <- loo_scores(fit)
  z <- sort(loo$z)
  qq <- diagonal_panel("Normal Q-Q", "Normal quantile", "Standardised residual", NULL, points = normal_quantiles(z))
  if (has_trials(fit) && all(fit$y %in% 0:1)) {
    return(list(panels = list(calibration = reliability_panel(loo, options$level), qq = qq)))
  }
  shown <- thin_rows(seq_along(z), options$max_points)
  nominal <- seq(0, 1, by = 0.01)
  covered <- findInterval(stats::qnorm((1 + nominal) / 2), sort(abs(z))) / length(z)
  list(
    panels = list(
      observed = diagonal_panel(
        "Predictions", "Leave-one-out prediction", fit$design$response, range(loo$fit),
        points = data.frame(x = loo$fit[shown], y = loo$observed[shown])
      ),
      qq = qq,
      calibration = diagonal_panel(
        "Calibration", "Level of the interval", "Share of rows covered", c(0, 1),
        curve = data.frame(x = nominal, y = covered, group = 0L)
      )
    ),
    caption = thinning_words(length(shown), length(z))
  )
}

# The share of successes among rows of like probability, and the band in which it should lie.
reliability_panel <- function(loo, level) {
  bin <- bin_of(loo$fit)
  means <- bin_means(loo$fit, loo$observed, bin)
  counts <- as.vector(table(bin))
  bound <- function(p) stats::qbinom(p, counts, means$x) / counts
  tail <- (1 - level) / 2
  band <- data.frame(x = means$x, y = NA_real_, lower = bound(tail), upper = bound(1 - tail), group = 0L)
  panel <- diagonal_panel(
    "Calibration", "Leave-one-out probability", "Share of successes", 0,
    points = means, curve = band
  )
  replace(panel, "ylim", list(range(panel$ylim, band$upper)))
}

# Of many sorted residuals: the extremes, and between them ranks that are evenly spaced along the normal axis.
normal_quantiles <- function(z, most = 1000L) {
  n <- length(z)
  quantiles <- stats::qnorm(stats::ppoints(n))
  ranks <- seq_len(n)
  if (n > most) ranks <- unique(c(findInterval(even_positions(range(quantiles), most, FALSE), quantiles), n))
  data.frame(x = quantiles[ranks], y = z[ranks])
}

diagonal_panel <- function(title, xlab, ylab, limits, ...) {
  layers <- list(...)
  xlim <- range(limits, layers[[1L]]$x)
  c(layers, list(
    title = title, x = list(label = xlab), y = list(label = ylab), xlim = xlim,
    ylim = range(xlim, layers[[1L]]$y), diagonal = TRUE, reference = data.frame(x = xlim, y = xlim, group = 0L)
  ))
}
