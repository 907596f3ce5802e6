block_members <- function(blocks) {
  members <- unname(split(blocks$members, rep(seq_along(blocks$own), blocks$sizes)))
  Map(function(all, own) list(neighbors = utils::head(all, -own), own = utils::tail(all, own)), members, blocks$own)
}

turn_of_cells <- function(blocks) rep(blocks$turns, blocks$own)[order(own_cells(blocks))]

test_that("a block's neighbours are the earlier rows nearest to any of its own", {
  withr::local_seed(1)
  inputs <- list(
    scattered = data.frame(a = rnorm(3000), b = rexp(3000)), line = data.frame(a = runif(3000)),
    grid = expand.grid(a = 1:60, b = 1:50)[sample(3000), ], cube = data.frame(matrix(runif(9000), 3000))
  )
  for (name in names(inputs)) {
    problem <- engine_problem(cbind(inputs[[name]], y = rnorm(3000)), y ~ ., kernel_matern(0.5, 1e-4, 1, ard = FALSE))
    blocks <- arrange_rows(problem$model, problem$rows, 10, one_thread)$blocks
    expect_identical(sort(own_cells(blocks)), 1:3000)
    turns <- turn_of_cells(blocks)
    x <- t(problem$rows$x)
    # The search rounds each input's scale a little.
    reach <- vapply(sample(block_members(blocks), 30L), function(block) {
      distances <- sqrt(do.call(pmin, lapply(block$own, function(i) colSums((x - x[, i])^2))))
      earlier <- which(turns < turns[block$own[1L]])
      is_full <- all(block$neighbors %in% earlier) && length(unique(block$neighbors)) == min(16, length(earlier))
      if (is_full) max(distances[block$neighbors], 0) / min(distances[setdiff(earlier, block$neighbors)], Inf) else Inf
    }, 0)
    expect_lt(max(reach), 1.1, label = name)
  }
})

test_that("chosen neighbours are earlier rows that leave less variance than the nearest", {
  data <- withr::with_seed(1, data.frame(matrix(runif(9000), 1500)))
  problem <- engine_problem(data, X1 ~ ., kernel_matern(1.5, 1, 1))
  problem$rows$r <- matrix(0, 1500)
  problem$model$sigma <- 0.05
  chosen <- arrange_rows(problem$model, problem$rows, NULL, one_thread)
  turns <- turn_of_cells(chosen$blocks)
  is_earlier <- function(block) !anyDuplicated(block$neighbors) && all(turns[block$neighbors] < turns[block$own[1L]])
  expect_true(all(vapply(block_members(chosen$blocks), is_earlier, NA)))
  plan <- block_plan(30, 1500, one_thread)
  nearest <- list(blocks = core_blocks(problem$model, problem$rows$x, NULL, plan, one_thread))
  expect_lt(objective_of(problem$rows, chosen, problem$model), objective_of(problem$rows, nearest, problem$model) - 10)
})

test_that("neither the order of the inputs nor rounding in the parameters changes the blocks", {
  withr::local_seed(1)
  data <- transform(expand.grid(a = 1:40 / 10, b = 1:40 / 10)[sample(1600), ], y = rnorm(1600))
  blocks_of <- function(formula, lengthscale) {
    problem <- engine_problem(data, formula, kernel_se(lengthscale, 1), sigma = 0.01)
    arrange_rows(problem$model, problem$rows, NULL, one_thread)
  }
  expected <- blocks_of(y ~ a + b, c(0.37, 0.37))
  expect_identical(blocks_of(y ~ b + a, c(0.37, 0.37)), expected)
  expect_identical(blocks_of(y ~ a + b, c(0.37 + 1e-7, 0.37 - 1e-6)), expected)
})

test_that("samples of blocks keep their neighbours, and add up to the whole", {
  problem <- engine_problem(with_replicates(mixed_rows(900), 600), m = 5)
  model <- problem$model
  samples <- lapply(c(0, 200, 400), function(skip) sample_blocks(model, problem$rows, 10, 200, one_thread, skip))
  expect_identical(sum(vapply(samples, `[[`, 0L, "n")), 900L)
  expect_identical(samples[[1L]]$rows, subset_of(problem$rows, samples[[1L]]$index))
  engines <- lapply(samples, function(sample) new_engine(sample$rows, sample$arrangement, one_thread))
  whole <- new_engine(problem$rows, arrange_rows(model, problem$rows, 10, one_thread), one_thread)
  sums <- whole$sums(model)
  add <- function(parts) Reduce(function(a, b) Map(`+`, a, b), parts)
  expect_equal(add(lapply(engines, function(engine) engine$sums(model))), sums)
  gradients <- lapply(engines, function(engine) engine$gradient(model, sums, TRUE))
  expect_equal(add(gradients), whole$gradient(model, sums, TRUE))
  by_row <- numeric(900)
  for (i in 1:3) {
    index <- samples[[i]]$index
    by_row[index] <- by_row[index] + engines[[i]]$gradient(model, sums, TRUE, TRUE)$rows
  }
  expect_close(by_row, whole$gradient(model, sums, TRUE, TRUE)$rows)
})

test_that("the first format's neighbours become blocks of one row", {
  sets <- cbind(c(-1L, -1L), c(0L, -1L), c(1L, 0L), c(0L, 2L))
  expect_identical(sets_of_blocks(migrate_neighbors(sets)$blocks), list(integer(), 1L, 2:1, c(1L, 3L)))
})

loss_to_exact <- function(problem) {
  value <- function(method) {
    model <- with_method(problem$model, method)
    engine <- new_engine(problem$rows, arrange_rows(model, problem$rows, NULL, one_thread), one_thread)
    evaluate_model(engine, model, FALSE, one_thread)$value
  }
  value("vecchia") - value("exact")
}

test_that("neighbours in a periodic series bring the likelihood near the exact one", {
  withr::local_seed(1)
  data <- data.frame(t = runif(400, 0, 16))
  lag <- outer(data$t, data$t, "-")
  data$y <- drop(rnorm(400) %*% chol(exp(-lag^2 / 200 - 2 * sin(pi * lag)^2 / 0.04) + diag(0.01, 400)))
  kernel <- kernel_se(10, 1) * kernel_periodic(1, 0.2, 1)
  expect_lt(abs(loss_to_exact(engine_problem(data, y ~ t, kernel, sigma = 0.1))), 10)
})

test_that("a factor with hundreds of levels keeps its effects", {
  withr::local_seed(1)
  data <- data.frame(g = factor(sample(200, 600, TRUE)), x = runif(600))
  data$y <- rnorm(200)[as.integer(data$g)] + sin(6 * data$x) + rnorm(600, sd = 0.1)
  fit <- function(method) sgp_fit(y ~ x + g, data, kernel = kernel_matern(2.5), method = method)
  expect_gt(logLik(fit("vecchia")), logLik(fit("exact")) - 25)
})

test_that("a block that spans two levels has neighbours in both", {
  withr::local_seed(1)
  data <- data.frame(g = factor(sample(12, 3000, TRUE)), a = runif(3000), y = rnorm(3000))
  problem <- engine_problem(data, y ~ a, kernel_se(1e3, 1, by = "g"))
  blocks <- find_blocks(problem$model, problem$rows, 30, one_thread)
  turns <- turn_of_cells(blocks)
  lacks_a_level <- function(block) {
    earlier <- data$g[turns < turns[block$own[1L]]]
    !all(intersect(data$g[block$own], earlier) %in% data$g[block$neighbors])
  }
  expect_false(any(vapply(block_members(blocks), lacks_a_level, NA)))
})
