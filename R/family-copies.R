# Rows that repeat. Replicates are real rows, and tell the noise. Copies, from a bootstrap or a join, tell nothing: if
# they counted, the noise would vanish and the process would memorise each row. Rows are copies where the inputs tell
# rows apart, and equal inputs have equal responses far more often than replicates would. A weight that counts a row
# several times raises the same question.

copy_settings <- list(
  # Copies disagree at most this share as often as replicates would, which is this unlikely by chance.
  share = 0.1, significance = 0.01,
  # That chance is judged at so many rows, by their neighbours among so many, along at most so many inputs.
  judged = 100L, searched = 10000L, slopes = 10L,
  # Inputs that fill less than this share of the grid of their values are no design.
  filled = 0.01,
  # A response with more steps than this in its range was not rounded.
  steps = 1e5
)

# What makes two of a design's rows the same row, but for the response.
row_settings <- function(rows) cbind(rows$x, rows$h, rows$z, rows$offset)

# The `y` of rows as the family takes them, with the trials of a proportion.
row_outcomes <- function(observation, rows) {
  cbind(rows$y, if (isTRUE(observation$counts_trials)) rows$weights / (row_counts(observation, rows) %||% 1))
}

# The number of rows that each stands for, or NULL if the weights are precisions or trials. Successes and failures bring
# their own trials, so their `counts` are kept apart.
row_counts <- function(observation, rows) {
  weights_are <- family_record(observation$family)$weights_are
  is_counted <- weights_are == "copies" || weights_are == "trials" && !isTRUE(observation$counts_trials)
  rows$counts %||% if (is_counted) rows$weights
}

# What the given weights are divided by (see judge_repeats()).
weight_unit <- function(observation) observation$weight_unit %||% 1

# A row that stands for several leaves out only one of them. The others keep their share of the site's `precision`.
with_other_copies <- function(observation, rows, precision) {
  counts <- row_counts(observation, list(counts = rows$counts, weights = rows$given_weights))
  if (!any(counts > 1)) return(rows)
  counts <- pmax(counts, 1)
  gain <- rows$cavity_variance * precision * (1 - 1 / counts)
  rows$cavity_mean <- (rows$cavity_mean + gain * rows$site) / (1 + gain)
  rows$cavity_variance <- rows$cavity_variance / (1 + gain)
  rows$counts <- NULL
  replace(rows, "given_weights", list(rows$given_weights / counts))
}

# What `counts` copies of a row of successes and failures have in their log likelihood beyond one row of all the trials.
log_orders <- function(y, trials, counts) {
  orders <- function(trials) lgamma(trials + 1) - lgamma(trials * y + 1) - lgamma(trials * (1 - y) + 1)
  counts * orders(trials / pmax(counts, 1e-300)) - orders(trials)
}

# Whether the training rows hold `copies`; the `weight_unit` that weights which are no counts are divided by, if any;
# and the step of the `rounding` that hides the noise from replicates, or 0.
judge_repeats <- function(observation, train, seed) {
  verdict <- list(copies = FALSE, weight_unit = NULL, rounding = 0)
  counts <- row_counts(observation, train)
  y <- as.matrix(train$y)[, 1L]
  if (is.null(counts) && max(core_equal_rows(cbind(y))) == length(y)) return(verdict)
  first <- row_groups(row_settings(train))
  repeated <- unique(first[duplicated(first)])
  if (is.null(counts) && !length(repeated)) return(verdict)

  outcome <- row_groups(row_outcomes(observation, train))
  mixed <- unique(first[outcome != outcome[first]])
  has_ties <- family_record(observation$family)$has_ties
  delayedAssign("step", rounding_step(y))
  delayedAssign("is_apart", tells_apart(train$x, train$design$columns$categorical, first, !has_ties && step == 0))
  are_copies <- function(groups) {
    agreement <- function() neighbor_agreement(train, y, first, groups, if (has_ties) 0 else step, seed)
    # Both take time, and are seldom needed.
    rarely_disagree(sum(groups %in% mixed), length(groups), if (is_apart) 1 - agreement() else 0)
  }
  verdict$copies <- are_copies(repeated)
  if (!is.null(counts)) {
    is_survey <- if (any(is_fractional(counts))) is_apart else are_copies(unique(first[counts > 1]))
    if (is_survey) verdict$weight_unit <- max(counts)
  }
  if (!verdict$copies && length(mixed) < length(repeated) / 2) verdict$rounding <- step
  verdict
}

# Whether so few of `count` sets of equal rows disagree that they are not replicates, which do so by this `chance`.
rarely_disagree <- function(disagreeing, count, chance) {
  most <- copy_settings$share * count
  count > 0 && disagreeing <= most && disagreeing <= most * chance &&
    stats::pbinom(disagreeing, count, chance) < copy_settings$significance
}

# Measured numbers tell rows apart. The levels of a design do so only beside a response that `is_exact` to many digits,
# and a factor that has a level for each distinct row, such as a subject or a part, never does.
tells_apart <- function(x, categorical, first, is_exact) {
  distinct <- x[unique(first), , drop = FALSE]
  values <- vapply(seq_len(ncol(x)), function(j) length(unique(distinct[, j])), 0)
  if (any(values[categorical] == nrow(distinct))) return(FALSE)
  values <- values[!categorical]
  is_exact || any(values > most_design_levels) || nrow(distinct) < copy_settings$filled * prod(values)
}

# The greatest step that all differences of y are multiples of, by Euclid's algorithm; 0 if there is none.
rounding_step <- function(y) {
  gaps <- diff(sort.int(unique(y[is.finite(y)])))
  if (length(gaps) < 2L) return(0)
  least <- sum(gaps) / copy_settings$steps
  # Values that differ only by the computer's own rounding are equal.
  tolerance <- 1e-9 * sum(gaps) + 1e-13 * max(abs(y[is.finite(y)]))
  step <- min(gaps[gaps > tolerance], sum(gaps))
  while (step >= least) {
    multiples <- round(gaps / step)
    left <- abs(gaps - multiples * step)
    left <- left[left > tolerance * (1 + multiples)]
    if (!length(left)) return(step)
    step <- min(left)
  }
  0
}

# How often a replicate of the rows in `groups` would agree with them, judged by the nearest other inputs: the nearest
# has the same response, or a plane through the nearest few comes within the rounding `step`.
neighbor_agreement <- function(train, y, first, groups, step, seed) {
  order <- shuffled_order(train$x, y, seed)
  order <- order[!duplicated(first[order])]
  judged <- utils::head(order[first[order] %in% groups], copy_settings$judged)
  searched <- union(judged, utils::head(order, copy_settings$searched))
  categorical <- train$design$columns$categorical
  x <- train$x[searched, , drop = FALSE]
  x <- t(x) / input_spread(x, categorical)
  y <- y[searched]
  has_plane <- step > 0 && sum(!categorical) <= copy_settings$slopes
  # With the row itself.
  count <- min(2L * sum(!categorical) + 2L, ncol(x))
  agrees <- vapply(seq_along(judged), function(i) {
    offsets <- x - x[, i]
    offsets[categorical, ] <- offsets[categorical, ] != 0
    distances <- colSums(offsets^2)
    near <- which(distances <= sort.int(distances, partial = count)[count])
    nearest <- utils::head(setdiff(near[order(distances[near])], i), count - 1L)
    if (!length(nearest) || y[nearest[1L]] == y[i]) return(TRUE)
    plane <- if (has_plane) stats::lm.fit(cbind(1, t(offsets[!categorical, nearest, drop = FALSE])), y[nearest])
    has_plane && abs(plane$coefficients[[1L]] - y[i]) <= step
  }, NA)
  (sum(agrees) + 0.5) / (length(agrees) + 1)
}

# The rows that are left when those with one setting and one outcome count once, at their greatest weight. `setting` and
# `outcome` are from row_groups().
uncopied_rows <- function(setting, outcome, weights) {
  order <- order(-(weights %||% numeric(length(setting))), method = "radix")
  is_mixed <- setting %in% setting[outcome != outcome[setting]]
  sort(order[is_mixed[order] | !duplicated(setting[order])])
}

# The same for some `rows` of a design.
without_copies <- function(observation, train, rows = seq_len(nrow(train$x))) {
  groups <- function(values) row_groups(values[rows, , drop = FALSE])
  rows[uncopied_rows(groups(row_settings(train)), groups(row_outcomes(observation, train)), train$weights[rows])]
}

# Two whole numbers for each row of a matrix, which are equal for equal rows and all but never for others.
row_hashes <- function(values) {
  primes <- rep(c(67108859, 67108837), each = nrow(values))
  multipliers <- matrix(c(40499, 9176531, 33554467, 1299709, 15485863, 86028121, 7919, 49979687), 4L)
  hashes <- matrix(0, nrow(values), 2L)
  for (j in seq_len(ncol(values))) {
    bytes <- writeBin(unname(values[, j]) + 0, raw(), endian = "little")
    words <- readBin(bytes, "integer", 4L * nrow(values), size = 2L, signed = FALSE, endian = "little")
    hashes <- (hashes * 1000003 + crossprod(matrix(words, 4L), multipliers)) %% primes
  }
  hashes
}
