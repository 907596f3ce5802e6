# The constants of the search, and how far the user lets it go.

search_settings <- list(
  # The pilot has this many rows for each input, within these limits.
  pilot_per_input = 32, pilot_rows = c(300, 1000),
  # Later samples start at this size and grow by this factor, and their blocks have this many neighbours; all of
  # a smaller data set can afford up to three times as many.
  first_sample = 3000, growth = 6, neighbors = 15L,
  # Samples keep this many columns of the basis; the least-squares fit of the rest is already out of the response.
  basis_columns = 30L,
  # How many starts are optimised for one term, and how many more for each further term.
  runs = 2L, runs_per_term = 3L,
  # A rival is optimised if within the first of these of the best, and kept if within the second; plus this much a row.
  close = 5, kept = 15, close_per_row = 0.001, kept_per_row = 0.02, most_kept = 3L, decisive = 300,
  # A run on a sample, or by neighbours, ends when it expects to gain less than this for each row or parameter.
  tolerance_per_row = 2e-4, tolerance_per_parameter = 0.1, sample_tolerance_per_parameter = 0.03,
  # A fit that gains less than this over noise alone, plus a unit for each parameter, has found nothing.
  faint = 15,
  # Neighbours and inducing points are chosen at parameters rounded to this step, so that rounding error cannot change
  # them; and again, at most this often, once the parameters have moved this far.
  step = 0.125, rounds = 3L, outdated = 0.4,
  # Pseudo-data is refreshed at most this often in one stage.
  refreshes = 12L,
  # "vecchia" takes the number of inducing points that does best on a sample of this size, less its price a row
  # for up to so many parameters.
  counts = c(64L, 256L), prices = c(0.004, 0.016), priced_parameters = 40, count_sample = 12000,
  # An extension must gain this much and this much a row, on this many other rows.
  evidence = 3, evidence_per_row = 0.005, evidence_rows = 6000,
  # A slow one must gain this much a row on this many rows or more, and in proportion on fewer.
  slow_price = 0.05, slow_rows = 10000,
  # Each warp that it keeps must be worth this times log n, and it must leave this many rows for each parameter.
  evidence_per_warp = 1, rows_per_parameter = 3,
  # Among more inputs than this, rows are too far apart to show more than one scale.
  most_scales_inputs = 12L
)

iteration_limit <- function(problem) problem$control$max_iter %||% 300L

has_search <- function(problem) iteration_limit(problem) > 0L && !all(problem$parameters$fixed)
