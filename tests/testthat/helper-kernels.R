# A kernel bound to some rows, without a fit: its `model` at the starting values, `parameters`, `design` and `x`.
bound_kernel <- function(kernel, formula = y ~ a + b + g, rows = mixed_rows(37), scale = 1) {
  force(kernel)
  train <- design_train(formula, ~1, rows, NULL, NULL, NULL, environment(), by = kernel_by_columns(kernel))
  bound <- bind_kernel(kernel, kernel_data(train$design, train$x, "exact"), colMeans(train$x), scale)
  table <- bound$parameters
  values <- as.double(ifelse(is.na(table$value), table$start, table$value))
  list(
    model = new_model(bound$layout, table, values, 1e-6), parameters = table, scalable = bound$scalable,
    design = train$design, x = train$x
  )
}

# The same, away from its starts, where a rotation or warp would change nothing.
moved_kernel <- function(...) {
  bound <- bound_kernel(...)
  point <- to_link(bound$model$theta, bound$parameters) + 0.5 * sin(2.3 * seq_along(bound$model$theta))
  bound$model$theta <- from_link(point, bound$parameters)
  bound
}

# Every kind of leaf, and each way to combine them, for y ~ a + b + g on mixed_rows().
contract_kernels <- function() {
  own <- function(x1, x2, reach, height) {
    height^2 * exp(-outer(x1[, "a"], x2[, "a"], "-")^2 / reach[1]^2 - outer(x1[, "b"], x2[, "b"], "-")^2 / reach[2]^2)
  }
  pair <- function(input) kernel_se(inputs = input) + kernel_matern(2.5, inputs = input)
  list(
    se = kernel_se(), shared = kernel_se(ard = FALSE), rq = kernel_rq(),
    matern12 = kernel_matern(0.5), matern32 = kernel_matern(1.5), matern52 = kernel_matern(2.5),
    rough = kernel_matern(0.3), free = kernel_matern(sgp_estimate(1.5)),
    periodic = kernel_periodic(inputs = c("a", "b")),
    linear = kernel_linear() + kernel_se(ard = FALSE), scaled = kernel_linear(ard = FALSE) * kernel_matern(1.5),
    rotated = kernel_matern(1.5, rotate = TRUE), stretched = kernel_se(ard = FALSE, rotate = TRUE),
    warped = kernel_matern(2.5, warp = TRUE), both = kernel_rq(rotate = TRUE, warp = "b"),
    by = kernel_se(inputs = "a", by = "g") + kernel_matern(3.7, inputs = "b", by = "z") + kernel_linear(by = "a"),
    levels = kernel_se(inputs = c("a", "b")) * kernel_levels("g"),
    custom = kernel_custom(own, reach = sgp_estimate(c(1, 2)), height = NULL, inputs = c("a", "b")) *
      kernel_se(inputs = "g") + kernel_linear(),
    nested = (kernel_se(inputs = "g") + kernel_rq(ard = FALSE)) *
      (kernel_matern(2.5, inputs = "b") + kernel_linear(inputs = "a") * (kernel_se(inputs = "a") + kernel_periodic())),
    tree = pair("a") * pair("b") * pair("g") * (kernel_linear() * pair("a") + kernel_periodic(inputs = "b"))
  )
}

# A fit that stays at moved_kernel()'s values, with every parameter still counted as estimated.
moved_fit <- function(kernel, method, formula = y ~ a + b + g, rows = mixed_rows(37), m = 9) {
  moved <- moved_kernel(kernel, formula, rows)
  sgp_fit(formula, rows,
    kernel = kernel_with_starts(kernel, moved$model, moved$parameters), sigma = sgp_estimate(0.3), method = method,
    inducing = if (method != "exact") m, neighbors = if (method == "vecchia") 5,
    control = sgp_control(max_iter = 0, threads = 2)
  )
}

# The covariance of a bound kernel among its own rows.
own_covariance <- function(bound) kernel_matrix(bound$model, bound$x)

described <- function(bound) {
  describe_leaves(bound$model, bound$parameters, bound$design, input_spread(bound$x, bound$model$layout$categorical))
}

matern_at <- function(r, nu) {
  model <- bound_kernel(kernel_matern(nu, 1, 1), y ~ a)$model
  model$layout$center <- 0
  drop(kernel_matrix(model, cbind(r), cbind(0)))
}

# Along two directions that mix all the parameters.
expect_objective_gradient <- function(fit, info) {
  objective <- sgp_objective(fit)
  table <- replace(subset_parameters(component_of(fit)$parameters, !component_of(fit)$parameters$fixed), "unit", 1)
  at <- to_link(model_values(component_of(fit)$model)[!component_of(fit)$parameters$fixed], table)
  along <- cbind(sin(seq_along(at)), cos(3 * seq_along(at)))
  slopes <- finite_differences(function(step) objective(at + drop(along %*% step)), c(0, 0))
  expect_close(attr(objective(at), "gradient") %*% along, slopes, 1e-6, info)
}
