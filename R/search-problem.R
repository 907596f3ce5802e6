# A problem is what the search is given. Its objective needs only the `observation` model, the `control`, whether the
# likelihood is `reml`, and what with_parameters() sets. A search from the start also needs
#   kernel, bind(problem, kernel)   the kernel, and what gives the problem another
#   extends, extensions             whether that is the default kernel, which may grow, and what it has kept
#   rows, n                         shuffled rows: all n, or a sample with `open_all(model)` for the likelihood of all
#   whole, start                    for such a sample, the `n` and `corners` of all rows, and any best candidate on it
#   patches                         among very many rows, those that samples of blocks are taken from
#   method, inducing, neighbors     as the user asked for them
#   columns, categorical, spread, is_time   for each column of x
# `report(problem, stage, candidate)` is told of each evaluation.
new_problem <- function(observation, control, reml, ..., report = function(problem, stage, candidate) NULL) {
  list(observation = observation, control = control, reml = reml, report = report, ...)
}

# The problem for a table of `parameters`, under a kind of `prior`. It is `scalable` if they can multiply the whole
# kernel by any constant.
with_parameters <- function(problem, parameters, layout, prior, scalable = FALSE) {
  prior <- new_prior(parameters, layout, prior)
  bound <- list(parameters = parameters, layout = layout, prior = prior, scalable = scalable)
  replace(problem, names(bound), bound)
}
