# The curvature of the objective, which a candidate carries as a `matrix` for `n` rows: guessed at first, learnt from
# the optimiser's steps, and measured where that is cheap.

carried_curvature <- function(problem, candidate, stage) {
  if (all(problem$parameters$fixed)) return(NULL)
  known <- candidate$curvature
  if (is.null(known)) return(guessed_curvature(problem, candidate$model, stage))
  if (stage$n == known$n) return(known$matrix)
  # More rows sharpen the directions that were already sharp; along a ridge they tell little.
  with_eigenvalues(known$matrix, function(values) {
    values <- pmax(values, 0.1)
    values * (stage$n / known$n)^pmin(log1p(values) / log(30), 1)
  })
}

guessed_curvature <- function(problem, model, stage) {
  scale <- step_scale(problem, model)
  shared <- (stage$worth %||% stage$n) / (5 * length(scale))
  information <- ifelse(problem$parameters$role == "sigma", stage$n, shared)[!problem$parameters$fixed]
  diag(information * scale^2, length(scale)) + problem$prior$precision
}

# The BFGS update, damped so that it stays positive definite.
update_curvature <- function(curvature, step, change) {
  predicted <- drop(core_product(curvature, step))
  bend <- sum(step * predicted)
  if (!isTRUE(bend > 0)) return(curvature)
  if (sum(step * change) < 0.2 * bend) {
    share <- 0.8 * bend / (bend - sum(step * change))
    change <- share * change + (1 - share) * predicted
  }
  terms <- cbind(predicted / sqrt(bend), change / sqrt(sum(step * change)))
  curvature + core_product(terms, c(-1, 1) * t(terms))
}

# What a Newton step in the coordinates that no bound holds would gain.
expected_gain <- function(curvature, gradient, point, bounds) {
  open <- !(point <= bounds$lower + 1e-9 & gradient > 0 | point >= bounds$upper - 1e-9 & gradient < 0)
  if (!any(open)) return(0)
  inner <- curvature[open, open, drop = FALSE]
  diag(inner) <- diag(inner) + 1e-12 * max(inner)
  inverse <- core_inverse(inner)
  if (is.null(inverse)) Inf else sum(gradient[open] * core_product(inverse, gradient[open])) / 2
}

# What `best` learnt, for the parameters that have a position in its point; a guess for the others.
extended_curvature <- function(problem, model, best, positions, stage) {
  matrix <- guessed_curvature(problem, model, stage)
  positions <- positions[!problem$parameters$fixed]
  known <- !is.na(positions)
  if (!is.null(best$curvature)) matrix[known, known] <- best$curvature$matrix[positions[known], positions[known]]
  list(matrix = matrix, n = stage$n)
}

# The curvature of the objective at a candidate in the coordinates `which`, by differences of the gradient. Unless they
# are `central`, they take half as long and are good to about three digits.
measure_curvature <- function(problem, stage, candidate, which, central = FALSE) {
  gradient <- function(i, step) {
    point <- replace(candidate$point, i, candidate$point[i] + step)
    moved <- evaluate_candidate(problem, stage, at_point(problem, candidate$model, point), point)
    candidate_gradient(problem, stage, moved)[which] %||% rep(NaN, length(which))
  }
  here <- if (!central) gradient(which[1L], 0)
  slopes <- mapply(function(i, step) {
    if (central) (gradient(i, step) - gradient(i, -step)) / (2 * step) else (gradient(i, step) - here) / step
  }, which, 1e-3 / step_scale(problem, candidate$model)[which])
  (slopes + t(slopes)) / 2
}

# A symmetric matrix with its eigenvalues put through `change`.
with_eigenvalues <- function(matrix, change) {
  spectrum <- core_eigen(matrix)
  core_product(spectrum$vectors, change(spectrum$values) * t(spectrum$vectors))
}

positive_part <- function(matrix) with_eigenvalues(matrix, function(values) pmax(values, 0))

# What a long run learnt is partly of places far from the optimum. So where measuring on a sample costs no more than one
# gradient on all the rows, the best candidate takes that on instead.
with_measured_curvature <- function(found) {
  problem <- found$problem
  best <- found$candidates[[1L]]
  open <- if (!is.null(best$curvature)) interior(problem$parameters, best$point)
  if (!length(open) || length(open) * found$stage$n > problem$n) return(found)
  measured <- measure_curvature(problem, found$stage, best, open)
  if (anyNA(measured)) return(found)
  matrix <- diag(diag(best$curvature$matrix), length(best$point))
  matrix[open, open] <- with_eigenvalues(measured, function(values) pmax(abs(values), 0.3))
  found$candidates[[1L]]$curvature <- list(matrix = matrix, n = found$stage$n)
  found
}
