# The kernel that a fit starts from when it names none. A length scale for each of very many inputs would cost the cube
# of their number, and let the Matern follow the noise. So it then sees only the inputs that stand out, beside a
# "pooled" term in which all inputs count alike.

input_settings <- list(
  # The Matern sees at most so many inputs, and at most so many if they have to be picked, with so many rows for each.
  most = 128L, most_picked = 64L, rows_per_input = 3L,
  # The pooled term's length scales, as a multiple of the usual start.
  stretch = 6,
  # The look gives each input a line and so many waves, on rows enough for so many numbers.
  waves = 4L, numbers = 1e7,
  # Some inputs stand for all if they leave less than this share of any other's spread.
  unspanned = 0.1
)

# For the `rows` of a problem, and the `columns` of their design with their `spread`.
default_kernel <- function(rows, columns, spread) {
  inputs <- factor(columns$input, unique(columns$input[columns$is_input]))
  if (nlevels(inputs) <= input_settings$most) return(if (nlevels(inputs) > 0L) kernel_matern())
  scales <- vapply(split(spread, inputs), root_mean_square, 0) * input_settings$stretch * sqrt(nlevels(inputs))
  pooled <- as_part(kernel_matern(2.5, scales), "pooled")
  seen <- which(columns$is_input)
  picked <- inputs %in% inputs[union(telling_inputs(rows, seen), spanning_inputs(rows, seen))]
  if (any(picked)) kernel_matern(inputs = columns$name[picked]) + pooled else pooled
}

# As many `inputs` as may be picked, if the others nearly follow from them, as the points of a spectrum do.
spanning_inputs <- function(rows, inputs) {
  x <- scale(utils::head(rows$x, search_settings$pilot_rows[1L])[, inputs, drop = FALSE])
  count <- min(input_settings$most_picked, nrow(x) %/% 2L)
  decomposition <- qr(replace(x, !is.finite(x), 0), LAPACK = TRUE)
  left <- abs(diag(decomposition$qr))[count + 1L] / sqrt(nrow(x))
  if (isTRUE(left < input_settings$unspanned)) inputs[decomposition$pivot[seq_len(count)]]
}

# The `inputs` that forward regression picks for the response, and then for the size of what that leaves, in which an
# input shows that acts only together with another.
telling_inputs <- function(rows, inputs) {
  owner <- rep(inputs, each = input_settings$waves + 1L)
  used <- seq_len(min(nrow(rows$x), max(input_settings$numbers %/% length(owner), search_settings$pilot_rows[2L])))
  features <- lapply(inputs, function(j) scale(curve_features(rows$x[used, j], 1L, input_settings$waves)))
  features <- do.call(cbind, features)
  features[!is.finite(features)] <- 0
  for_mean <- forward_regression(features, response_of(rows)[used])
  for_size <- forward_regression(features, rank(abs(for_mean$residuals)))
  utils::head(unique(owner[c(for_mean$picked, for_size$picked)]), input_settings$most_picked)
}

# Takes the feature that explains most of the residuals, again and again, and keeps those up to the least extended BIC
# (Chen and Chen 2008), which charges for the choice among so many.
forward_regression <- function(features, y) {
  n <- length(y)
  picked <- integer()
  residuals <- list(y - mean(y))
  # What is new in each feature, as a sum of squares, beside the orthonormal `basis` of those that are in.
  basis <- matrix(0, n, 0L)
  new <- colSums(features^2)
  for (k in seq_len(min(input_settings$most_picked, n %/% input_settings$rows_per_input))) {
    gains <- drop(core_inner(features, cbind(residuals[[k]])))^2 / ifelse(new > sqrt(.Machine$double.eps) * n, new, Inf)
    if (!any(gains > 0)) break
    picked[k] <- which.max(gains)
    direction <- features[, picked[k]] - basis %*% crossprod(basis, features[, picked[k]])
    basis <- cbind(basis, direction / sqrt(sum(direction^2)))
    residuals[[k + 1L]] <- residuals[[k]] - basis[, k] * sum(basis[, k] * residuals[[k]])
    new <- new - drop(core_inner(features, basis[, k, drop = FALSE]))^2
  }
  counts <- seq_along(residuals) - 1L
  squares <- vapply(residuals, function(values) sum(values^2), 0)
  best <- which.min(n * log(squares) + counts * log(n) + 2 * lchoose(ncol(features), counts))
  list(picked = picked[seq_len(best - 1L)], residuals = residuals[[best]])
}
