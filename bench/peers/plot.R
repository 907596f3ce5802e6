# Held-out RMSE against time: a panel for each set of each part.
# nolint start: object_usage_linter. The linter cannot see what other scripts define or attach.

plot_accuracy <- function(records, file) {
  records <- with_runs(records)
  records <- records[records$part != "evaluation" & records$status != "failed", ]
  # A lone run has nothing to be compared with.
  records <- records[ave(seq_len(nrow(records)), records$part, records$set, FUN = length) > 1L, ]
  if (!nrow(records)) return(invisible())
  styles <- run_styles(runs[runs$part != "evaluation" & runs$id %in% records$id, ])
  key <- paste0(records$set, ifelse(records$part == "same", ", same model", ", defaults"))
  panels <- split(records, factor(key, unique(key[order(records$part)])))
  columns <- ceiling(sqrt(length(panels)))
  rows <- ceiling(length(panels) / columns)
  legend_inches <- 0.2 * ceiling(nrow(styles) / columns) + 0.1
  png(file, width = 3.2 * columns, height = 2.8 * rows + legend_inches, units = "in", res = 130)
  on.exit(dev.off())
  par(mfrow = c(rows, columns), omi = c(legend_inches, 0, 0, 0))
  par(cex = 0.75, mar = c(3.5, 4.5, 2, 1), mgp = c(2.2, 0.6, 0), las = 1, bty = "l")
  for (title in names(panels)) plot_panel(panels[[title]], styles, title)
  par(fig = c(0, 1, 0, 1), omi = numeric(4), mar = numeric(4), new = TRUE)
  plot.new()
  legend(
    "bottom", styles$label,
    col = styles$color, pt.bg = styles$color, pch = styles$shape, pt.cex = 1.3, bty = "n", ncol = columns
  )
  message("The plot is in ", file, ".")
}

# A colour per package, and a shape per run within it. sparsegp's are filled.
run_styles <- function(styles) {
  colors <- c(
    sparsegp = "#D55E00", gpboost = "#0072B2", gplite = "#009E73", gpytorch = "#CC79A7", GpGp = "#009E73",
    laGP = "#CC79A7", mgcv = "#E69F00", ranger = "#000000", hetGP = "#56B4E9", gbm = "#666666"
  )
  shapes <- c(
    sparsegp_default = 21, sparsegp_fic_own = 22, sparsegp_fic = 24, sparsegp_vfe = 23, gpboost_fitc = 0,
    gplite_fitc = 2, gpytorch_sgpr = 5, gpboost_vecchia = 1, gpboost_full_scale = 10, gpgp_default = 6,
    lagp_scaled = 8, mgcv_bam = 3, ranger_forest = 4, gpboost_vif = 13, hetgp_default = 7, gbm_trees = 9
  )
  cbind(styles, color = colors[styles$package], shape = shapes[styles$id], row.names = NULL)
}

# A capped run has no accuracy. It stands in a band above the rest, with an arrow from the time that it was stopped.
plot_panel <- function(rows, styles, title) {
  style <- styles[match(rows$id, styles$id), ]
  capped <- rows$status == "capped"
  span <- if (all(capped)) c(0, 1) else range(rows$rmse, na.rm = TRUE) * c(0.98, 1.02)
  height <- replace(rows$rmse, capped, span[2L] + diff(span) * (0.08 + 0.09 * seq_len(sum(capped))))
  times <- range(rows$total_s) * c(0.7, 2)
  plot(
    rows$total_s, height,
    log = "x", xlim = times, ylim = range(span, height), axes = FALSE, main = title, ylab = "",
    xlab = "Seconds to fit and predict", col = style$color, bg = style$color, pch = style$shape, cex = 1.4, lwd = 1.5
  )
  box()
  axis(1, axTicks(1), format(axTicks(1), drop0trailing = TRUE, scientific = FALSE, trim = TRUE))
  if (!all(capped)) axis(2, Filter(function(tick) tick <= span[2L], pretty(span)))
  title(ylab = "RMSE / sd", line = 3.3)
  if (any(capped)) {
    abline(h = span[2L] + 0.08 * diff(span), col = "grey60", lty = 3)
    stopped <- rows$total_s[capped]
    arrows(1.25 * stopped, height[capped], 1.9 * stopped, length = 0.04, col = style$color[capped])
    mtext("capped", 2, 0.4, at = mean(height[capped]), cex = 0.7, col = "grey40")
  }
}
# nolint end
