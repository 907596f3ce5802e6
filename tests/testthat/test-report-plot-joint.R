rows <- transform(family_rows(90), amount = ifelse(class == "yes", exp(y / 2), 0))
hurdle <- sgp_fit(amount ~ a + b, rows, kernel = kernel_se(1, 1), family = family_hurdle())
classes <- sgp_fit(g ~ a + b, rows, kernel = kernel_se(1, 1), family = family_multinomial())

test_that("a hurdle is drawn by the log of its mean, and classes by their probabilities", {
  map <- panels_of(hurdle, resolution = 3)$mean$surface
  grid <- data.frame(a = map$x, b = map$y)
  expect_close(exp(map$z), predict(hurdle, grid))
  expect_close(sapply(panels_of(classes, resolution = 3), function(panel) panel$surface$z), predict(classes, grid))
  curve <- panels_of(classes, inputs = "a", at = list(b = 0), resolution = 3)$`q:a`$curve
  expect_close(curve$upper, predict(classes, data.frame(a = curve$x, b = 0), interval = "confidence")$upr[, "q"])
  curve <- panels_of(hurdle, inputs = "a", resolution = 2)$a$curve
  expect_close(exp(curve$y[1]), mean(predict(hurdle, transform(rows, a = curve$x[1]))), 0.1)
})

test_that("every other type is drawn, by both systems", {
  skip_if_not_installed("ggplot2")
  local_null_device()
  for (fit in list(hurdle, classes)) {
    for (type in c("map", "importance", "loo", "residual_map", "terms")) {
      expect_silent(plot(fit, type, resolution = 3))
      expect_silent(print(ggplot2::autoplot(fit, type, resolution = 3)))
    }
  }
})
