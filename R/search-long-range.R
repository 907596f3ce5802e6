# Where rows are dense, a block and its neighbours span little ground, and lose what distant rows share. The likelihood
# hardly suffers, but beta does, and so does any prediction far from the rows. A few inducing points carry that range.

long_range_settings <- list(
  # The loss is in the first blocks, of which this many rows are tried, with each number of points against the last.
  rows = 4000, counts = c(0L, 32L, 64L, 128L),
  # Beta may differ by this many standard errors, and those by this share.
  gap = 0.1, ratio = 0.05,
  # In more inputs, the rows of a block are not close beside the whole.
  inputs = 3L
)

# The `parts` of a stage, with the fewest inducing points that give beta as more would, if it has none and they are the
# search's to choose.
with_long_range <- function(problem, parts) {
  if (!may_lose_range(problem, parts)) return(parts)
  sample <- leading_blocks(parts$rows, parts$arrangement, long_range_settings$rows)
  engine <- new_engine(with_sample_basis(sample$rows), sample$arrangement, problem$control, cache = 0)
  on.exit(engine$close())
  trial <- function(m) {
    model <- on_stage(parts, parts$made_for)
    chosen <- selected_points(problem, m, model)
    model["inducing"] <- list(chosen$inducing)
    list(chosen = chosen, evaluation = evaluate_model(engine, model, FALSE, problem$control))
  }
  counts <- long_range_settings$counts
  best <- trial(counts[length(counts)])
  parts$serves_beta <- TRUE
  for (m in utils::head(counts, -1L)) {
    fewer <- trial(m)
    if (is.null(best$evaluation) || has_same_beta(fewer$evaluation, best$evaluation)) return(c(parts, fewer$chosen))
  }
  c(parts, best$chosen)
}

may_lose_range <- function(problem, parts) {
  is_free <- isTRUE(parts$plan$final) && is.null(parts[["inducing"]]) && is.null(problem$inducing$m)
  if (!is_free || !is_left_out_roughly(parts$arrangement) || ncol(parts$rows$r) == 1L) return(FALSE)
  layout <- without_carried(parts$made_for)$layout
  widths <- vapply(layout$terms, function(term) length(term_inputs(layout, term)), 0L)
  min(widths) <= long_range_settings$inputs && nrow(parts$rows$x) > 4 * max(long_range_settings$counts)
}

has_same_beta <- function(evaluation, reference) {
  if (is.null(evaluation)) return(FALSE)
  se <- sqrt(rowSums(reference$beta_root^2))
  all(abs(evaluation$beta - reference$beta) <= long_range_settings$gap * se) &&
    all(abs(log(sqrt(rowSums(evaluation$beta_root^2)) / se)) <= long_range_settings$ratio)
}
