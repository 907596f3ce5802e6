# Which rows are fitted: `subset`, `weights` and missing values.

evaluate_argument <- function(expr, name, data, scope, env) {
  if (!is.language(expr)) return(expr)
  attempt <- function(enclosure) tryCatch(eval(expr, data, enclosure), error = identity)
  value <- attempt(scope)
  # A wrapper's own `weights` or `subset` is hidden from the formula's environment by R's functions of those names.
  if (inherits(value, "error") || is.function(value)) value <- attempt(env)
  if (inherits(value, "error")) {
    sgp_abort(
      "`", name, "` must be computable from `data` or the workspace, but R reports: ", conditionMessage(value)
    )
  }
  value
}

subset_rows <- function(subset, frame) {
  n <- nrow(frame)
  if (is.null(subset)) return(seq_len(n))
  rows <- if (is.logical(subset)) {
    if (length(subset) > 0L && n %% length(subset) == 0L) which(rep_len(subset, n))
  } else if (is.character(subset)) {
    match(subset, row.names(frame))
  } else if (is.numeric(subset)) {
    value_or_null(seq_len(n)[subset[!is.na(subset)]])
  }
  if (is.null(rows) || anyNA(rows)) {
    sgp_abort(
      "`subset` must be a logical vector over the ", format_count(n), " rows of `data`, or numbers or names of ",
      "those rows, not ", describe(subset), "."
    )
  }
  if (!length(rows)) sgp_abort("`subset` selects no rows, and a fit needs at least one.")
  rows
}

check_weights <- function(weights, frame, rows) {
  if (is.null(weights)) return(NULL)
  if (!is.numeric(weights) || length(weights) != nrow(frame)) {
    sgp_abort(
      "`weights` must be numeric, with one value for each of the ", format_count(nrow(frame)), " rows of `data`, not ",
      describe(weights), "."
    )
  }
  weights <- as.double(plain_column(weights))[rows]
  bad <- which(weights < 0 | is.infinite(weights))[1L]
  if (!is.na(bad)) {
    sgp_abort(
      "`weights` must be finite and not negative, but row ", row.names(frame)[rows[bad]], " has ", format(weights[bad]),
      ". A weight is the precision of a row's noise; 0 drops the row."
    )
  }
  weights
}

# Returns the `rows` to fit, the parts' `values` on them alone, the `missing` rows, and the labels to `blame` for those.
usable_rows <- function(parts, frame, weights) {
  wanted <- if (is.null(weights)) seq_len(nrow(frame)) else which(weights > 0 | is.na(weights))
  if (!length(wanted)) sgp_abort("`weights` are all 0, and a fit needs at least one row with a positive weight.")
  labels <- c(vapply(parts, `[[`, "", "label"), "weights")
  holes <- c(lapply(parts, missing_from_source, take_rows(frame, wanted)), list(which(is.na(weights[wanted]))))
  rows <- wanted
  blame <- character()

  # The second round settles terms such as poly() again, without the rows that a transformation turned into NaN.
  for (round in 1:2) {
    blame <- union(blame, labels[lengths(holes) > 0L])
    if (any(lengths(holes) > 0L)) rows <- rows[-unlist(holes)]
    if (!length(rows)) abort_no_complete_rows(blame)
    kept <- take_rows(frame, rows)
    evaluate <- function() lapply(parts, training_value, kept)
    values <- if (round == 1L) evaluate() else suppressWarnings(evaluate())
    holes <- lapply(values, missing_rows)
    if (all(lengths(holes) == 0L)) {
      missing <- if (length(blame)) setdiff(wanted, rows)
      return(list(rows = rows, values = values, missing = missing, blame = blame))
    }
  }
  abort_batch_dependent(labels[which(lengths(holes) > 0L)[1L]])
}

# A missing raw value costs its row unless the term fills it in, as ifelse(is.na(x), 0, x) does.
missing_from_source <- function(part, frame) {
  columns <- .subset(frame, part$needs)
  holes <- unique(unlist(lapply(columns, missing_rows), use.names = FALSE))
  if (!length(holes) || is.name(part$call)) return(holes)
  value <- value_or_null(run_part(part, columns))
  if (NROW(value) == nrow(frame)) intersect(holes, missing_rows(value)) else holes
}

abort_no_complete_rows <- function(blame) {
  sgp_abort(
    enumerate(blame), " leaves no row without a missing value, and a fit needs at least one. ",
    "Check how the data were read, and leave out what is mostly missing or use `na.action = na.pass`."
  )
}

# What `na.action` does with a missing value: "omit", "exclude", "pass" or "fail".
missing_policy <- function(na_action) {
  na_action <- na_action %||% getOption("na.action", "na.omit")
  action <- if (is_string(na_action)) get0(na_action, mode = "function") else na_action
  if (!is.function(action)) {
    sgp_abort("`na.action` must be a function such as na.omit, or its name, not ", describe(na_action), ".")
  }
  outcome <- value_or_null(action(data.frame(value = c(0, NA))))
  c(intersect(c("exclude", "omit"), class(attr(outcome, "na.action"))), if (anyNA(outcome)) "pass", "fail")[1L]
}

# The class of a fit's `na.action`. Rows without a response are dropped under na.pass too.
omitted_class <- function(policy) if (policy == "exclude") policy else "omit"

# Positions count within the subset, as in lm(). Under na.exclude, rows of weight 0 are padded too.
record_omitted <- function(policy, usable, frame) {
  if (length(usable$rows) == nrow(frame)) return(NULL)
  if (length(usable$missing) && policy == "fail") abort_missing_values(frame, usable$missing, usable$blame)
  rows <- if (policy == "exclude") seq_len(nrow(frame))[-usable$rows] else usable$missing
  if (length(rows)) structure(rows, names = as.character(row_labels(frame)[rows]), class = omitted_class(policy))
}

abort_missing_values <- function(frame, rows, blame = names(Filter(anyNA, take_rows(frame, rows)))) {
  sgp_abort(
    if (length(blame)) enumerate(blame) else "A term or weight", " has missing values, first in row ",
    row_labels(frame)[rows[1L]], ", and `na.action` does not drop them. Fill them in, or use `na.action = na.omit`. ",
    "`na.action = na.pass` keeps rows whose inputs are missing."
  )
}
