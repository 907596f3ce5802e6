# When the sites of R/inference-sites.R are swept, by how much, and for how long.

site_settings <- list(
  # An evaluation sweeps until it has removed all but this share of its sites' error, and at most this much is left.
  share_left = 0.01, most_left = 0.3,
  # The sites of a draw of the parameters may be this far out.
  draw_error = 0.05,
  # An error in the link's level biases every prediction, so it counts this many times over.
  level_weight = 20,
  # The most that the rows' joint move is taken to be, for what each moves alone.
  most_gain = 1e3,
  # Sites that end this far out, for each row, have run away.
  runaway = 100,
  # The most sweeps in an evaluation, and in a refresh.
  sweeps = 25L, refresh_sweeps = 200L,
  # A step shrinks by this factor while the error does not, down to this length, and otherwise grows by this one.
  shrink = 0.7, least_step = 0.2, growth = 1.1,
  # Errors that are this well correlated with the last ones are creeping.
  creeping = 0.9,
  # Sweeps that circle give up when this many in a row have not shrunk the error by that factor.
  patience = 8L,
  # Events are rare and few if a row tells at most this share of a plain one, and all of them as much as this many.
  rare_information = 0.05, rare_rows = 300,
  # Cells of this many rows are as good as Gaussian, once there are this many rows in all.
  cell_rows = 4, pooled_rows = 2000
)

# Whether each evaluation sweeps, so that the search sees the likelihood itself. Otherwise sweeps and the search take
# turns: under neighbours, whose cavities are not quite those of their likelihood, and where rows pool so much that a
# sweep costs many evaluations.
sweeps_each_time <- function(rows, arrangement, observation) {
  most <- max(site_settings$cell_rows * arranged_count(arrangement, rows), site_settings$pooled_rows)
  nrow(rows$x) <= most && (!isTRUE(arrangement$k > 0) || has_rare_events(observation, rows))
}

# A few rare events leave the parameters so open that fixed sites would hold them near where the sites were made. Their
# sites are also so wide that the neighbours hardly matter to a cavity.
has_rare_events <- function(observation, rows) {
  information <- observation$information %||% 1
  information <= site_settings$rare_information && information * nrow(rows$x) <= site_settings$rare_rows
}

# The tolerance for the sites of a result, as against those of a step of the search.
site_tolerance <- function(n, control) min(control$tol %||% Inf, max(1e-6, 1e-6 * n))

# A function that sweeps at a model until the sites' `error` is within tolerance or a `share` of what it was. It gives
# the last evaluation, with that error and the `distance` that the sites gained. `eager` starts with the move that the
# last call left undone. Whole steps are Newton's and the fastest, so they shrink only while the errors overshoot.
site_sweeper <- function(one_sweep, tol) {
  settings <- site_settings
  step <- 1
  # Many rows that each move a little, all one way, move the posterior far. This is how far, for what they moved alone.
  gain <- settings$most_gain
  function(model, share, most, eager) {
    own <- numeric()
    step <<- sqrt(step)
    for (count in seq_len(most)) {
      evaluation <- one_sweep(model, if (eager || count > 1L) step else 0)
      if (is.null(evaluation)) return(NULL)
      distances <- evaluation$distances
      own[count] <- distances[["own"]]
      if (count > 1L) {
        gain <<- min(1 + distances[["moved"]] / (step^2 * own[count - 1L]), settings$most_gain)
        step <<- next_step(step, own[count] / own[count - 1L], distances[["agreement"]] / own[count - 1L])
      }
      # The last move may have been of other rows than the next, which at least shifts the level by their joint pull.
      level <- distances[["pull"]]^2 / (2 * distances[["precision"]])
      gain <<- max(gain, settings$level_weight * level / own[count], na.rm = TRUE)
      if (own[count] <= max(tol / gain, min(share * own[1L], settings$most_left / gain))) break
      if (step < 1 && has_stalled(own)) break
    }
    c(evaluation, list(error = own[count] * gain, distance = max(own[1L] - own[count], 0) * gain))
  }
}

# The same, where sites that have run away spoil neither this evaluation nor the next: `restart(model)` makes new ones.
restarting_sweeper <- function(one_sweep, restart, tol) {
  sweep <- site_sweeper(one_sweep, tol)
  function(model, ...) {
    for (attempt in 1:2) {
      evaluation <- sweep(model, ...)
      if (isTRUE(evaluation$distances[["own"]] <= site_settings$runaway * evaluation$sums$n)) return(evaluation)
      restart(model)
      sweep <<- site_sweeper(one_sweep, tol)
    }
    NULL
  }
}

# Errors that fall slowly call for a shorter step only if they change direction. Otherwise the sites are creeping.
next_step <- function(step, error_ratio, agreement) {
  settings <- site_settings
  is_circling <- isTRUE(error_ratio > settings$shrink && agreement < settings$creeping * sqrt(error_ratio))
  if (is_circling) max(settings$shrink * step, settings$least_step) else min(settings$growth * step, 1)
}

has_stalled <- function(errors) {
  earlier <- utils::head(errors, -site_settings$patience)
  length(earlier) > 0L && min(errors) > site_settings$shrink * min(earlier)
}
