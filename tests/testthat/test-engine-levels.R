subject_rows <- function(subjects, visits) {
  withr::with_seed(1, {
    data <- data.frame(id = factor(rep(seq_len(subjects), sample(visits, subjects, TRUE))))
    data$t <- runif(nrow(data))
    own <- rnorm(subjects)[data$id] * cos(4 * data$t + runif(subjects, 0, 6)[data$id])
    transform(data, y = sin(5 * data$t) + own + rnorm(nrow(data), sd = 0.2))
  })
}

test_that("a curve for each of many subjects takes blocks that are the subjects, and is exact", {
  data <- subject_rows(30, 1:40)
  fit <- function(method) {
    sgp_fit(y ~ s(t, by = id, kernel = kernel_matern(1.5, 0.4, 1)) + s(t, kernel = kernel_se(0.3, 1)), data,
      sigma = 0.2, method = method
    )
  }
  blocked <- fit("vecchia")
  exact <- fit("exact")
  blocks <- component_of(blocked)$arrangement$blocks
  expect_identical(blocks$sizes, blocks$own)
  expect_close(logLik(blocked), logLik(exact), 1e-5)
  new <- data.frame(t = 1:9 / 10, id = factor(1:9))
  expect_close(unlist(predict(blocked, new, se.fit = TRUE)[1:2]), unlist(predict(exact, new, se.fit = TRUE)[1:2]), 1e-4)
})

test_that("samples of levels are whole levels, and do not overlap", {
  level <- withr::with_seed(1, sample(50, 400, TRUE))
  sample_of <- function(skip) level_blocks(level, list(rows = 16, size = 150, skip = skip))$members
  expect_length(intersect(level[sample_of(0)], level[sample_of(150)]), 0L)
  expect_setequal(sample_of(0), which(level %in% level[sample_of(0)]))
})
