# Reading one part, and making sure that the parts agree.

read_part <- function(job, id) {
  data <- tryCatch(job$read(job$parts[[id]]), error = function(e) {
    sgp_abort("`read` must return the part's rows, but it failed: ", conditionMessage(e))
  })
  if (!is.data.frame(data)) {
    sgp_abort("`read` must return a data frame, with no rows for an empty part, not ", describe(data), ".")
  }
  data
}

# The `columns` that the model may use, the `rows` in `subset` whose weight is not 0, their `weights`, and a `summary`.
select_rows <- function(data, job) {
  if (!nrow(data)) return(list(summary = list(rows = 0, kept = 0, totals = 0)))
  used <- if ("." %in% job$variables) names(data) else intersect(names(data), job$variables)
  check_unique_columns(names(data), used, "data")
  subset <- rowwise_argument(job$subset, "subset", data)
  if (!is.null(subset) && !is.logical(subset)) {
    sgp_abort("With shards, `subset` must be logical, such as year > 2000, not ", describe(subset), ".")
  }
  rows <- if (is.null(subset)) seq_len(nrow(data)) else unname(which(subset))
  weights <- check_weights(rowwise_argument(job$weights, "weights", data), data, rows)
  if (any(weights == 0, na.rm = TRUE)) {
    rows <- rows[!weights %in% 0]
    weights <- weights[!weights %in% 0]
  }
  columns <- lapply(.subset(data, used), function(column) {
    # These keep their class for the formula's terms, and need their package to keep it in subsets.
    if (!inherits(column, c("units", "sfc")) && !hides_value(column)) return(plain_column(column))
    load_methods(column)
    column
  })
  numbers <- Filter(function(column) typeof(column) %in% c("double", "integer") && !is.factor(column), columns)
  summary <- list(
    rows = nrow(data), kept = length(rows), names = names(data), prototype = lapply(columns, slice, integer()),
    blank = vapply(columns, is_all_missing, NA), units = lapply(.subset(data, used), measurement_units),
    totals = vapply(numbers, magnitude, 0)
  )
  list(columns = columns, rows = rows, weights = weights, summary = summary)
}

# Tells whether a part has changed, whatever the order of its rows.
magnitude <- function(column) min(sum(abs(unclass(column)), 0, na.rm = TRUE), .Machine$double.xmax)

# `weights` or `subset` for one part. A value such as w / mean(w) would depend on how the rows are split.
rowwise_argument <- function(argument, name, data) {
  evaluate <- function(columns) evaluate_argument(argument$expr, name, columns, argument$scope, argument$env)
  value <- evaluate(data)
  if (is.null(value)) return(NULL)
  columns <- .subset(data, intersect(all.vars(argument$expr), names(data)))
  same_alone <- function(row) {
    alone <- value_or_null(evaluate(lapply(columns, slice, row)))
    isTRUE(all.equal(as.vector(alone), as.vector(value[row])))
  }
  whole <- length(columns) && is.atomic(value) && length(value) == nrow(data)
  if (!whole || !all(vapply(c(1L, value_or_null(c(which.min(value), which.max(value)))), same_alone, NA))) {
    sgp_abort(
      "With shards, `", name, "` must be computed from a row's own columns, but it depends on other rows or names no ",
      "column. Have `read` return it as a column."
    )
  }
  value
}

# A list of columns without rows that every part's columns can be joined to.
common_prototype <- function(summaries, parts) {
  ids <- which(vapply(summaries, `[[`, 0, "rows") > 0)
  twice <- ids[duplicated(parts[ids])][1L]
  if (!is.na(twice)) abort_part(parts, twice, "It is listed twice, but rows must count once. Remove the repeat.")
  for (id in ids) check_same_names(summaries[[id]]$names, summaries[[ids[1L]]]$names, parts, id, ids[1L])
  names <- names(summaries[[ids[1L]]]$prototype)
  lapply(stats::setNames(names, names), function(name) {
    filled <- Filter(function(id) !summaries[[id]]$blank[[name]], ids)
    if (!length(filled)) return(logical())
    columns <- lapply(summaries[filled], function(summary) summary$prototype[[name]])
    kinds <- vapply(summaries[filled], column_kind, "", name)
    odd <- which(kinds != kinds[1L])[1L]
    if (!is.na(odd)) {
      abort_part(
        parts, filled[odd], "`", name, "` holds ", kinds[odd], " here and ", kinds[1L], " in ",
        part_label(parts, filled[1L]), ". Have `read` set the type, as `colClasses` does in read.csv()."
      )
    }
    if (all(vapply(columns, is.factor, NA))) common_factor(columns, name) else Find(Negate(is.factor), columns)
  })
}

check_same_names <- function(names, expected, parts, id, first) {
  absent <- setdiff(expected, names)
  extra <- setdiff(names, expected)
  if (length(absent) || length(extra)) {
    faults <- c(
      if (length(absent)) paste("lacks", enumerate(absent)), if (length(extra)) paste("adds", enumerate(extra))
    )
    abort_part(
      parts, id, "It ", paste(faults, collapse = " and "), ", compared with ", part_label(parts, first),
      ". Have `read` give every part the same columns."
    )
  }
}

column_kind <- function(summary, name) {
  column <- summary$prototype[[name]]
  units <- summary$units[[name]]
  load_methods(column)
  if (inherits(column, "sfc")) return(paste("geometry in", quote_text(sf::st_crs(column)$input)))
  paste(c(
    if (column_type(column) == "text") "text" else type_words(column), if (length(units)) c("in", units),
    if (is.matrix(column)) c("in", ncol(column), "columns", if (length(colnames(column))) enumerate(colnames(column)))
  ), collapse = " ")
}

# Factors made part by part have their own sorted levels, and get those that factor() would give all rows.
common_factor <- function(columns, name) {
  sets <- unique(lapply(columns, levels))
  all <- unique(unlist(sets))
  complete <- Find(function(column) nlevels(column) == length(all), columns)
  if (is.ordered(columns[[1L]])) {
    agrees <- function(set) isFALSE(is.unsorted(match(set, levels(complete))))
    if (is.null(complete) || !all(vapply(sets, agrees, NA))) {
      sgp_abort("`", name, "` is an ordered factor whose levels differ between parts. Have `read` set them all.")
    }
  }
  if (!is.null(complete)) return(complete)
  if (any(vapply(sets, is.unsorted, NA))) return(factor(character(), all))
  factor(character(), if (all(is_clean_number(all))) all[order(as.numeric(all))] else sort(all))
}

# One column from its stretches, with the type and levels of `prototype`.
join_values <- function(stretches, prototype) {
  stretches <- lapply(unname(stretches), function(values) {
    if (is_all_missing(values)) slice(prototype, rep(NA_integer_, NROW(values))) else values
  })
  if (is.matrix(prototype)) return(do.call(rbind, c(list(prototype), stretches)))
  if (column_type(prototype) == "text") {
    text <- as.character(unlist(lapply(stretches, as.character)))
    if (!is.factor(prototype)) return(text)
    attributes <- attributes(prototype)
    attributes$levels <- union(attributes$levels, text[!is.na(text)])
    attributes$names <- NULL
    return(`attributes<-`(match(text, attributes$levels), attributes))
  }
  joined <- do.call(c, if (inherits(prototype, "sfc")) stretches else c(list(prototype), stretches))
  if (inherits(prototype, "POSIXct")) attr(joined, "tzone") <- attr(prototype, "tzone")
  if (inherits(prototype, "difftime")) units(joined) <- units(prototype)
  joined
}

join_columns <- function(frames, prototype) {
  Map(function(name, column) join_values(lapply(frames, .subset2, name), column), names(prototype), prototype)
}
