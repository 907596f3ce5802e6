# A cheap look for a sum of curves, by least squares on a few functions of each input.

curve_settings <- list(
  # Each input gets so many polynomials and as many waves, and a factor up to so many of its levels.
  order = 6L, levels = 30L,
  # The look takes at most so many rows, and needs so many for each function.
  rows = 2000L, rows_per_function = 4,
  # Curves get a trial if they lose less than the first of these. Beside the Matern the second will do, on fewer than so
  # many rows.
  near = 0.1, far = 0.6, large = 10000
)

# Polynomials of `values` over their range, for a smooth curve, and waves in their ranks, for skewed values.
curve_features <- function(values, degree, waves = degree) {
  ends <- range(values)
  angles <- acos(pmin(pmax(2 * (values - ends[1L]) / max(diff(ends), .Machine$double.xmin) - 1, -1), 1))
  cbind(cos(outer(angles, seq_len(degree))), cospi(outer((rank(values) - 0.5) / length(values), seq_len(waves))))
}

# What curves in these `inputs` would gain in the best candidate's place, in log likelihood a row, by their error beside
# its leave-one-out error. 0 where the rows are too few to say, which is where a trial costs little; and beside
# the formula's own terms, whose part of the response least squares would count as error.
curve_gain <- function(search, inputs) {
  settings <- curve_settings
  problem <- search$problem
  stage <- search$stage
  used <- utils::head(which(rep_len(is_counted_row(stage$arrangement), nrow(stage$rows$x))), settings$rows)
  if (!uses_neighbors(stage$plan$method) || length(formula_terms(problem$layout))) return(0)
  features <- do.call(cbind, c(list(1, basis_of(stage$rows)[used, , drop = FALSE]), lapply(inputs, function(j) {
    values <- stage$rows$x[used, j]
    if (!problem$categorical[j]) return(curve_features(values, settings$order))
    outer(values, seq_len(min(max(values), settings$levels)), `==`)
  })))
  if (length(used) < settings$rows_per_function * ncol(features)) return(0)

  engine <- new_engine(stage$rows, stage$arrangement, problem$control, cache = 0)
  on.exit(engine$close())
  model <- search$candidates[[1L]]$model
  sums <- engine$sums(model)
  if (is.null(sums)) return(0)
  roots <- sqrt(stage$rows$weights[used] %||% 1)
  left_out <- mean((roots * engine$left_out(model, sums)$residual[used])^2)
  log(left_out / cross_validated_square(roots * features, roots * response_of(stage$rows)[used])) / 2
}

# The mean square error of least squares, by generalised cross-validation.
cross_validated_square <- function(x, y) {
  spectrum <- core_eigen(core_inner(x))
  kept <- spectrum$values > sqrt(.Machine$double.eps) * max(spectrum$values)
  explained <- sum(core_inner(spectrum$vectors, core_inner(x, cbind(y)))[kept]^2 / spectrum$values[kept])
  max(mean(y^2) - explained / length(y), 0) / (1 - sum(kept) / length(y))^2
}
