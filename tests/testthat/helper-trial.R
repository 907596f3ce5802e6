# Twelve subjects in three sites, each in one arm and measured six times.
trial_rows <- function() {
  withr::with_seed(1, {
    rows <- data.frame(id = gl(12, 6), site = gl(3, 6, 72), arm = gl(2, 36), x = runif(72))
    effects <- rnorm(12, sd = 2)[rows$id] + c(-3, 0, 3)[rows$site]
    transform(rows, y = 5 + (rows$arm == 2) + rows$x + effects + rnorm(72, sd = 0.3))
  })
}
