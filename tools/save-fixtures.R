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

# In many inputs "vecchia" keeps the exact mean: from the exact factor, or by iteration when that is too large.
many <- transform(data.frame(x = 1:900 / 100), y = round(sin(1013 * x) * sin(2029 * x), 2))
by_neighbors <- function(max_memory) {
  sgp_fit(y ~ sin(1013 * x) + sin(2029 * x) + sin(3041 * x) + sin(4057 * x) + sin(5077 * x) + sin(6089 * x), many,
    kernel = kernel_se(1.5, 1), sigma = 0.01, inducing = 8, control = sgp_control(max_memory = max_memory)
  )
}
fits$exact_factor <- by_neighbors(4e9)
fits$exact_mean <- by_neighbors(1.29e7)
component <- function(fit) fit$components[[1L]]
stopifnot(component(fits$exact_factor)$predictor == "dense", component(fits$exact_mean)$predictor == "iterative")

# Fits whose parameters were estimated, and are averaged over.
fits$averaged <- sgp_fit(y ~ x + g, rows, basis = ~z)
fits$averaged_vecchia <- sgp_fit(y ~ x, rows, neighbors = 3, inducing = 4)
fits$averaged_shards <- sgp_fit(y ~ x, sgp_shards(list(rows[1:7, ], rows[8:14, ]), identity), inducing = 6)
stopifnot(lengths(lapply(fits[startsWith(names(fits), "averaged")], function(fit) component(fit)$draws)) > 1L)

fits$warped <- sgp_fit(y ~ x + z, rows, kernel = kernel_matern(2.5, rotate = TRUE, warp = TRUE))
fits$groups <- sgp_fit(y ~ x + (1 | g), rows, kernel = kernel_se() + kernel_rq(by = "g"), prior = "none")
fits$noise <- sgp_fit(y ~ x, rows, sigma = ~z)
fits$counts <- sgp_fit(round(exp(y)) ~ x, rows, family = poisson())
fits$classes <- sgp_fit(y > 0.5 ~ x, rows, family = binomial(), method = "fic", inducing = 5)

predictions <- lapply(fits, predict, newdata, se.fit = TRUE, interval = "prediction", weights = 2)

path <- file.path("tests", "testthat", "fixtures", paste0("fits-format-", fits$exact$format_version, ".rds"))
saveRDS(list(fits = fits, newdata = newdata, predictions = predictions), path, compress = "xz")
message("Wrote ", path)
