# The kinds of response, of which each family reads some:
#   numbers, logical   one column
#   two classes        a factor or text that has at most two values in its rows
#   ordered, factor, text   more classes
#   pair               two columns of numbers
#   censored           survival::Surv(), as censored_columns()

response_kind <- function(value) {
  type <- column_type(value)
  if (is_censored(value)) return("censored")
  if (NCOL(value) != 1L) return(if (NCOL(value) == 2L && type == "numeric") "pair" else "other")
  if (type != "text") return(switch(type, numeric = , difftime = "numbers", logical = "logical", "other"))
  if (length(observed_labels(value)) <= 2L) return("two classes")
  if (is.ordered(value)) "ordered" else if (is.factor(value)) "factor" else "text"
}

# Where to go with each kind.
response_advice <- c(
  logical = "For two classes, use family = binomial().",
  `two classes` = "For two classes, use family = binomial().",
  ordered = "For ordered classes, use family = family_ordinal().",
  factor = "For three or more classes, use family = family_multinomial(), or family_ordinal() if they are in order.",
  text = "For three or more classes, use family = family_multinomial(), or ordered() and family_ordinal().",
  pair = "For successes and failures, use family = binomial().",
  censored = "Censored values have Gaussian noise: drop `family`, and take the log of a time or an amount in Surv().",
  numbers = "If its values stand for classes, use factor() or ordered()."
)

check_response_kind <- function(part, value, reads) {
  kind <- response_kind(value)
  if (kind %in% reads) return(invisible())
  advice <- if (kind != "other") response_advice[[kind]]
  # Text may be numbers that were read badly.
  may_be_numbers <- identical(setdiff(reads, "censored"), "numbers") && !is.ordered(value) && kind != "censored"
  if (may_be_numbers || kind == "other") check_single_number(part, value, advice)
  held <- if (column_type(value) == "text") {
    labels <- observed_labels(value)
    paste0(length(labels), if (is.ordered(value)) " ordered", " classes (", enumerate(labels, "\""), ")")
  } else {
    switch(kind, censored = "censored values", pair = "two columns", type_words(value))
  }
  sgp_abort("`", part$label, "` has ", held, ", which this `family` does not take. ", advice)
}

check_single_number <- function(part, value, advice = NULL) {
  type <- column_type(value)
  advice <- if (length(advice)) paste("", advice)
  if (NCOL(value) != 1L) {
    sgp_abort(
      "`", part$label, "` has ", NCOL(value), " columns, but the ", part$role, " must be one. Use one at a time.",
      advice
    )
  }
  if (type %in% c("numeric", "difftime")) return(invisible())
  labels <- if (type == "text") observed_labels(value)
  example <- if (length(labels)) paste0(" such as ", quote_text(telling_label(labels)))
  remedy <- if (any(grepl("[0-9]", labels, useBytes = TRUE))) {
    number_remedy
  } else if (type == "text") {
    "Use a numeric column."
  } else {
    "Convert it with as.numeric()."
  }
  sgp_abort(
    "`", part$label, "` holds ", type_words(value), example, ", but the ", part$role, " must be numeric. ",
    remedy, advice
  )
}

# Surv() reads a status of 1 as censored if any row has a 2, and otherwise as observed. The training rows settle that.
with_settled_status <- function(expr, columns, env) {
  fun <- called_function(expr, env)
  if (!identical(environmentName(environment(fun)), "survival")) return(expr)
  expr <- match.call(fun, expr)
  given <- intersect(c("time2", "event"), names(expr))
  type <- eval(expr$type, columns, env)
  if (length(given) != 1L || identical(type, "interval2")) return(expr)
  status <- eval(expr[[given]], columns, env)
  if (is.numeric(status) && max(status, na.rm = TRUE) == 2) expr[[given]] <- call("==", expr[[given]], 2)
  expr
}
