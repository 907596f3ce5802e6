# A part is one expression of a formula, such as `log(u)`, as a list of
#   role     "response", "input" (columns of x), "basis", "noise" or "offset"
#   use      for a column of x that is not a kernel input (`is_input`): "smooth", "area", "group", "slope" or "by"
#   label    the expression as text
#   expr     the expression as written, and `call`, the same with what it learnt from the training rows written in
#   needs    the raw variables that it reads, and `env`, where it finds everything else
#   classes  the classes that those variables have while it is evaluated, and `zone`, the time zone then
#   type     what it evaluates to, with the `levels`, `contrasts` or `units` that fix its meaning
#   fill     under na.pass, what stands in for a missing value (see R/design-fill.R)

# `home` is the environment of the part's formula, from which what it names is copied into `env`.
new_part <- function(expr, role, raw, env, home, use = NULL, call = expr) {
  variables <- names(raw$frame)
  label <- expression_label(expr)
  crs <- if (is.name(call)) raw$geometry[[label]]
  call <- if (is.null(crs)) with_summaries(call, variables, home) else geometry_call(expr, crs)
  names <- free_names(call)
  needs <- intersect(names$values, variables)
  names$values <- setdiff(names$values, needs)
  copy_names(names, home, env, code = list(call))
  if ("sgp_sphere" %in% names$functions && is.null(parent.env(env)$sgp_sphere)) {
    assign("sgp_sphere", sgp_sphere, parent.env(env))
  }
  if (is.null(crs) && role == "input") check_whole_geometry(label, raw$geometry[needs])
  part <- list(
    role = role, use = use, is_input = role == "input" && is.null(use), label = label, expr = expr, call = call,
    env = env, needs = needs, spatial = !is.null(crs), elementwise = is_elementwise(call, env, variables)
  )
  if (is.call(call)) with_context(part, raw) else part
}

elementwise_functions <- c(
  "(", "+", "-", "*", "/", "^", "%%", "%/%", "<", ">", "<=", ">=", "==", "!=", "&", "|", "!", "I", "offset", "abs",
  "sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan", "sinpi", "cospi", "is.na",
  "list"
)

# Such a term needs neither freezing nor testing. Differences are left out, as those of times choose their own units.
is_elementwise <- function(expr, env, variables) {
  if (is.name(expr)) return(as.character(expr) %in% variables || length(get0(as.character(expr), env)) == 1L)
  if (!is.call(expr)) return(length(expr) == 1L)
  name <- call_name(expr)
  name %in% elementwise_functions && !(name == "-" && length(expr) == 3L) &&
    identical(called_function(expr, env), get(name, asNamespace("stats"))) &&
    all(vapply(as.list(expr)[-1L], is_elementwise, NA, env, variables))
}

with_context <- function(part, raw) {
  columns <- .subset(raw$frame, part$needs)
  reads_times <- any(vapply(columns, inherits, NA, "POSIXct"), grepl("POSIX|strptime", all.names(part$call)))
  zone <- if (reads_times) suppressWarnings(Sys.timezone())
  if (!anyNA(zone)) part$zone <- zone
  classed <- part
  classed$classes <- Filter(length, raw$classes[part$needs])
  if (!length(classed$classes)) return(part)

  # A function that refuses a class, as poly() does units, gets plain numbers, unless the term is about units.
  complete <- take_rows(raw$frame[part$needs], which(stats::complete.cases(columns)))
  refuses <- is.null(value_or_null(run_part(classed, complete))) && !any(grepl("units", all.names(part$call)))
  if (refuses) part else classed
}

needed_variables <- function(parts) unique(unlist(lapply(parts, `[[`, "needs"), use.names = FALSE))

# Whether a kernel sees it as an input, in the formula or within s().
is_seen <- function(part) part$is_input || identical(part$use, "smooth")

is_unordered <- function(part) part$categorical && !part$ranked

run_part <- function(part, columns) {
  if (length(part$classes)) columns <- classed_columns(part, columns)
  value <- in_time_zone(part$zone, eval(part$call, columns, part$env))
  switch(part$use %||% "",
    group = ,
    area = group_labels(value),
    slope = slope_values(part, value, columns),
    plain_column(value)
  )
}

classed_columns <- function(part, columns) {
  for (name in names(part$classes)) columns[[name]] <- with_class(columns[[name]], part$classes[[name]])
  columns
}

evaluate_call <- function(part, columns, n) {
  if (n > 1L || part$elementwise) return(run_part(part, columns))
  # R drops the dimensions of a lone row, and poly(u, w) takes a lone w for the degree.
  value <- run_part(part, lapply(columns, slice, c(1L, 1L)))
  if (NROW(value) == 2L) slice(value, 1L) else value
}

training_value <- function(part, frame) {
  columns <- .subset(frame, part$needs)
  value <- tryCatch(run_part(part, columns), error = identity)
  failed <- inherits(value, "error")
  # One Inf turns all of scale(u) into NaN, which must not pass for missing values.
  if (failed || is.atomic(value) && anyNA(value)) Map(check_finite, columns, names(columns), list(frame), "data")
  if (failed) abort_evaluation(part$label, value, columns, "data")
  check_row_count(value, part, nrow(frame), "data")
  value
}

part_value <- function(part, columns, n, what) {
  value <- if (is.name(part$call)) columns[[part$needs]] else computed_value(part, columns, n, what)
  if (is.null(part$fill) || !anyNA(value)) value else filled_value(part, value)
}

filled_value <- function(part, value) {
  if (part$categorical) return(replace(as.character(value), is.na(value), part$fill))
  numbers <- matrix(part_numbers(part, value), NROW(value), part$width)
  holes <- which(is.na(numbers))
  replace(numbers, holes, part$fill[(holes - 1L) %/% nrow(numbers) + 1L])
}

computed_value <- function(part, columns, n, what) {
  if (is.numeric(part$call)) return(matrix(part$call, n, part$width))
  if (n == 0L) return(logical())
  columns <- columns[part$needs]
  value <- tryCatch(evaluate_call(part, columns, n), error = function(e) {
    # Some functions refuse missing values, which are to cost only their own rows.
    holes <- unlist(lapply(columns, missing_rows))
    if (!length(holes)) abort_evaluation(part$label, e, columns, what)
    rows <- seq_len(n)[-holes]
    slice(computed_value(part, lapply(columns, slice, rows), length(rows), what), match(seq_len(n), rows))
  })
  check_row_count(value, part, n, what)
  if (!is_all_missing(value) && (column_type(value) != part$type || NCOL(value) != part$width)) {
    sgp_abort(
      "`", part$label, "` gives ", NCOL(value), " column(s) of ", type_words(value), " for `", what, "`, which is not ",
      "what it gave in the fit. Make it a column of the data."
    )
  }
  value
}

part_numbers <- function(part, value) {
  if (part$type == "difftime" && inherits(value, "difftime")) units(value) <- part$units
  as.double(value)
}

check_row_count <- function(value, part, n, what) {
  if (NROW(value) != n) {
    sgp_abort(
      "`", part$label, "` gives ", format_count(NROW(value)), " values for the ", format_count(n), " rows of `", what,
      "`, but must give one for each. Make it a column of the data."
    )
  }
}

# Drops each extra column that an earlier one already holds. Returns the `parts`, and whether each is `kept`. One that
# is dropped takes the label of the one that stands for it.
share_columns <- function(parts) {
  kept <- rep(TRUE, length(parts))
  in_x <- vapply(parts, `[[`, "", "role") == "input"
  meaning <- function(part) list(is_unordered(part), part$codings, part$areas)
  for (i in which(in_x & !vapply(parts, `[[`, NA, "is_input"))) {
    part <- parts[[i]]
    twins <- Filter(function(other) identical(other$expr, part$expr), parts[which((in_x & kept)[seq_len(i - 1L)])])
    if (!length(twins)) next
    same <- Find(function(other) identical(meaning(other), meaning(part)), twins)
    kept[i] <- is.null(same)
    kind <- if (part$use == "area") "areas" else if (part$categorical) "factor" else "slope"
    own <- paste0(kind, "(", part$label, ")")
    parts[[i]]$label <- same$label %||% utils::tail(make.unique(c(vapply(twins, `[[`, "", "label"), own)), 1L)
  }
  list(parts = parts, kept = kept)
}

shared_part <- function(shared, use, expr, areas = NULL) {
  is_it <- function(part) identical(part$use, use) && identical(part$expr, expr) && identical(part$areas, areas)
  Find(is_it, shared$parts)
}

part_columns <- function(part, columns) columns$name[columns$term == part$label]

input_parts <- function(design) design$parts[design$roles == "input"]

# The part that a column of x comes from, by the column's position or name.
column_part <- function(design, column) {
  if (is.character(column)) column <- match(column, design$columns$name)
  Find(function(part) part$label == design$columns$term[column], input_parts(design))
}
