# The forms that a term of the kernel can take (see src/model/forms.h); R/engine-knots.R has one more. A form is plain
# data:
#   type, term           the name of its record in R/engine-form-records.R, and its position among the layout's terms
#   factor, levels       any column of x between whose levels the term is zero, and their number or 1
#   multiplier           any column of x that multiplies it
#   inputs, points       the columns that its loads read, and the rows of x whose values set one level's coefficients
#   sparse               whether its columns are factorised sparsely
#   jitter               the share of the model's jitter that its points get
#   areas                if its levels are areas: their `count`, edges `from` and `to`, the positions of `sd` and `rho`,
#                        and any factor `by` which they repeat
# and what its type adds.

# A term with several levels is sparse from this many columns.
least_sparse_columns <- 600

form_columns <- function(form) as.double(form$levels) * nrow(form$points)

# Columns cost the cube of their number. Beside n cells, this many cost about as much as the blocks do.
cheap_columns <- function(n) min(max(400, (3e4 * n)^(1 / 3)), 2000, n / 2)

# What forms are chosen by: the rows' inputs `x` and `weights`, the `n` rows that they stand for, `ends(column)` over
# all of those, and `most_points()`.
form_data <- function(rows, whole = NULL, control = NULL, no_knots = NULL) {
  delayedAssign("most", cheap_columns(max(core_equal_rows(rows$x))))
  list(
    x = rows$x, weights = rows$weights, n = whole$n %||% nrow(rows$x), control = control, no_knots = no_knots,
    ends = function(column) range((whole$corners %||% rows$x)[, column]), most_points = function() most
  )
}

level_count <- function(parts, data) if (length(parts$factor)) as.integer(data$ends(parts$factor)[2L]) else 1L

is_level_effect <- function(leaf) leaf$type %in% c("group", "area")

# The columns of x between whose levels the product of some leaves is zero.
separating_factors <- function(layout, term) {
  if (!is.null(attr(term, "factors"))) return(integer())
  unique(unlist(lapply(layout$leaves[term], function(leaf) {
    if (leaf$type == "group") leaf$inputs else leaf$by[layout$categorical[leaf$by]]
  })))
}

# A term as at most one `factor` and one `multiplier`, times the `leaves` that remain, which read `inputs`. It
# `is_plain` if nothing else multiplies those.
term_parts <- function(layout, term) {
  positions <- layout$terms[[term]]
  leaves <- layout$leaves[positions]
  is_effect <- vapply(leaves, function(leaf) leaf$type == "group" && is.null(leaf$settings$transform), NA)
  read <- lapply(leaves[!is_effect], function(leaf) if (leaf$type == "group") leaf$by else leaf$inputs)
  by <- unlist(lapply(leaves, function(leaf) if (is.null(leaf$settings$transform)) leaf$by))
  numbers <- by[!layout$categorical[by]]
  factor <- utils::head(setdiff(separating_factors(layout, positions), unlist(read)), 1L)
  is_product <- is.null(attr(positions, "factors"))
  multiplier <- if (is_product && length(numbers) == 1L) setdiff(numbers, unlist(read))
  inputs <- setdiff(term_inputs(layout, positions), c(factor, multiplier))
  list(
    term = as.integer(term), factor = as.integer(factor), multiplier = as.integer(multiplier), inputs = inputs,
    leaves = leaves[!is_effect],
    is_plain = is_product && setequal(inputs, unlist(read)) && all(by %in% c(factor, multiplier))
  )
}

# `values` has a row for each point, and a column for each of the form's `inputs`.
new_form <- function(type, parts, data, values, jitter, inputs = parts$inputs, ...) {
  points <- data$x[rep(1L, nrow(values)), , drop = FALSE]
  points[, c(parts$factor, parts$multiplier)] <- 1
  points[, inputs] <- values
  levels <- level_count(parts, data)
  list(
    type = type, term = parts$term, factor = parts$factor, levels = levels, multiplier = parts$multiplier,
    inputs = as.integer(inputs), points = unname(points), jitter = jitter,
    sparse = length(parts$factor) > 0L && (type == "linear" || levels * nrow(points) >= least_sparse_columns), ...
  )
}

# Group effects and linear terms, whose loads are cbind(1, x[, inputs]) %*% transform. Their points are those that tell
# the coefficients apart best, among the centre and a step from it along each input.
linear_form <- function(parts, model, data) {
  leaf <- parts$leaves[1L][[1L]]
  inputs <- if (identical(leaf$type, "group")) leaf$by else leaf$inputs
  center <- model$layout$center[inputs]
  transform <- leaf$settings$transform %||% if (length(inputs)) rbind(-center, diag(length(inputs))) else matrix(1)
  steps <- vapply(seq_along(inputs), function(j) root_mean_square(data$x[, inputs[j]] - center[j]), 0)
  steps <- ifelse(steps > 0, steps, pmax(abs(center), 1))
  values <- sweep(rbind(numeric(length(inputs)), diag(steps, length(inputs))), 2L, center, `+`)
  if (!length(inputs)) values <- matrix(0, 1L, 0L)
  loads <- cbind(1, values) %*% transform
  best <- qr(t(loads) / apply(abs(loads), 2L, max), LAPACK = TRUE)$pivot[seq_len(ncol(loads))]
  new_form("linear", parts, data, values[sort(best), , drop = FALSE], 1e-2, inputs, transform = transform)
}

# Areas are a group effect whose levels are related. Each level of a factor has a map of its own.
areas_form <- function(parts, model, data) {
  if (!parts$is_plain || length(model$layout$terms[[parts$term]]) > 1L) return(NULL)
  leaf <- parts$leaves[[1L]]
  count <- as.integer(leaf$settings$count)
  maps <- level_count(parts, data)
  ends <- function(end) as.vector(outer(leaf$settings$edges[, end], count * (seq_len(maps) - 1L), `+`))
  areas <- c(list(count = count, from = ends(1L), to = ends(2L), by = parts$factor), leaf$parameters[c("sd", "rho")])
  form <- linear_form(replace(parts, c("factor", "leaves"), list(leaf$inputs, list())), model, data)
  form$points[, areas$by] <- 1
  replace(form, c("levels", "areas"), list(count * maps, areas))
}

# A term that sees few distinct points, such as a station's lasting effect, is its values there.
points_form <- function(parts, data) {
  # The first rows usually settle it.
  most <- cheap_columns(Inf)
  leading <- data$x[seq_len(min(nrow(data$x), 2 * most)), parts$inputs, drop = FALSE]
  if (max(core_equal_rows(leading)) > most) return(NULL)
  x <- data$x[, parts$inputs, drop = FALSE]
  first <- first_rows(core_equal_rows(x))
  form <- new_form("points", parts, data, x[first, , drop = FALSE], 1)
  if (length(first) <= data$most_points() && form_columns(form) <= max(data$most_points(), data$n / 2)) form
}
