# A pool is the processes that hold the parts: a cluster's workers, or this process alone. It runs the tasks of
# R/shards-tasks.R on all of them, and knows the `owner` of each part.

new_pool <- function(shards) {
  pool <- new.env(parent = emptyenv())
  pool$parts <- shards$parts
  pool$owner <- rep(NA_character_, length(shards$parts))
  pool$summaries <- vector("list", length(shards$parts))
  if (is.null(shards$cluster)) {
    pool$job <- new.env(parent = emptyenv())
  } else {
    pool$nodes <- lapply(seq_along(shards$cluster), function(i) shards$cluster[[i]])
  }
  pool
}

# `setup` is what every task may use, beside the parts and `read`.
open_pool <- function(pool, shards, control, setup) {
  hosts <- if (is.null(shards$cluster)) c(local = "") else meet_workers(pool)
  pool$workers <- names(hosts)
  pool$started <- length(hosts)
  sharing <- lapply(hosts, function(host) sum(hosts == host))
  common <- list(parts = shards$parts, read = portable_function(shards$read, shards$cluster), control = control)
  broadcast(pool, "open", c(common, setup), sharing)
}

# This round also reads past any replies that an interrupt left waiting.
close_pool <- function(pool) {
  if (length(pool$workers)) tryCatch(broadcast(pool, "close"), sgp_cluster_error = function(e) NULL)
}

# The replies of the workers that are still alive, in their fixed order. `shares` gives each an argument of its own.
broadcast <- function(pool, task, arguments = NULL, shares = NULL) {
  request <- list(task = task, arguments = arguments, shares = shares, workers = pool$workers, round = new_ticket())
  if (!is.null(pool$job)) return(list(local = run_task(pool$job, request, "local")))
  replies <- gather_replies(pool, serve, request)
  pool$workers <- intersect(pool$workers, names(replies))
  pool$owner[!pool$owner %in% pool$workers] <- NA
  if (!length(pool$workers)) {
    sgp_abort(
      "`cluster` needs a live worker, but none answers: they have died or been stopped. Start a new cluster. ",
      "If they ran out of memory, use smaller parts or a smaller `cache`.",
      class = "sgp_cluster_error"
    )
  }
  for (reply in replies[pool$workers]) if (!is.null(reply$failure)) stop(reply$failure)
  replies[pool$workers]
}

# The ids dealt in turn, starting with the worker that has the fewest parts.
deal_parts <- function(pool, ids) {
  workers <- pool$workers[order(table(factor(pool$owner, pool$workers)))]
  split(ids, factor(rep_len(workers, length(ids)), workers))
}

# Has the parts that no live worker holds read.
read_parts <- function(pool) {
  while (anyNA(pool$owner)) {
    shares <- deal_parts(pool, which(is.na(pool$owner)))
    replies <- broadcast(pool, "read", shares = shares)
    for (worker in names(replies)) {
      ids <- shares[[worker]]
      Map(check_unchanged, ids, pool$summaries[ids], replies[[worker]]$value, list(pool$parts))
      pool$summaries[ids] <- replies[[worker]]$value
      pool$owner[ids] <- worker
    }
  }
}

check_unchanged <- function(id, before, now, parts) {
  if (is.null(before)) return(invisible())
  same_totals <- isTRUE(all(abs(now$totals - before$totals) <= 1e-10 * before$totals))
  if (before$rows != now$rows || before$kept != now$kept || !same_totals) {
    abort_part(
      parts, id, "`read` must return the same rows each time, but they had changed when they were read again for a ",
      "worker that died. Keep the data still during a fit, and seed a `read` that draws random numbers."
    )
  }
}

# A task's value from each worker, such that every part counts exactly once.
ask_pool <- function(pool, task, ...) {
  repeat {
    read_parts(pool)
    replies <- broadcast(pool, task, list(...))
    if (!anyNA(pool$owner)) break
  }
  ids <- unlist(lapply(replies, `[[`, "ids"), use.names = FALSE)
  if (!identical(sort(ids), seq_along(pool$parts))) {
    sgp_abort(
      "The workers no longer hold the parts that they were given. Use a cluster for one fit at a time.",
      class = "sgp_cluster_error"
    )
  }
  unname(lapply(replies, `[[`, "value"))
}

# All the rows as a source (see R/engine-source.R). The `recipe` has the `design`, `observation` and `basis` that make
# chunks of them, the number `m` of inducing points, and the `passes`. The pool outlives the source.
pool_source <- function(pool, recipe) {
  do.call(ask_pool, c(list(pool, "prepare"), recipe))
  new_source(recipe$passes, function(name, ...) {
    # A worker without rows has nothing to add.
    Reduce(add_shares, Filter(function(share) !identical(share, list()), ask_pool(pool, name, ...)))
  })
}
