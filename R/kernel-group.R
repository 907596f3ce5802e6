# Group effects, which the formula asks for as (1 + x | g). One coefficient is a group effect `by` at most one number.
# Several are correlated: their loads are cbind(1, x[, by]) %*% transform, with one covariance for all levels.

# The length scale at which the levels of a factor are as good as independent.
unrelated_levels <- 0.1

group_record <- function() {
  new_leaf_record("group effect", bind_group,
    lengthscale = function(...) unrelated_levels, takes = "levels",
    variance = function(leaf, model, ...) sum(group_covariance(leaf, model$theta) * (leaf$moments %||% 1))
  )
}

group_kernel <- function(group) {
  parameters <- if (NCOL(group$coding) == 1L) list(sd = NULL) else list()
  new_kernel("group", parameters, group$group, NULL, slope = group$slope, coding = group$coding, cells = group$cells)
}

bind_group <- function(spec, inputs, data, size) {
  if (!is_correlated_group(spec)) return(list(tables = list(sd = amplitude_parameters(spec, data, size))))
  slopes <- data$x[, spec$by_column, drop = FALSE]
  columns <- cbind(1, slopes) %*% spec$coding
  indicators <- slopes[, match(spec$cells$columns, spec$slope), drop = FALSE]
  rebase <- if (ncol(indicators) && all(colSums(indicators) > 0)) {
    centering_matrix(columns, indicators, spec$cells$coefficients)
  } else {
    intercept <- which(spec$coding[1L, ] == 1)
    centering_matrix(columns, columns[, intercept, drop = FALSE], intercept)
  }
  loads <- columns %*% rebase
  # The root mean square of each load where it is not 0, which for an indicator is 1.
  sizes <- sqrt(colSums(loads^2) / pmax(colSums(loads != 0), 1))
  # What centring leaves of a constant is rounding error.
  sizes[sizes <= 1e-12 * apply(abs(columns), 2L, max)] <- 1
  labels <- colnames(rebase)
  tables <- list(
    sd = amplitude_parameters(spec, data, size / sizes, restart_of(spec, "sd", length(labels)),
      name = paste0("sd.", labels), inputs = labels
    ),
    mixing = mixing_parameters(spec, labels)
  )
  list(
    tables = tables, settings = list(transform = unname(spec$coding %*% rebase)),
    fields = list(rebase = rebase, moments = unname(crossprod(loads)) / nrow(loads))
  )
}

is_correlated_group <- function(spec) NCOL(spec$coding) > 1L

# The matrix that turns the `base` ones among the model matrix's `columns` into the `indicators` of some cells, and
# centres the rest within those cells. A prior on the result depends neither on the reference level nor on any zero.
centering_matrix <- function(columns, indicators, base) {
  rebase <- structure(diag(ncol(columns)), dimnames = rep(list(colnames(columns)), 2L))
  if (!length(base)) return(rebase)
  means <- crossprod(indicators, columns) / colSums(indicators)
  inverse <- solve(means[, base, drop = FALSE])
  rebase[base, ] <- -inverse %*% means
  rebase[base, base] <- inverse
  if (length(base) > 1L) colnames(rebase)[base] <- colnames(indicators)
  rebase
}

# A column for each coefficient of a group leaf.
group_loads <- function(leaf, x) {
  slopes <- x[, leaf$by, drop = FALSE]
  if (!is.null(leaf$settings$transform)) return(cbind(rep(1, nrow(x)), slopes) %*% leaf$settings$transform)
  if (ncol(slopes)) slopes else matrix(1, nrow(x), 1L)
}

group_covariance <- function(leaf, theta) covariance_matrix(theta[leaf$parameters$sd], theta[leaf$parameters$mixing])
