rows <- family_rows(80)
fit <- sgp_fit(count ~ a + b, rows, kernel = kernel_se(1, 1), family = poisson())

test_that("curves and maps are of the link, and their ticks of the response", {
  panel <- panels_of(fit, inputs = "a", at = list(b = 0), resolution = 4)$a
  expected <- predict(fit, data.frame(a = panel$curve$x, b = 0), type = "link", interval = "confidence")
  expect_close(as.matrix(panel$curve[c("y", "lower", "upper")]), expected)
  ticks <- guide_ticks(panel$y, log(c(0.003, 4000)))
  expect_equal(exp(ticks$at), as.double(gsub(",", "", ticks$labels)))
  expect_gte(length(ticks$at), 4)
  map <- panels_of(fit, resolution = 4)$mean$surface
  expect_close(map$z, predict(fit, data.frame(a = map$x, b = map$y), type = "link"))
  expect_equal(panels_of(fit, inputs = "a", ylim = c(1, 10))$a$ylim, log(c(1, 10)))
})

test_that("the ticks of a probability reach into both tails", {
  guide <- link_guide(family_record(check_family(binomial())), NULL)
  for (limits in list(c(-9, 9), c(-12, -6), c(0.1, 0.3), c(-1, 5))) {
    ticks <- guide$ticks(limits)
    expect_gte(length(ticks$at), 3)
    expect_equal(plogis(ticks$at), as.double(ticks$labels))
  }
})

test_that("a bin of zeros is drawn at the edge, and the others beside the curve", {
  zeros <- data.frame(x = 1:90, y = rep(c(0, 20), c(30, 60)))
  panel <- panels_of(sgp_fit(y ~ x, zeros, kernel = kernel_se(20, 3), family = poisson()))$x
  expect_equal(panel$points$y[1], panel$ylim[1])
  expect_close(tail(panel$points$y, 2), log(c(20, 20)), 0.02)
})
