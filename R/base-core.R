# The only file that calls the compiled core.

# `size` of the numbers 1 to n in a seeded order, without touching R's generator.
seeded_sample <- function(n, size, seed) cpp_sample(n, size, seed)

instruction_set <- function() cpp_instruction_set()

# In place of `%*%`, crossprod(), solve() and eigen() between evaluations; src/bindings_algebra.cpp says why.
core_product <- function(a, b) cpp_product(a, b)

core_inner <- function(a, b = a) cpp_inner(a, b)

core_bumps <- function(x, centers, width = 0) cpp_bumps(x, centers, width)

core_basis_moments <- function(h, y, shift, beta) cpp_basis_moments(h, as.double(y), shift, beta)

core_conditioned_rows <- function(basis, h, y, which) cpp_conditioned_rows(basis, h, as.double(y), which)

core_inverse <- function(a) cpp_inverse(a)

core_eigen <- function(a) cpp_eigen(a)

# R with R'R = x'x. qr() with the columns in their order overflows where many of them are aliased.
core_upper_factor <- function(x) cpp_upper_factor(x)

core_tilted <- function(likelihood, values, y, weights, mean, variance, threads) {
  cpp_tilted(likelihood, as.double(values), y, weights, as.double(mean), as.double(variance), threads)
}

# The kernel between the rows of a and of b, and the features that the core makes of the rows of x.
kernel_matrix <- function(model, a, b = a) cpp_kernel_matrix(model, a, b)

kernel_features <- function(model, x) cpp_kernel_features(model, x)

core_kmeans <- function(metric, x, categorical, m, seed, threads) cpp_kmeans(metric, x, categorical, m, seed, threads)

core_greedy_rows <- function(model, pool, rule, m, seed, threads) cpp_greedy_rows(model, pool, rule, m, seed, threads)

# Those that factorise a covariance give NULL if they cannot.
core_engine <- function(rows, blocks, model, cache) cpp_engine(rows, blocks, model, cache)

core_release_engine <- function(engine) cpp_release_engine(engine)

core_sums <- function(engine, model, control) cpp_sums(engine, model, kernel_threads(model, control))

# The last sums that were factorised, with the core's `pointer`. The gradient and the cavities follow at the same sums,
# and the next sums have their zeros in the same places.
last_factored <- new.env(parent = emptyenv())

forget_factored <- function() {
  if (!is.null(last_factored$pointer)) cpp_release_factored(last_factored$pointer)
  last_factored$key <- last_factored$pointer <- NULL
}

# `use(pointer)` for the factorised sums.
with_factored <- function(sums, model, control, use) {
  key <- list(model, sums, instruction_set())
  if (!identical(key, last_factored$key)) {
    pointer <- tryCatch(
      cpp_factor_sums(model, sums, last_factored$pointer, control$max_memory, kernel_threads(model, control)),
      "sparsegp::FactorTooLarge" = function(e) {
        sgp_abort(
          "The groups cross so widely that their ", format_count(ncol(sums$cross)), " effects need more than ",
          "`max_memory` (", format_bytes(control$max_memory), "). Drop a group term, or raise `max_memory` in ",
          "sgp_control().",
          class = "sgp_memory_error"
        )
      }
    )
    if (is.null(pointer)) return(NULL)
    forget_factored()
    list2env(list(key = key, pointer = pointer), last_factored)
  }
  use(last_factored$pointer)
}

core_likelihood <- function(sums, model, reml, control) {
  with_factored(sums, model, control, function(factored) cpp_likelihood(factored, reml))
}

core_row_gradient <- function(engine, model, sums, reml, by_row, control) {
  with_factored(sums, model, control, function(factored) {
    cpp_row_gradient(engine, model, factored, reml, by_row, kernel_threads(model, control))
  })
}

core_complete_gradient <- function(model, sums, from_rows, reml, control) {
  with_factored(sums, model, control, function(factored) {
    cpp_complete_gradient(model, sums, factored, from_rows, reml, kernel_threads(model, control))
  })
}

core_left_out <- function(engine, model, sums, control) {
  with_factored(sums, model, control, function(factored) {
    cpp_left_out(engine, model, factored, kernel_threads(model, control))
  })
}

core_left_out_as_fitted <- function(engine, model, sums, cells, control) {
  with_factored(sums, model, control, function(factored) {
    cpp_left_out_as_fitted(engine, model, factored, cells, kernel_threads(model, control))
  })
}

core_approximate_solve <- function(engine, model, sums, x, control) {
  with_factored(sums, model, control, function(factored) {
    cpp_approximate_solve(engine, model, factored, x, kernel_threads(model, control))
  })
}

# At each row of x, the prior variance of what the model's one form misses of its term.
core_interpolation_error <- function(model, x, control) {
  cpp_interpolation_error(model, x, kernel_threads(model, control))
}

core_dense_precision <- function(model, rows, control) cpp_dense_precision(model, rows, kernel_threads(model, control))

# Columns: each row's prior variance, and what the inducing points leave of it.
core_unexplained <- function(model, x, control) cpp_unexplained(model, x, kernel_threads(model, control))

core_blocks <- function(model, x, noise, plan, control) {
  cpp_arrange_blocks(model, x, noise, plan, kernel_threads(model, control))
}

core_near_cells <- function(model, rows, codes, control) {
  cpp_near_cells(model, rows, codes, kernel_threads(model, control))
}

# Numbers the distinct rows of x in the order of their first copies, and gives each row's number.
core_equal_rows <- function(x) cpp_equal_rows(x)

core_cell_means <- function(values, weights, cell, threads) cpp_cell_means(values, weights, cell, max(cell), threads)

core_cell_deviations <- function(values, weights, cell, means, precision, threads) {
  cpp_cell_deviations(values, weights, cell, means, precision, threads)
}

core_plan_grid <- function(model, noise, x, codes, corners, n) cpp_plan_grid(model, noise, x, codes, corners, n)

core_grid_cells <- function(grid, loss, x) cpp_grid_cells(grid, loss, x)

core_posterior <- function(model, sums, rows, control) cpp_posterior(model, sums, rows, kernel_threads(model, control))

core_release_posterior <- function(posterior) cpp_release_posterior(posterior)

core_posterior_likelihood <- function(posterior) cpp_posterior_likelihood(posterior)

core_predict <- function(posterior, request, k, model, control) {
  cpp_predict(posterior, request, k, kernel_threads(model, control))
}

core_posterior_left_out <- function(posterior, cells, k, model, control) {
  cpp_posterior_left_out(posterior, cells, k, kernel_threads(model, control))
}

# Cov(target, f(x)) v, where a NULL target is f(x) itself.
core_kernel_times <- function(model, x, v, target, control) {
  cpp_kernel_times(model, x, v, target, kernel_threads(model, control))
}

core_residuals <- function(posterior, part, x, noise, plan, model, control) {
  cpp_residuals(posterior, part, x, noise, plan, kernel_threads(model, control))
}

core_release_residuals <- function(residuals) cpp_release_residuals(residuals)

core_color <- function(residuals, normals, control) cpp_color(residuals, normals, thread_count(control))

core_residual_variance <- function(residuals, weights) cpp_residual_variance(residuals, weights)

# R can be called only from its own thread.
kernel_threads <- function(model, control) {
  if (any(vapply(model$layout$leaves, function(leaf) !is.null(leaf$fun), NA))) 1L else thread_count(control)
}
