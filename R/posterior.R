# A posterior is what predicts: a list of its `model`, its `basis`, the `rows` that it needs if any, the `bytes` that it
# holds, and the functions `predict(request)` and `close()`. It is rebuilt from a fit, and the last few are remembered.

# What to predict at rows x with conditioned basis h. `terms` picks terms of the kernel, and `direction` asks for the
# slope along it. `normals` and `residuals` are for draws; see src/model/posterior.h.
new_request <- function(x, h, variance = FALSE, joint = FALSE, with_trend = TRUE, terms = NULL, direction = NULL,
                        neighbors = NULL, normals = NULL, residuals = NULL) {
  list(
    x = x, h = h, variance = variance || joint, joint = joint, with_trend = with_trend, terms = terms,
    direction = direction, k = neighbors, normals = normals, residuals = residuals
  )
}

# The result of `predict` has `mean`, `variance`, `omega`, `covariance` and `draws`, in conditioned terms.
new_posterior <- function(model, sums, rows, k, control) {
  if (is_low_rank(model)) rows <- NULL
  rows$neighbors <- NULL
  pointer <- cpp_posterior(model, sums, rows, thread_count(control)) %||% abort_singular()
  n <- NROW(rows$x)
  m <- inducing_count(model)
  list(
    model = model, rows = rows, k = k,
    bytes = 8 * (2 * m^2 + if (is_exact(model)) n^2 else n * (m + 2 * NCOL(rows$x) + 2 * NCOL(rows$r))),
    predict = function(request) {
      if (model$method != "vecchia") return(core_predict(pointer, request, control))
      predict_with_neighbors(pointer, model, rows$x, request, request$k %||% k, control)
    },
    close = function() cpp_release_posterior(pointer)
  )
}

core_predict <- function(pointer, request, control) {
  cpp_predict(pointer, request, thread_count(control)) %||% abort_singular()
}

# In chunks, because the neighbour sets are far larger than the points.
predict_with_neighbors <- function(pointer, model, x, request, k, control) {
  predict_chunk <- function(request) {
    request$neighbors <- nearest_neighbors(model, x, request$x, k, control)
    core_predict(pointer, request, control)
  }
  count <- nrow(request$x)
  size <- max(1e7 %/% (k + 1), 1)
  if (count <= size || request$joint) return(predict_chunk(request))
  by_point <- c("x", "h", "direction")
  chunks <- lapply(split(seq_len(count), as.integer((seq_len(count) - 1) %/% size)), function(which) {
    request[by_point] <- lapply(request[by_point], function(values) if (!is.null(values)) values[which, , drop = FALSE])
    predict_chunk(request)
  })
  gather <- function(name) unlist(lapply(chunks, `[[`, name), use.names = FALSE)
  list(
    mean = gather("mean"), variance = gather("variance"), omega = gather("omega"),
    draws = do.call(rbind, lapply(chunks, `[[`, "draws"))
  )
}

# Calls `use(posterior)` with the fit's posterior under `method`.
with_posterior <- function(fit, method, use) {
  needs_rows <- !shares_sums(method, fit$method) || !is_low_rank(fit$model)
  key <- list(
    fit$model, method, fit$sums, fit$basis, fit$control, fit$neighbors$predict, fit$exact_mean, cpp_instruction_set(),
    if (needs_rows) list(fit$y, fit$data, fit$weights, fit$order, fit$inducing)
  )
  posterior <- recall_posterior(key)
  if (is.null(posterior)) {
    posterior <- build_posterior(fit, method)
    if (!remember_posterior(key, posterior, fit$control$cache)) on.exit(posterior$close())
  }
  use(posterior)
}

shares_sums <- function(method, other) method == other || all(c(method, other) %in% c("sr", "pp", "vfe"))

build_posterior <- function(fit, method) {
  if (!shares_sums(method, fit$method)) return(posterior_by_other_method(fit, method))
  rows <- if (!is_low_rank(fit$model)) likelihood_rows(fit, paste0("Prediction by \"", method, "\""))
  model <- with_method(fit$model, method, fit$model$inducing)
  posterior <- new_posterior(model, fit$sums, rows, fit$neighbors$predict, fit$control)
  c(prefer_exact_mean(posterior, fit$exact_mean, fit$control), list(basis = fit$basis))
}

posterior_memory <- new.env(parent = emptyenv())
most_posteriors <- 4L

recall_posterior <- function(key) {
  entries <- posterior_memory$entries
  for (i in seq_along(entries)) {
    if (identical(entries[[i]]$key, key)) {
      if (i > 1L) posterior_memory$entries <- c(entries[i], entries[-i])
      return(entries[[i]]$posterior)
    }
  }
  NULL
}

remember_posterior <- function(key, posterior, cache) {
  if (posterior$bytes > cache) return(FALSE)
  entries <- c(list(list(key = key, posterior = posterior)), posterior_memory$entries)
  bytes <- vapply(entries, function(entry) entry$posterior$bytes, 0)
  kept <- cumsum(bytes) <= cache & seq_along(entries) <= most_posteriors
  posterior_memory$entries <- entries[kept]
  for (entry in entries[!kept]) entry$posterior$close()
  TRUE
}
