# Columns and plain data frames, free of the methods that tibbles, data.tables and sf objects bring along.

new_frame <- function(columns, labels) structure(columns, row.names = labels, class = "data.frame")

row_labels <- function(x) {
  if (is.data.frame(x)) return(attr(x, "row.names"))
  labels <- if (is.matrix(x)) rownames(x) else if (is.atomic(x)) names(x)
  if (is.null(labels) || anyNA(labels)) seq_len(NROW(x)) else make.unique(labels)
}

matrix_columns <- function(x) {
  columns <- lapply(seq_len(ncol(x)), function(j) as.vector(x[, j]))
  names(columns) <- colnames(x)
  columns
}

slice <- function(x, rows) if (length(dim(x)) == 2L) x[rows, , drop = FALSE] else x[rows]

take_rows <- function(frame, rows) {
  increasing <- !is.unsorted(rows, strictly = TRUE)
  if (increasing && length(rows) == nrow(frame)) return(frame)
  labels <- row_labels(frame)[rows]
  if (!increasing && anyDuplicated(rows)) labels <- make.unique(as.character(labels))
  new_frame(lapply(frame, slice, rows), labels)
}

missing_rows <- function(x) {
  if (!is.atomic(x) || !anyNA(x)) return(integer())
  which(if (is.matrix(x)) rowSums(is.na(x)) > 0 else is.na(x), useNames = FALSE)
}

# What readers make of an empty column, whatever it was meant to hold.
is_all_missing <- function(x) is.logical(x) && all(is.na(x))

column_type <- function(x) {
  if (length(dim(x)) > 2L) return("other")
  if (is.factor(x) || is.character(x)) return("text")
  if (is.logical(x)) return(if (NCOL(x) > 1L) "numeric" else "logical")
  if (is.object(x)) {
    for (class in c("Date", "POSIXct", "difftime")) if (inherits(x, class)) return(class)
  }
  if (typeof(x) %in% c("double", "integer")) "numeric" else "other"
}

type_words <- function(x) {
  switch(column_type(x),
    text = if (is.factor(x)) "factor levels" else "text",
    logical = "logical values",
    numeric = "numbers",
    Date = "dates (Date)",
    POSIXct = "times (POSIXct)",
    difftime = "durations (difftime)",
    paste("values of class", class(x)[1L])
  )
}

# Classes whose arithmetic or subsetting needs another package become the base type that they stand for.
plain_column <- function(x) {
  if (length(dim(x)) == 1L && !is.factor(x)) dim(x) <- NULL
  if (!is.object(x)) return(x)
  if (inherits(x, "AsIs")) oldClass(x) <- setdiff(oldClass(x), "AsIs")
  if (inherits(x, "POSIXlt")) return(as.POSIXct(x))
  if (inherits(x, "integer64")) return(integer64_as_double(x))
  if (inherits(x, "difftime")) return(.difftime(as.double(unclass(x)), attr(x, "units")))
  if (inherits(x, "Date")) return(.Date(as.double(unclass(x))))
  if (inherits(x, "haven_labelled")) return(labelled_values(x))
  if (inherits(x, c("units", "ts", "labelled")) && !is.factor(x)) {
    attributes(x) <- attributes(x)[intersect(names(attributes(x)), c("dim", "dimnames"))]
  }
  x
}

# From the bits, since data read back from a file can hold integer64 while bit64 is not loaded.
integer64_as_double <- function(x) {
  bytes <- writeBin(as.vector(unclass(x)), raw(), endian = "little")
  words <- matrix(readBin(bytes, "integer", 2 * length(x), endian = "little"), 2L)
  low <- words[1L, ] %% 2^32
  words[2L, ] * 2^32 + replace(low, is.na(low), 2^31)
}

# SPSS files declare codes such as -99 to be missing.
labelled_values <- function(x) {
  values <- as.vector(unclass(x))
  range <- attr(x, "na_range")
  missing <- values %in% attr(x, "na_values")
  if (length(range)) missing <- missing | values >= range[1L] & values <= range[2L]
  replace(values, which(missing), NA)
}

measurement_units <- function(x) {
  if (!inherits(x, "units")) return(NULL)
  units <- unclass(attr(x, "units"))
  paste(c(paste(units$numerator, collapse = "*"), units$denominator), collapse = "/")
}

check_finite <- function(value, label, data, what, rows = seq_len(NROW(value))) {
  bad <- if (is.double(value)) which(is.infinite(value))[1L] else NA
  if (is.na(bad)) return(invisible())
  sgp_abort(
    "Values must be finite, but `", label, "` is ", unclass(value)[bad], " in row ",
    row_labels(data)[rows[(bad - 1L) %% NROW(value) + 1L]], " of `", what, "`. Correct it, or set it to NA."
  )
}

check_row_count <- function(value, part, n, what) {
  if (NROW(value) != n) {
    sgp_abort(
      "A term must give one value for each row, but `", part$label, "` gives ", format_count(NROW(value)), " for ",
      format_count(n), " rows of `", what, "`. Make it a column of the data."
    )
  }
}

abort_evaluation <- function(label, error, columns, what) {
  text <- names(Filter(function(column) column_type(column) == "text", columns))
  sgp_abort(
    "The term `", label, "` could not be computed from `", what, "`: ", sub("[.]?$", ".", conditionMessage(error)),
    if (length(text)) paste0(" Note that ", enumerate(text), " holds text, not numbers.")
  )
}
