# The curvature of the objective, which a candidate carries as a `matrix` for `n` rows: guessed at first, learnt from
# the optimiser's steps, and measured where that is cheap.

curvature_settings <- list(
  # A direction of at least the first curvature sharpens with more rows, and in full proportion from the second.
  flat = 0.1, sharp = 30,
  # Before any step, this many rows are taken to give one unit of curvature, shared among the parameters.
  rows_per_unit = 5,
  # However many rows there are, a level of a carried term gives about one unit, or this many if it is a curve.
  units_per_curve = 5,
  # An update keeps this share of the curvature along a step (Powell's damping).
  damping = 0.2,
  # The step of finite differences, and the least curvature that the data is taken to add to the prior's.
  difference = 1e-3, least = 0.01
)

carried_curvature <- function(problem, candidate, stage) {
  if (all(problem$parameters$fixed)) return(NULL)
  known <- candidate$curvature
  if (is.null(known)) return(guessed_curvature(problem, candidate$model, stage))
  if (stage$n == known$n) return(known$matrix)
  # More rows sharpen the directions that were already sharp; along a ridge they tell little.
  grown <- with_eigenvalues(known$matrix, function(values) {
    values <- pmax(values, curvature_settings$flat)
    values * (stage$n / known$n)^pmin(log1p(values) / log(curvature_settings$sharp), 1)
  })
  most <- pmax(diag(known$matrix), carried_information(problem, candidate$model))
  grown * tcrossprod(sqrt(pmin(most / diag(grown), 1)))
}

# For each estimated parameter, about the most that rows can tell of it if its term is carried, and otherwise Inf.
carried_information <- function(problem, model) {
  information <- rep(Inf, length(problem$parameters$name))
  for (form in model$forms) {
    own <- problem$parameters$leaf %in% model$layout$terms[[form$term]]
    information[own] <- form$levels * if (has_residual(form)) curvature_settings$units_per_curve else 1
  }
  information[!problem$parameters$fixed]
}

guessed_curvature <- function(problem, model, stage) {
  scale <- step_scale(problem, model)
  shared <- (stage$effective_n %||% stage$n) / (curvature_settings$rows_per_unit * length(scale))
  information <- ifelse(problem$parameters$role == "sigma", stage$n, shared)[!problem$parameters$fixed]
  diag(pmin(information, carried_information(problem, model)) * scale^2, length(scale)) + problem$prior$precision
}

# The BFGS update, damped so that it stays positive definite.
update_curvature <- function(curvature, step, change) {
  predicted <- drop(core_product(curvature, step))
  bend <- sum(step * predicted)
  if (!isTRUE(bend > 0)) return(curvature)
  if (sum(step * change) < curvature_settings$damping * bend) {
    share <- (1 - curvature_settings$damping) * bend / (bend - sum(step * change))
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
  }, which, curvature_settings$difference / step_scale(problem, candidate$model)[which])
  (slopes + t(slopes)) / 2
}

# A symmetric matrix with its eigenvalues put through `change`.
with_eigenvalues <- function(matrix, change) {
  spectrum <- core_eigen(matrix)
  core_product(spectrum$vectors, change(spectrum$values) * t(spectrum$vectors))
}

# What the data adds to the prior's part of a `curvature`. It cannot make a parameter less certain than its prior does.
data_curvature <- function(curvature, prior) {
  with_eigenvalues(curvature - prior, function(values) pmax(values, 0) + curvature_settings$least)
}
