# Under "vecchia", a term that sees few distinct points, such as a group effect or a station's lasting effect, is
# carried exactly by those points (see src/model/carried.h). The blocks and their neighbours serve the other terms.

# Their cost grows with the cube of their number, and beside n cells this many is about what the blocks cost.
most_carried_points <- function(n) min(max(400, (3e4 * n)^(1 / 3)), 2000, n / 2)

# For each carried term, fewest points first: its position as `term`, its `inputs`, its distinct `points`, each row's
# `point` and `load`, and whether the points are `independent`.
carried_terms <- function(layout, x, most) {
  terms <- Filter(Negate(is.null), lapply(seq_along(layout$terms), few_points, layout, x, most))
  counts <- vapply(terms, function(term) nrow(term$points), 0L)
  terms[order(counts)][cumsum(sort(counts)) <= most]
}

few_points <- function(term, layout, x, most) {
  leaves <- layout$leaves[layout$terms[[term]]]
  independent <- length(leaves) == 1L && leaves[[1L]]$type == "group"
  # A random slope multiplies its level's value.
  slope <- if (independent) leaves[[1L]]$by
  inputs <- setdiff(term_inputs(layout, layout$terms[[term]]), slope)
  if (max(core_equal_rows(x[seq_len(min(nrow(x), 2 * most)), inputs, drop = FALSE])) > most) return(NULL)
  point <- core_equal_rows(x[, inputs, drop = FALSE])
  if (max(point) > most) return(NULL)
  points <- x[match(seq_len(max(point)), point), , drop = FALSE]
  points[, slope] <- 1
  load <- if (length(slope)) x[, slope] else rep(1, nrow(x))
  list(term = term, inputs = inputs, points = points, point = point, load = load, independent = independent)
}

without_carried <- function(model, carried) {
  if (length(carried)) model$layout$terms <- model$layout$terms[-vapply(carried, `[[`, 0L, "term")]
  model
}

# The `model` and `cells` as the core takes them.
with_carried <- function(model, carried) {
  if (length(carried)) model$carried <- lapply(carried, `[`, c("term", "inputs", "points", "independent"))
  model
}

with_carried_points <- function(cells, carried) {
  if (!length(carried)) return(cells)
  counts <- vapply(carried, function(term) nrow(term$points), 0L)
  cells$points <- do.call(cbind, Map(function(term, before) term$point + before - 1L, carried, cumsum(counts) - counts))
  cells$loads <- do.call(cbind, lapply(carried, `[[`, "load"))
  cells
}

# An arrangement keeps only the `most_carried` points, so that it serves any kernel.
arranged_carried <- function(model, x, arrangement) {
  if (!is.null(arrangement$most_carried)) carried_terms(model$layout, x, arrangement$most_carried)
}
