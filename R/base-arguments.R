# Checks of single arguments. Each returns the value in the form that the code uses.

is_number <- function(x) is.numeric(x) && length(x) == 1L && !is.na(x)

is_string <- function(x) is.character(x) && length(x) == 1L

check_flag <- function(x, name) {
  if (!isTRUE(x) && !isFALSE(x)) sgp_abort("`", name, "` must be TRUE or FALSE, not ", describe(x), ".")
  isTRUE(x)
}

check_count <- function(x, name, least = 0, most = .Machine$integer.max) {
  if (!is_number(x) || x != round(x) || x < least || x > most) {
    range <- if (most < .Machine$integer.max) paste("from", least, "to", most) else paste("of at least", least)
    sgp_abort("`", name, "` must be a whole number ", range, ", not ", describe(x), ".")
  }
  as.integer(x)
}

check_number <- function(x, name, least = 0, infinite = FALSE) {
  if (!is_number(x) || x < least || is.infinite(x) && !infinite) {
    kind <- if (infinite) "number" else "finite number"
    sgp_abort("`", name, "` must be one ", kind, " of at least ", least, ", not ", describe(x), ".")
  }
  as.double(x)
}

check_level <- function(level) {
  if (!is_number(level) || level <= 0 || level >= 1) {
    sgp_abort("`level` must be a number between 0 and 1, such as 0.95, not ", describe(level), ".")
  }
  level
}

# As match.arg(), in any letter case and with a classed error.
check_choice <- function(x, name, choices) {
  if (identical(x, choices)) return(choices[1L])
  position <- if (is_string(x)) pmatch(tolower(x), choices) else NA
  if (is.na(position)) {
    sgp_abort("`", name, "` must be one of ", enumerate(choices, "\"", Inf), ", not ", describe(x), ".")
  }
  choices[position]
}

# `given` is ...names() padded to ...length(), so that the arguments are never evaluated.
check_no_extras <- function(count, given, known, caller) {
  if (count == 0L) return(invisible())
  name <- c(given[!is.na(given) & nzchar(given)], NA)[1L]
  if (is.na(name)) sgp_abort("An unnamed argument is one more than ", caller, " takes. Name each argument.")
  distance <- utils::adist(name, known, ignore.case = TRUE)
  distance[name == "data" & known == "newdata"] <- 0L
  advice <- if (min(distance) <= 2L) paste0("Did you mean `", known[which.min(distance)], "`?") else "Remove it."
  if (name == "offset" && caller == "sgp_fit()") advice <- "Put offset() in the formula, as in y ~ x + offset(o)."
  if (name == "pred.var" && caller == "predict()") advice <- "Give `weights`: a row's noise is sigma^2 / weights."
  sgp_abort("`", name, "` is not an argument of ", caller, ". ", advice)
}

# For the dots of a method. Other packages pass arguments of their own through generics, so only near misses of the
# method's are errors.
warn_of_dots <- function(..., .caller) {
  count <- ...length()
  if (count == 0L) return(invisible())
  known <- names(formals(sys.function(sys.parent())))
  given <- ...names()
  given <- given[!is.na(given) & nzchar(given)]
  for (name in given[nchar(given) > 3L]) {
    if (name %in% c("data", "pred.var") || min(utils::adist(name, known, ignore.case = TRUE)) <= 2L) {
      check_no_extras(1L, name, known, .caller)
    }
  }
  unused <- toString(c(if (length(given)) enumerate(given), if (count > length(given)) "An unnamed argument"))
  sgp_warn(
    unused, if (count > 1L) " are" else " is", " not used by ", .caller, " for a Gaussian process, so the result ",
    "ignores ", if (count > 1L) "them" else "it", ". See the help page for what is used.",
    class = "sgp_unused_argument_warning"
  )
}
