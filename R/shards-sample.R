# The rows that stand for all parts. An excerpt is a few rows from anywhere: their `frame` and `weights`, and the `part`
# and `row` that each came from.

sample_size <- 50000

# One row at random from each of `size` equal stretches of the n rows, which does not depend on how they are split.
sample_positions <- function(n, size, seed) {
  if (n <= size) return(seq_len(n))
  edges <- floor(0:size * (n / size))
  edges[-length(edges)] + 1 + floor(diff(edges) * (seeded_sample(size, size, seed) - 0.5) / size)
}

pick_rows <- function(job, wanted, by, prototype) {
  excerpts <- lapply(job$pieces, function(place) {
    at <- wanted[[place$id]]
    at <- at[at >= place[[by]][1L] & at <= place[[by]][2L]]
    if (!length(at)) return(NULL)
    visit_piece(job, place, function(piece) {
      rows <- if (by == "row") which(row_labels(piece$frame) %in% at) else at - place$kept[1L] + 1
      piece_excerpt(piece, place$id, rows)
    })
  })
  join_excerpts(excerpts, prototype)
}

piece_excerpt <- function(piece, id, rows) {
  list(
    frame = lapply(piece$frame, slice, rows), weights = piece$weights[rows], part = rep(id, length(rows)),
    row = row_labels(piece$frame)[rows]
  )
}

# In the order of the data, each row once; NULL if there are none. Row names say where a row is, for messages.
join_excerpts <- function(excerpts, prototype) {
  excerpts <- Filter(function(excerpt) length(excerpt$row), excerpts)
  if (!length(excerpts)) return(NULL)
  field <- function(name) unlist(lapply(excerpts, `[[`, name))
  joined <- list(
    frame = join_columns(lapply(excerpts, `[[`, "frame"), prototype), weights = field("weights"), part = field("part"),
    row = field("row")
  )
  rows <- order(joined$part, joined$row)
  excerpt_rows(joined, rows[c(TRUE, diff(joined$part[rows]) != 0 | diff(joined$row[rows]) != 0)])
}

excerpt_rows <- function(excerpt, rows) {
  picked <- lapply(excerpt[c("weights", "part", "row")], `[`, rows)
  labels <- sprintf("%d of part %d", picked$row, picked$part)
  c(picked, list(frame = new_frame(lapply(excerpt$frame, slice, rows), labels)))
}

# A design settled on the sample may lack rare levels, rare missing inputs, and the full range that a spline's boundary
# knots should span. The extreme rows are those that show them.
needs_extreme_rows <- function(design) {
  has_levels <- vapply(design$parts, function(part) part$categorical && part$type == "text", NA)
  any(has_levels) || length(c(ranged_variables(design), filled_variables(design))) > 0L
}

filled_variables <- function(design) needed_variables(Filter(function(part) !is.null(part$fill), design$parts))

ranged_variables <- function(design) {
  learning <- Filter(function(part) !identical(part$call, part$expr) && !part$spatial, design$parts)
  unique(unlist(lapply(learning, `[[`, "needs")))
}

find_extreme_rows <- function(job, design, prototype) {
  extremes <- NULL
  for (place in job$pieces) {
    own <- visit_piece(job, place, function(piece) piece_excerpt(piece, place$id, extreme_rows(piece, design)))
    extremes <- merge_extreme_rows(list(extremes, own), design, prototype)
  }
  extremes
}

merge_extreme_rows <- function(excerpts, design, prototype) {
  joined <- join_excerpts(excerpts, prototype)
  if (!is.null(joined)) excerpt_rows(joined, extreme_rows(joined, design))
}

# Among the complete rows, the first with each level that the design lacks, at each extreme, and missing each input.
extreme_rows <- function(piece, design) {
  n <- nrow(piece$frame)
  columns <- new_columns(design, piece$frame, names(design$sources), "data")
  values <- suppressWarnings(lapply(design$parts, part_value, columns, n, "data"))
  holes <- unlist(lapply(c(values, list(piece$weights)), missing_rows))
  complete <- if (length(holes)) seq_len(n)[-holes] else seq_len(n)
  novel <- Map(function(part, value) if (part$categorical) novel_rows(part, value[complete]), design$parts, values)
  extreme <- lapply(columns[ranged_variables(design)], function(column) {
    if (column_type(column) == "text" || is.list(column) || is.matrix(column)) return(NULL)
    c(which.min(unclass(column)[complete]), which.max(unclass(column)[complete]))
  })
  missing <- lapply(columns[filled_variables(design)], function(column) {
    apply(as.matrix(is.na(slice(column, complete))), 2L, match, x = TRUE)
  })
  complete[sort(unique(c(integer(), unlist(c(novel, extreme, missing), use.names = FALSE))))]
}

novel_rows <- function(part, value) {
  first <- which(!duplicated(value))
  rows <- first[!as.character(value[first]) %in% part$levels]
  if (length(rows) > sample_size) {
    sgp_abort(
      "`", part$label, "` has more than ", format_count(sample_size), " rare levels, which is too many for shards. ",
      "Leave it out, or merge its levels."
    )
  }
  rows
}
