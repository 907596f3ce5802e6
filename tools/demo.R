# Installs sparsegp from this checkout, fits a sparse Gaussian process to a fifth of R's `volcano` heights, scores it on
# the rest, and draws the result.
#
#   Rscript tools/demo.R [plot.png]

script <- gsub("~+~", " ", sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)), fixed = TRUE)
root <- dirname(dirname(normalizePath(script)))
source(file.path(root, "tools", "setup.R"))
use_writable_library()
install_checkout(root)
library(sparsegp)

east <- 10 * seq_len(nrow(volcano))
north <- 10 * seq_len(ncol(volcano))
heights <- cbind(expand.grid(east = east, north = north), height = c(volcano))
set.seed(1)
surveyed <- sample(nrow(heights), nrow(heights) / 5)

fit <- sgp_fit(height ~ east + north, heights[surveyed, ], method = "fic", inducing = 200)
print(fit)
cat("\nScores on the", nrow(heights) - length(surveyed), "held-out heights, in metres:\n")
print(sgp_score(fit, heights[-surveyed, ]), digits = 3, row.names = FALSE)

draw_map <- function(values, title, colors) {
  surface <- matrix(values, length(east))
  image(east, north, surface, col = colors, asp = 1, main = title, useRaster = TRUE)
  contour(east, north, surface, nlevels = 6, add = TRUE)
}

path <- c(commandArgs(trailingOnly = TRUE), "sparsegp-demo.png")[1L]
predicted <- predict(fit, heights, se.fit = TRUE)
terrain <- hcl.colors(64, "Terrain 2")
png(path, width = 1800, height = 500, res = 130)
par(mfrow = c(1, 3), mar = c(4, 4, 3, 1), bty = "n")
draw_map(heights$height, "Maunga Whau, and the surveyed points", terrain)
points(heights[surveyed, c("east", "north")], pch = 20, cex = 0.3)
draw_map(predicted$fit, "Predicted height (m)", terrain)
draw_map(predicted$se.fit, "Standard error (m)", hcl.colors(64, "Peach", rev = TRUE))
invisible(dev.off())
cat("\nThe plot is in", normalizePath(path), "\n")
