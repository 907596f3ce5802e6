test_that("every method's value and gradients are right, by row too", {
  for (method in c("exact", "sr", "pp", "vfe", "fic", "vecchia")) {
    expect_engine_matches(engine_problem(mixed_rows(70), method = method, m = 9), 10, method)
  }
})

for (instruction_set in cpp_instruction_sets()) {
  test_that(paste("blocks of every shape are right on the", instruction_set, "path"), {
    local_instruction_set(instruction_set)
    problem <- engine_problem(mixed_rows(110))
    # Rows, neighbours and inducing points.
    shapes <- list(
      c(1, 0, 0), c(1, 5, 3), c(3, 2, 0), c(7, 13, 5), c(16, 48, 0), c(17, 1, 35), c(37, 70, 2), c(110, 0, 0)
    )
    for (shape in shapes) {
      problem$model["inducing"] <- list(if (shape[3] > 0) problem$rows$x[seq_len(shape[3]), ])
      plan <- replace(block_plan(0, 110, one_thread), c("rows", "neighbors"), shape[1:2])
      blocks <- core_blocks(problem$model, problem$rows$x, NULL, plan, one_thread)
      expect_engine_matches(problem, NULL, toString(shape), list(blocks = blocks))
    }
  })
}

test_that("no neighbours is fic, and all of them is exact", {
  problem <- engine_problem(with_replicates(mixed_rows(60), 40), m = 7)
  value <- function(method, k) {
    model <- with_method(problem$model, method, problem$model$inducing)
    objective_of(problem$rows, arrange_rows(model, problem$rows, k, one_thread), model)
  }
  expect_close(value("vecchia", 0), value("fic", NULL))
  expect_close(value("vecchia", 59), value("exact", NULL))
})

test_that("replicates pool exactly, whatever their basis and weights", {
  data <- with_replicates(mixed_rows(120), 45)
  for (weights in list(data$w, NULL)) {
    for (method in c("exact", "vecchia")) {
      problem <- engine_problem(data, method = method, m = 4)
      problem$rows["weights"] <- list(weights)
      expect_lte(arranged_count(arrange_rows(problem$model, problem$rows, 6, one_thread), problem$rows), 45)
      expect_engine_matches(problem, 6, method)
    }
  }
})

test_that("new rows in an engine give what a new engine gives", {
  problem <- engine_problem(with_replicates(mixed_rows(90), 50))
  arrangement <- arrange_rows(problem$model, problem$rows, 8, one_thread)
  engine <- new_engine(problem$rows, arrangement, one_thread)
  engine$sums(problem$model)
  changed <- replace(problem$rows, c("r", "weights"), list(problem$rows$r^2, rev(problem$rows$weights)))
  engine$set_rows(changed)
  expect_identical(engine$sums(problem$model), new_engine(changed, arrangement, one_thread)$sums(problem$model))
})

cavities_of <- function(problem, k) {
  arrangement <- arrange_rows(problem$model, problem$rows, k, one_thread)
  engine <- new_engine(problem$rows, arrangement, one_thread)
  c(engine$cavities(problem$model, engine$sums(problem$model)), list(arrangement = arrangement))
}

test_that("cavities are the latent values given all other rows", {
  for (method in c("exact", "sr", "fic", "vecchia")) {
    problem <- engine_problem(with_replicates(mixed_rows(80), 50), method = method, m = 6)
    found <- cavities_of(problem, 80)
    oracle <- oracle_at(problem$model, problem$rows, found$arrangement)
    expected <- oracle_left_out(oracle)
    expect_close(found$mean, oracle$y - expected$residual, info = method)
    expect_close(found$variance, expected$variance - oracle$noise, info = method)
  }
})

test_that("cavities from blocks are proper and near the exact ones under heavy noise", {
  data <- transform(mixed_rows(600), w = w^4)
  problem <- engine_problem(data, sigma = 3, m = 20)
  found <- cavities_of(problem, 30)
  exact <- cavities_of(engine_problem(data, sigma = 3, method = "exact"), NULL)
  expect_true(all(found$variance > 0))
  expect_lt(mean(abs(log(found$variance / exact$variance))), 0.05)
  expect_lt(mean(abs(found$mean - exact$mean) / sqrt(exact$variance)), 0.15)
})

test_that("neither the cache nor the number of threads changes a result", {
  problem <- engine_problem(mixed_rows(3000), m = 21)
  results <- function(...) {
    control <- sgp_control(...)
    engine <- new_engine(problem$rows, arrange_rows(problem$model, problem$rows, 20, control), control)
    found <- evaluate_model(engine, problem$model, TRUE, control)
    list(found, evaluate_gradient(engine, problem$model, found, TRUE, control, by_row = TRUE))
  }
  expected <- results(threads = 1)
  expect_identical(results(threads = 2, cache = 0), expected)
  expect_identical(results(threads = 2, cache = 1e5), expected)
})

test_that("vfe keeps a nearly exact row, with the right gradient", {
  data <- transform(mixed_rows(25), w = replace(w, 3, 1e14))
  problem <- engine_problem(data, method = "vfe", m = 25)
  problem$model$jitter <- 1e-6
  exact <- objective_of(problem$rows, NULL, with_method(problem$model, "exact"))
  expect_lt(abs(objective_of(problem$rows, NULL, problem$model) - exact), 1)
  engine <- new_engine(problem$rows, NULL, one_thread)
  evaluation <- evaluate_model(engine, problem$model, FALSE, one_thread)
  found <- evaluate_gradient(engine, problem$model, evaluation, FALSE, one_thread)
  value_at <- function(logs) objective_of(problem$rows, NULL, with_values(problem$model, exp(logs)))
  expect_close(c(found$kernel, found$sigma), finite_differences(value_at, log(model_values(problem$model)), 1e-2), 1e-5)
})
