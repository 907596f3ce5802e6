# The constants of the search, and how far the user lets it go. Gains and losses are in units of log likelihood.

search_settings <- list(
  # The pilot has this many rows for each input, within these limits. It takes all the rows if they are at most this
  # many times as many.
  pilot_per_input = 32, pilot_rows = c(300, 1000), pilot_margin = 1.5,
  # Later samples start at this size and grow by this factor, and their blocks have this many neighbours; all of a
  # smaller data set can afford up to so many times as many. A low-rank sample has this many rows for each point.
  first_sample = 3000, growth = 6, most_samples = 5L, neighbors = 15L, neighbor_factor = 3, rows_per_point = 10,
  # A sample of blocks after the first holds at most this share of the rows.
  largest_sample = 0.25,
  # Samples keep this many columns of the basis; the least-squares fit of the rest is already out of the response.
  basis_columns = 30L,
  # How many starts are optimised for one term, for each further term, and at most. They differ by this much in the log
  # of a length scale or of a period.
  runs = 2L, runs_per_term = 3L, most_runs = 11L, distinct_scale = log(5), distinct_period = 0.01,
  # A candidate is optimised if it is `close` to the best, and `kept` for the next stage unless it is further behind.
  close = 5, close_per_row = 0.001, kept = 15, kept_per_row = 0.02, decisive = 300, most_kept = 3L,
  # A run on a sample, or by neighbours, ends when it expects to gain less than this for each row or parameter.
  tolerance_per_row = 2e-4, tolerance_per_parameter = 0.1, least_sample_tolerance = 0.05,
  # Steps on fewer cells than this are cheap, and their tolerance is less: in a sample, and in the last stage.
  tolerance_rows = c(3000, 6000),
  # What a step leaves to gain is taken to be between these multiples of what it promised.
  remaining = c(0.25, 20),
  # Other runs end at a gain within this range. It grows with the square of the rows, and stays above rounding error.
  exact_tolerance = c(1e-6, 0.1), exact_tolerance_growth = 1e-9, rounding_per_row = 2e-6,
  # An additive model's end at no more than the first if evaluations need no pass over the rows, or else the second.
  additive_tolerance = c(0.002, 0.05),
  # After so many steps, a run is abandoned if so many times its recent and expected gains, plus a margin, fall short.
  least_steps = 3L, optimism = 5, abandon_margin = 3,
  # A fit that gains less than this over noise alone, plus a unit for each parameter, has found nothing.
  least_signal = 15,
  # Neighbours and inducing points are chosen at parameters rounded to this step, so that rounding error cannot change
  # them. Once the parameters have moved this far they are chosen again, at most so often in a stage, or where it has
  # both. An input that matters less than this share of the most relevant one hardly counts.
  step = 0.125, outdated = 0.4, reopenings = c(2L, 1L), least_relevance = 0.03,
  # Sites are refreshed at most this often in one stage.
  refreshes = 12L,
  # "vecchia" takes the number of inducing points that does best on a sample of this size, less its price a row for up
  # to so many parameters. More are tried if the fewer gain this share of theirs. They may take this many bytes.
  counts = c(64L, 256L), prices = c(0.004, 0.016), priced_parameters = 40, count_sample = 6000, promising = 0.5,
  point_bytes = 4e8,
  # A walk along the ridge multiplies the length scales by this at each step.
  ridge_step = 3,
  # The nugget of a search without noise, and the default limit on a run's steps.
  nugget = 1e-10, max_iter = 300L
)

iteration_limit <- function(problem) problem$control$max_iter %||% search_settings$max_iter

free_count <- function(problem) sum(!problem$parameters$fixed)

has_search <- function(problem) iteration_limit(problem) > 0L && free_count(problem) > 0L
