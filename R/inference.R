# Inference turns the response into rows with Gaussian noise, and gives their likelihood. Under a family it holds the
# sites of all the rows, which nothing else changes. It is a list of functions:
#   rows(model)                            the Gaussian rows that stand for the data at `model`
#   arranging_rows(model)                  the same for finding cells and neighbours; see working_rows()
#   likelihood(arrangement, cache, tol)    that of all the rows (see R/inference-likelihood.R)
#   sample_likelihood(sample, cache, tol, arrange)   that of a `sample`, with its `rows`, `arrangement` and, for blocks,
#                                          their `index` among all the rows
#   sweep(model, arrange, once)            brings the sites near their fixed point, and says how far they moved; with
#                                          `once`, only if that has not been done before
# `arrange(previous, model)` gives a list with an `arrangement` of all the rows to sweep on, or `previous` if that still
# serves.
new_inference <- function(observation, rows, reml, control) {
  held <- hold_rows(rows)
  open <- function(held, arrangement, cache, tol) {
    memory_likelihood(held, observation, arrangement, reml, control, cache, tol)
  }
  rows_at <- function(model) pseudo_rows(observation, held$rows, model)
  gaussian <- list(
    rows = rows_at, arranging_rows = rows_at,
    likelihood = function(arrangement, cache, tol) open(held, arrangement, cache, tol),
    sample_likelihood = function(sample, cache, tol, arrange) {
      open(hold_rows(sample$rows), sample$arrangement, cache, tol)
    },
    sweep = function(model, arrange, once = FALSE) 0
  )
  if (has_sites(observation)) propagating_inference(gaussian, held, observation, open) else gaussian
}

# Sites for a sample need be only this near their fixed point, in log likelihood a row.
sampled_site_error <- 3e-4

# Expectation propagation, on top of the `gaussian` inference of the `held` rows.
propagating_inference <- function(gaussian, held, observation, open) {
  sweeper <- NULL
  sweep <- function(model, arrange, once = FALSE) {
    if (once && !is.null(sweeper)) return(0)
    model <- with_method(model, "vecchia", NULL, model$forms)
    arranged <- arrange(sweeper$arranged, model)
    if (!identical(arranged, sweeper$arranged)) {
      tol <- sampled_site_error * nrow(held$rows$x)
      sweeper <<- list(arranged = arranged, likelihood = open(held, arranged$arrangement, 0, tol))
    }
    if (identical(model, sweeper$model)) return(0)
    sweeper$model <<- model
    on.exit(sweeper$likelihood$close())
    sweeper$likelihood$refresh(model)
  }
  # A sample of only some blocks cannot find sites of its own, as its rows lack some neighbours, so it copies them.
  block_likelihood <- function(sample, cache, tol, arrange) {
    is_whole <- sample$n == nrow(held$rows$x) && !is.unsorted(sample$index)
    if (is_whole && sweeps_each_time(held$rows, sample$arrangement, observation)) {
      return(open(held, sample$arrangement, cache, tol))
    }
    copy <- function() with_sites(sample$rows, subset_of(held$rows[site_fields], sample$index))
    own <- hold_rows(copy())
    refresh <- function(model) {
      distance <- sweep(model, arrange)
      if (identical(own$rows$site, held$rows$site[sample$index])) return(0)
      own$rows <- copy()
      max(distance * sample$n / nrow(held$rows$x), 2 * tol)
    }
    replace(open(own, sample$arrangement, cache, NULL), "refresh", list(refresh))
  }
  utils::modifyList(gaussian, list(
    arranging_rows = function(model) working_rows(observation, gaussian$rows(model), model$observed),
    likelihood = function(...) {
      sweeper <<- NULL
      gaussian$likelihood(...)
    },
    sample_likelihood = function(sample, ...) {
      if (is.null(sample$index)) gaussian$sample_likelihood(sample, ...) else block_likelihood(sample, ...)
    },
    sweep = sweep
  ))
}

memory_likelihood <- function(held, observation, arrangement, reml, control, cache, tol) {
  # The blur of a cell is a share of each row's noise. A site's variance is not noise, so it gets none.
  if (has_sites(observation)) arrangement$blur <- NULL
  chunk <- new_chunk(held, observation, arrangement, control, cache)
  each_time <- sweeps_each_time(held$rows, arrangement, observation)
  new_likelihood(memory_source(chunk, inference_passes), observation, reml, control, tol, each_time)
}

# The Gaussian rows that stand for `rows` at `model`, with any sites first swept to within `tol` of their fixed point.
settled_rows <- function(observation, rows, arrangement, model, reml, control,
                         tol = site_tolerance(nrow(rows$x), control)) {
  inference <- new_inference(observation, rows, reml, control)
  if (has_sites(observation)) {
    likelihood <- inference$likelihood(arrangement, 0, tol)
    on.exit(likelihood$close())
    least_jitter(model, likelihood$settle)
  }
  inference$rows(model)
}

# What a fit saves of the sites of `rows`, whose places in its data are `order`; see observation_rows().
saved_sites <- function(observation, rows, order) if (has_sites(observation)) c(rows[site_fields], list(rows = order))
