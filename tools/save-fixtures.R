# Saves one tiny fit per method, with its predictions, in the format of the installed sparsegp. Run it from the top of
# the checkout, once for each format version; the files of released versions must never change.
library(sparsegp)

rows <- data.frame(x = 1:14 / 2, z = cos(1:14), g = c("p", "q"), w = 1 + 1:14 %% 3)
rows$y <- sin(rows$x) + rows$z / 2 + (rows$g == "p") + sin(37 * rows$x) / 5
newdata <- data.frame(x = c(0.7, 3.3, 9), z = c(0, 0.5, -1), g = c("q", "p", "p"))

fits <- lapply(stats::setNames(nm = c("exact", "sd", "sr", "pp", "vfe", "fic", "vecchia")), function(method) {
  sgp_fit(
    y ~ x + g + offset(x / 10), rows,
    basis = ~ poly(z, 2), kernel = kernel_matern(1.5, c(2, 3)) + kernel_periodic(6, 1, 0.5, inputs = "x"),
    method = method, inducing = if (method != "exact") 8, neighbors = if (method == "vecchia") 2, sigma = 0.2,
    weights = rows$w
  )
})
fits$exact_mean <- sgp_fit(y ~ x, rows, kernel = kernel_se(2, 1), method = "vecchia", sigma = 0.2, weights = rows$w)
stopifnot(!is.null(fits$exact_mean$exact_mean))
predictions <- lapply(fits, predict, newdata, se.fit = TRUE, interval = "prediction", weights = 2)

path <- file.path("tests", "testthat", "fixtures", paste0("fits-format-", fits$exact$format_version, ".rds"))
saveRDS(list(fits = fits, newdata = newdata, predictions = predictions), path, compress = "xz")
message("Wrote ", path)
