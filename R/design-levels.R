# Categorical terms: settling their levels, and refusing text that only looks categorical because of how it was read.

settle_levels <- function(part, value, frame) {
  if (is.logical(value)) return(c("FALSE", "TRUE"))
  # Ranks count levels that no row has, and so do two classes and a kernel of the user's own.
  keeps_unused <- part$ranked || isTRUE(part$numbered) && is.factor(value) ||
    part$role == "response" && nlevels(value) == 2L
  labels <- if (keeps_unused) levels(value) else observed_labels(value)
  source <- converted_variable(part$expr)
  check_encoding(labels, part$label)
  labels <- as_utf8(labels)
  if (!is_declared_categorical(part, value)) check_not_numbers(labels, value, part$label)
  check_distinct_labels(labels, part$label)

  if (!is.character(value) && !(length(source) && is.character(frame[[source]]))) return(labels)
  # The basis sorts as lm() does, for the same coefficients. Kernel codes are the same in every locale.
  if (part$role == "input") sort(labels, method = "radix") else sort(labels)
}

is_declared_categorical <- function(part, value) {
  is_bare <- is.name(part$expr) || call_name(part$expr) == "I" && is.name(part$expr[[2L]])
  !is_bare || is.ordered(value) || identical(part$use, "group")
}

# The variable `g` of factor(g) and its like.
converted_variable <- function(expr) {
  converts <- call_name(expr) %in% c("factor", "as.factor", "ordered", "as.ordered", "as.character")
  if (converts && length(expr) == 2L && is.name(expr[[2L]])) as.character(expr[[2L]])
}

observed_labels <- function(value) {
  if (is.factor(value)) levels(value)[tabulate(value, nlevels(value)) > 0L] else unique(as.vector(value))
}

settle_contrasts <- function(part, value) {
  levels <- part$levels
  # A constant column, which is aliased with the intercept like any other constant.
  if (length(levels) == 1L) return(matrix(1, dimnames = list(levels, levels)))
  own <- attr(value, "contrasts")
  if (is.matrix(own) && !identical(levels, levels(value))) {
    sgp_warn(
      "The contrasts set on `", part$label, "` are ignored, as they are for other levels than the fitted rows have. ",
      "Set them after droplevels()."
    )
    own <- NULL
  }
  contrasts <- own %||% getOption("contrasts", c("contr.treatment", "contr.poly"))[[1L + is.ordered(value)]]
  # A name is far smaller than a matrix, but only those of stats are sure to be there when predicting.
  if (!is.character(contrasts) || exists(contrasts, asNamespace("stats"), inherits = FALSE)) return(contrasts)
  stats::contrasts(structure(factor(levels, levels), contrasts = contrasts))
}

# If the levels are `open`, others are numbered after them and listed in the attribute "unseen".
level_codes <- function(value, levels, label, what, open = FALSE) {
  if (is.logical(value)) return(as.vector(value) + 1L)
  codes <- if (is.factor(value)) match(levels(value), levels)[unclass(value)] else match(value, levels)
  if (!anyNA(codes)) return(codes)
  unmatched <- which(is.na(codes) & !is.na(value))
  text <- as.character(value[unmatched])
  codes[unmatched] <- match(as_utf8(text), as_utf8(levels))
  unseen <- unique(text[is.na(codes[unmatched])])
  if (!length(unseen)) return(codes)
  check_encoding(unseen, label)
  unseen <- sort(unique(as_utf8(unseen)), method = "radix")
  if (!open || any(is_misspelt(unseen, levels))) abort_unseen_levels(unseen, levels, label, what)
  codes[unmatched] <- match(as_utf8(text), c(as_utf8(levels), unseen))
  structure(codes, unseen = unseen)
}

# In an ASCII locale, read.csv() leaves UTF-8 text unmarked, and R cannot translate it.
as_utf8 <- function(text) {
  unmarked <- Encoding(text) == "unknown" & validUTF8(text) & is.na(iconv(text, "", "UTF-8"))
  if (any(unmarked)) Encoding(text[unmarked]) <- "UTF-8"
  enc2utf8(text)
}

abort_unseen_levels <- function(unseen, levels, label, what) {
  remedy <- if (any(is_misspelt(unseen, levels))) {
    "Spell each as the fit does, spaces and accents included, and set empty text to NA."
  } else {
    "Drop those rows, set them to NA, or fit on data that has them."
  }
  sgp_abort(
    "`", label, "` in `", what, "` has ", quote_text(unseen), ", which the fit has not seen. ",
    "It knows ", quote_text(levels), ". ", remedy
  )
}

warn_unseen_levels <- function(unseen, what) {
  listed <- paste0("`", names(unseen), "` has ", vapply(unseen, quote_text, ""), collapse = " and ")
  sgp_warn(
    listed, " in `", what, "`, which the fit has not seen. A new level is predicted as unlike all the known ones.",
    class = "sgp_new_level_warning"
  )
}

# A label for each row, from a list of the columns that make the groups.
group_labels <- function(factors) {
  factors <- lapply(lapply(factors, plain_column), as_labels)
  if (length(factors) == 1L) return(factors[[1L]])
  escaped <- lapply(factors, function(labels) gsub(":", "\\:", labels, fixed = TRUE))
  replace(do.call(paste, c(escaped, sep = ":")), Reduce(`|`, lapply(factors, is.na)), NA)
}

# A number has one label, whether it is stored as an integer or a double.
as_labels <- function(x) {
  if (!column_type(x) %in% c("numeric", "logical", "Date", "POSIXct", "difftime") || is.matrix(x)) return(x)
  values <- sort(unique(as.double(x)))
  labels <- if (inherits(x, "Date")) format(.Date(values)) else sprintf("%.15g", values + 0)
  long <- abs(values) >= 1e15
  labels[long] <- sprintf("%.0f", values[long])
  factor(labels, unique(labels))[match(as.double(x), values)]
}

quote_text <- function(x) enumerate(encodeString(x, quote = "\""), quote = "")

check_encoding <- function(labels, label) {
  broken <- labels[!validEnc(labels)]
  if (length(broken)) {
    sgp_abort(
      "`", label, "` has ", quote_text(broken[1L]), ", which is not valid in its encoding. ",
      "Read the file with its own, such as read.csv(fileEncoding = \"latin1\"), or convert it with iconv()."
    )
  }
}

# The same for labels that differ only in their spaces or in how Unicode spells them. Spaces do keep numbers apart.
label_key <- function(labels) {
  wide <- which(grepl("[^ -~]", labels, useBytes = TRUE))
  if (length(wide)) labels[wide] <- utf8::utf8_normalize(as_utf8(labels[wide]), remove_ignorable = TRUE)
  gsub("(?<!\\d) | (?!\\d)", "", gsub("[\\h\\v]+", " ", labels, perl = TRUE), perl = TRUE)
}

is_misspelt <- function(unseen, levels) label_key(unseen) %in% c("", label_key(levels))

check_distinct_labels <- function(labels, label) {
  keys <- label_key(labels)
  if (any(keys %in% "")) {
    sgp_abort(
      "`", label, "` has empty text, but levels must have names. If that means missing, set it to NA, as ",
      "read.csv(na.strings = c(\"\", \"NA\"), strip.white = TRUE) does; otherwise give it a name."
    )
  }
  if (anyDuplicated(keys)) {
    sgp_abort(
      "`", label, "` has the levels ", quote_text(labels[keys %in% keys[anyDuplicated(keys)]]), ", which differ only ",
      "in stray spaces or in how accents are encoded. Spell them alike: trimws() removes outer spaces, and ",
      "utf8::utf8_normalize(map_compat = TRUE) mends accents and no-break spaces."
    )
  }
}

# Numbers, dates and times are written from a digit to a digit, whatever symbols surround them. With a unit they are
# fair categories ("5 mg") until nearly every row has its own, and so are ranges ("18-25").
check_not_numbers <- function(labels, value, label) {
  labels <- labels[!is.na(labels)]
  level_per_row <- length(value) >= 10L && length(labels) > 0.8 * length(value)
  # No reader makes a factor of whole numbers alone, so those are labels, as of areas.
  is_numbering <- is.factor(value) && all(grepl("^[0-9]+$", levels(value), useBytes = TRUE))
  if (is_numbering || is.factor(value) && all(is_clean_number(labels)) && !level_per_row) return(invisible())
  matches <- function(pattern) grepl(pattern, labels, perl = TRUE, ignore.case = TRUE)
  start <- paste0("^(\\P{L}*|(", paste(c(month.name, month.abb), collapse = "|"), ")\\W+)\\p{Nd}")
  ranges <- matches("^[[(].+,.+[])]$|^(?!\\d{4}-\\d\\d$)[^-]*\\d *(\\p{Pd}|to|_)[^-]+$")
  numeric <- matches(start) & (matches("\\p{Nd}\\P{L}*$") | level_per_row) | matches("\\d:\\d\\d") |
    level_per_row & matches("\\d[.,]\\d")
  if (!any(numeric) || mean(ranges) >= 1 / 3) return(invisible())
  is_blank <- matches("^\\W*(n\\W?a|nan|null)?\\W*$") & !numeric
  if (mean(numeric[!is_blank]) >= 0.5 || mean(value %in% labels[numeric]) >= 0.5) {
    sgp_abort(
      "`", label, "` looks like numbers or dates stored as text, such as ", quote_text(telling_label(labels)), ". ",
      number_remedy, " For dates, use as.Date() or as.POSIXct() with a format. If it is categorical, write factor(",
      deparse(as.name(label), backtick = TRUE), ") in the formula."
    )
  }
}

number_remedy <- paste(
  "Convert it to numbers, or read the file with the right decimal mark, thousands separator and missing-value codes",
  "(`dec` and `na.strings` in read.csv())."
)

# The value that kept the column from being read as numbers.
telling_label <- function(labels) labels[order(is_clean_number(labels), !nzchar(labels))[1L]]

is_clean_number <- function(text) grepl("^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$", text, useBytes = TRUE)
