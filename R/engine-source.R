# A source is the rows, wherever they are: one chunk in this process, or many on the workers of a pool (see
# R/shards-pool.R). It has a function for each of a list of `passes`, which gives the total of pass(chunk, ...) over the
# chunks, or NULL if any of them does; and close(), which gives memory back.

new_source <- function(passes, total, close = function() NULL) {
  c(lapply(stats::setNames(nm = names(passes)), function(name) function(...) total(name, ...)), close = close)
}

memory_source <- function(chunk, passes) {
  new_source(passes, function(name, ...) passes[[name]](chunk, ...), function() close_chunk(chunk))
}

# `held` is an environment with the `rows`, which a pass may change and which several chunks may share. A pass keeps
# what it likes in the chunk.
new_chunk <- function(held, observation, arrangement, control, cache = spare_cache(control)) {
  list2env(
    list(held = held, observation = observation, arrangement = arrangement, control = control, cache = cache),
    parent = emptyenv()
  )
}

hold_rows <- function(rows) list2env(list(rows = rows), parent = emptyenv())

# Gives the chunk an `engine` on these rows, which have the inputs of any that it had before.
load_chunk <- function(chunk, rows) {
  if (is.null(chunk$engine)) {
    chunk$engine <- new_engine(rows, chunk$arrangement, chunk$control, chunk$cache)
  } else {
    chunk$engine$set_rows(rows)
  }
}

close_chunk <- function(chunk) if (!is.null(chunk$engine)) chunk$engine$close()

# NULL, for a covariance that did not factorise, spreads to the total.
add_shares <- function(total, share) {
  if (is.null(total) || is.null(share)) return(NULL)
  if (!is.null(total[["sparse"]])) return(combine_sums(total, share))
  Map(function(sum, more) if (is.list(sum)) add_shares(sum, more) else sum + more, total, share)
}
