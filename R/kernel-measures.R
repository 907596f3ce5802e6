# What a kernel says at given parameters, gathered from its leaves' records. `spread` is input_spread() of x.

# For each column of x, the shortest distance over which some leaf changes much; Inf where no leaf sees it.
input_lengthscales <- function(model, spread, leaves = seq_along(model$layout$leaves)) {
  shortest <- rep(Inf, length(spread))
  for (leaf in model$layout$leaves[leaves]) {
    own <- leaf_record(leaf$type)$lengthscale(leaf, model$theta, spread)
    shortest[leaf$inputs] <- pmin.int(shortest[leaf$inputs], own)
    along_by <- ifelse(model$layout$categorical[leaf$by], unrelated_levels, 2 * spread[leaf$by])
    shortest[leaf$by] <- pmin.int(shortest[leaf$by], along_by)
  }
  shortest
}

# The mean of k(x, x) over the rows, with the factors of a product taken as independent.
prior_variance <- function(model, spread) {
  variances <- vapply(model$layout$leaves, function(leaf) {
    leaf_record(leaf$type)$variance(leaf, model, spread) * (leaf$multiplier %||% 1)^2
  }, 0)
  sum(vapply(model$layout$terms, term_value, 0, variances))
}

# For each row of `direction`. The mean under a rough kernel has a slope, but the function has none.
is_rough_along <- function(model, direction, terms = NULL) {
  rough <- lapply(model$layout$leaves[unlist(model$layout$terms[terms %||% TRUE])], function(leaf) {
    leaf$inputs[leaf_record(leaf$type)$is_rough(leaf, model)]
  })
  rowSums(direction[, unlist(rough), drop = FALSE] != 0) > 0
}

# What summary() shows of each leaf: its `label`, `name`, the `inputs` that it sees and its `by`; `nu` unless that is a
# parameter, and whether it was `nu_chosen`; data frames of its `parameters` and `lengthscales`; and what its record
# adds, which is a radial kernel's `rotation` and `warps`, or the `correlations` among levels.
describe_leaves <- function(model, parameters, design, spread) {
  units <- column_units(design)
  lapply(seq_along(model$layout$leaves), function(i) {
    leaf <- model$layout$leaves[[i]]
    record <- leaf_record(leaf$type)
    shown <- unlist(leaf$parameters[c("sd", "shape", "period", "rho")], use.names = FALSE)
    kind <- parameters$kind[shown]
    about <- list(
      label = leaf$label, name = record$name, inputs = design$columns$name[leaf$inputs],
      by = if (length(leaf$by)) toString(unique(design$columns$term[leaf$by])), nu = leaf$nu,
      nu_chosen = leaf$chooses_smoothness, from_formula = isTRUE(leaf$from_formula),
      parameters = data.frame(
        parameter = ifelse(is.na(parameters$input[shown]), kind, paste0(kind, ".", parameters$input[shown])),
        estimate = model$theta[shown], fixed = parameters$fixed[shown],
        unit = ifelse(kind %in% record$distances, common_unit(units[leaf$inputs]), "")
      ),
      lengthscales = describe_lengthscales(leaf, model, parameters, design, spread, units)
    )
    c(about, Filter(length, record$describe(leaf, model, design)))
  })
}

# A row for each input that has a length scale in this leaf. Only a radial kernel's are distances.
describe_lengthscales <- function(leaf, model, parameters, design, spread, units) {
  inputs <- design$columns$input[leaf$inputs]
  first <- which(!duplicated(inputs) & length(leaf$parameters$lengthscale) > 0L)
  first <- first[order(leaf$inputs[first])]
  at <- as.integer(leaf$parameters$lengthscale[first])
  # The coordinates of a place are one input, whose spread is the root mean square distance from their centre.
  spread <- vapply(inputs[first], function(input) sqrt(sum(spread[leaf$inputs[inputs == input]]^2)), 0)
  table <- data.frame(
    input = inputs[first], estimate = model$theta[at], fixed = parameters$fixed[at], unit = units[leaf$inputs[first]],
    relevance = unname(spread) / model$theta[at], shared = rep(anyDuplicated(at) > 0L, length(at))
  )
  if (length(at) && !is_radial(leaf)) table[c("unit", "relevance")] <- list("", NA_real_)
  table
}

common_unit <- function(units) if (length(unique(units)) == 1L) units[1L] else ""

# The Matern leaves whose `nu` was left out, and their smoothnesses in a model.
choosing_leaves <- function(layout) which(vapply(layout$leaves, function(leaf) isTRUE(leaf$chooses_smoothness), NA))

smoothness_of <- function(model) unlist(lapply(model$layout$leaves[choosing_leaves(model$layout)], `[[`, "nu"))

with_smoothness <- function(model, nu) {
  choosing <- choosing_leaves(model$layout)
  for (i in seq_along(choosing)) model$layout$leaves[[choosing[i]]]$nu <- nu[[i]]
  model
}
