# The default kernel is a sum whose summands have names. Its leaves keep those as their `part`, by which parameters are
# carried from one kernel to the next. The Matern that it starts from is "main".

summands_of <- function(kernel) {
  summands <- if (kernel$type == "sum") kernel$parts else list(kernel)
  stats::setNames(summands, vapply(summands, function(summand) part_of(kernel_leaves(summand)[[1L]]), ""))
}

part_of <- function(leaf) leaf$part %||% "main"

as_part <- function(leaf, part, label = part) replace(leaf, c("part", "label"), list(part, label))

# The kernel with a summand or a list of them `added`, or put in place of those of the same name, and `without` some
# others.
with_summands <- function(kernel, added = list(), without = NULL) {
  summands <- summands_of(kernel)
  added <- do.call(c, lapply(unname(if (inherits(added, "sgp_kernel")) list(added) else added), summands_of))
  summands[names(added)] <- added
  join_kernels("sum", unname(summands[!names(summands) %in% without]))
}

main_leaf <- function(problem) summands_of(problem$kernel)[["main"]]

# For each leaf of the layout. Those of the formula's terms come last, and go by their labels.
leaf_parts <- function(problem) {
  own <- vapply(kernel_leaves(problem$kernel), part_of, "")
  replace(paste("formula", vapply(problem$layout$leaves, `[[`, "", "label")), seq_along(own), own)
}

# The rows of the parameter table that have a `role` in some `parts`.
part_rows <- function(problem, parts, role) {
  which(leaf_parts(problem)[problem$parameters$leaf] %in% parts & problem$parameters$role == role)
}

# Those of the main Matern's length scales along some `inputs`, by name.
scale_rows <- function(problem, inputs) {
  rows <- part_rows(problem, "main", "lengthscale")
  rows[match(inputs, problem$parameters$input[rows])]
}

noise_row <- function(problem) which(problem$parameters$role == "sigma")

parameter_keys <- function(problem) {
  table <- problem$parameters
  make.unique(paste(table$block, leaf_parts(problem)[table$leaf], table$kind, table$input))
}

# The columns of x that some `parts` of the default kernel see, by default all but the pooled one.
seen_inputs <- function(problem, parts = setdiff(vapply(kernel_leaves(problem$kernel), part_of, ""), "pooled")) {
  term_inputs(problem$layout, which(leaf_parts(problem) %in% parts))
}

numeric_inputs <- function(problem, ...) setdiff(seen_inputs(problem, ...), which(problem$categorical))

# The same without the coordinates of a sphere, which mean nothing one by one.
plain_inputs <- function(problem, ...) setdiff(numeric_inputs(problem, ...), which(problem$columns$sphere))

# Those `inputs` whose slopes the basis does not have already, judged on the first so many rows.
beyond_basis <- function(problem, inputs, rows = 1000L) {
  used <- seq_len(min(nrow(problem$rows$x), rows))
  h <- basis_of(subset_of(problem$rows, used))
  if (ncol(h) + 1L >= length(used)) return(inputs)
  x <- scale(problem$rows$x[used, inputs, drop = FALSE], scale = FALSE)
  inputs[colSums(qr.resid(qr(cbind(1, h)), x)^2) >= .Machine$double.eps * colSums(x^2)]
}

# Up to so many `inputs`, those with the shortest length scales beside their spreads, in their own order.
most_relevant <- function(search, inputs, count) {
  spread <- search$problem$spread
  relevance <- (spread / input_lengthscales(search$candidates[[1L]]$model, spread))[inputs]
  inputs[rank(-relevance, ties.method = "first") <= count]
}

# A start for each of `factors`, which has a number to multiply each set of `rows` of the values by.
scaled_starts <- function(values, rows, factors) {
  lapply(factors, function(factor) replace(values, unlist(rows), values[unlist(rows)] * rep(factor, lengths(rows))))
}

# Sets each of some sets of `rows` of the best candidate's values to their `plain` values in turn, and says which sets
# cannot go without a loss of `price`, both in likelihood and in posterior. Those are put back.
is_needed <- function(search, rows, plain, price) {
  best <- search$candidates[[1L]]
  vapply(rows, function(own) {
    values <- model_values(best$model)
    values[own] <- rep_len(plain, length(values))[own]
    changed <- if (length(own)) screen(search$problem, search$stage, with_values(best$model, values))
    goes <- isTRUE(changed$neg_log_lik - best$neg_log_lik < price | changed$value - best$value < price)
    if (goes) best <<- changed
    !goes
  }, NA)
}
