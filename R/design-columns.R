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

fill_names <- function(names, count) {
  names <- names %||% character(count)
  blank <- is.na(names) | !nzchar(names)
  filled <- make.unique(c(names[!blank], paste0("x", seq_len(count))[blank]))
  replace(names, blank, utils::tail(filled, sum(blank)))
}

take_rows <- function(frame, rows) {
  increasing <- !is.unsorted(rows, strictly = TRUE)
  if (increasing && length(rows) == nrow(frame)) return(frame)
  labels <- row_labels(frame)[rows]
  if (!increasing && anyDuplicated(rows)) labels <- make.unique(as.character(labels))
  new_frame(lapply(frame, slice, rows), labels)
}

# Data frames one below another, with NA in the `columns` that one lacks.
stack_tables <- function(tables, columns = unique(unlist(lapply(tables, names)))) {
  do.call(rbind, lapply(tables, function(table) replace(table, setdiff(columns, names(table)), NA)[columns]))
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

# What model.matrix() appends to a term's label.
column_suffixes <- function(value) {
  if (NCOL(value) == 1L) "" else colnames(value) %||% as.character(seq_len(ncol(value)))
}

# The base type that a column stands for. Other classes stay, and become numbers by their own as.double() method.
plain_column <- function(x) {
  if (length(dim(x)) == 1L && !is.factor(x)) dim(x) <- NULL
  if (is.object(x)) plain_object(x) else x
}

plain_object <- function(x) {
  if (inherits(x, "AsIs")) oldClass(x) <- setdiff(oldClass(x), "AsIs")
  if (inherits(x, "Surv")) return(censored_columns(x))
  if (hides_value(x) || inherits(x, "integer64")) return(own_numbers(x))
  if (inherits(x, "POSIXlt")) return(as.POSIXct(x))
  if (inherits(x, "difftime")) return(.difftime(as.double(unclass(x)), attr(x, "units")))
  if (inherits(x, "Date")) return(.Date(as.double(unclass(x))))
  if (inherits(x, "haven_labelled")) return(labelled_values(x))
  if (inherits(x, c("units", "ts", "labelled")) && !is.factor(x)) {
    attributes(x) <- attributes(x)[intersect(names(attributes(x)), c("dim", "dimnames"))]
  }
  x
}

censored_names <- c("(from)", "(to)", "(status)")

is_censored <- function(x) identical(colnames(x), censored_names)

# A Surv() as finite numbers. The status is 0 for a value above `from`, 2 for one below `to`, and otherwise 1.
censored_columns <- function(x) {
  type <- attr(x, "type")
  if (!type %in% c("right", "left", "interval")) {
    sgp_abort(
      "Surv() has the type \"", type, "\", but only left, right and interval censoring are fitted. ",
      "For limits on both sides, use Surv(lower, upper, type = \"interval2\")."
    )
  }
  x <- unclass(x)
  status <- x[, ncol(x)]
  if (type == "left") status <- 2 - status
  to <- if (type == "interval") ifelse(status == 3, x[, 2L], x[, 1L]) else x[, 1L]
  matrix(c(x[, 1L], to, replace(status, which(status == 3), 1)), ncol = 3L, dimnames = list(NULL, censored_names))
}

# Such as a lubridate Period, whose stored numbers are only its seconds.
hides_value <- function(x) isS4(x) && is.double(x) && is.null(dim(x))

own_numbers <- function(x) {
  load_methods(x)
  if (inherits(x, "Timespan")) .difftime(as.double(x), "secs") else as.double(x)
}

# Data read back from a file can have a class whose package is not loaded.
load_methods <- function(x) {
  packages <- c(integer64 = "bit64", units = "units", sfc = "sf")
  for (package in c(attr(class(x), "package"), packages[intersect(class(x), names(packages))])) {
    if (package != ".GlobalEnv" && !requireNamespace(package, quietly = TRUE)) {
      sgp_abort("A column of class ", class(x)[1L], " needs the package ", package, ". Install it.")
    }
  }
}

# What plain_column() takes from a column that a term's functions may need, and with_class() puts back.
class_attributes <- function(x) {
  if (!inherits(x, c("units", "hms", "haven_labelled"))) return(NULL)
  attributes(x)[!names(attributes(x)) %in% c("names", "dim", "dimnames")]
}

with_class <- function(x, attributes) {
  attributes(x)[names(attributes)] <- attributes
  load_methods(x)
  x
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
    "`", label, "` is ", unclass(value)[bad], " in row ", row_labels(data)[rows[(bad - 1L) %% NROW(value) + 1L]],
    " of `", what, "`, but values must be finite. Correct it, or set it to NA."
  )
}

check_unique_columns <- function(names, used, what) {
  if (!anyDuplicated(names)) return(invisible())
  repeated <- intersect(names[duplicated(names)], used)
  if (length(repeated)) {
    sgp_abort(
      enumerate(repeated), " names more than one column of `", what, "`, but columns are matched by name. ",
      "Rename or remove the extra ones."
    )
  }
}

abort_evaluation <- function(label, error, columns, what) {
  text <- names(Filter(function(column) column_type(column) == "text", columns))
  sgp_abort(
    "`", label, "` could not be computed from `", what, "`: ", sub("[.]?$", ".", conditionMessage(error)),
    if (length(text)) paste0(" Note that ", enumerate(text), " holds text, not numbers.")
  )
}
