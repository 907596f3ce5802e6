# R code as data: building expressions, and capturing what they name. A column's name is never parsed.

new_formula <- function(left, right, env) {
  structure(as.call(c(as.name("~"), left, right)), class = "formula", .Environment = env)
}

join <- function(exprs, operator) Reduce(function(left, right) call(operator, left, right), exprs)

sum_of <- function(exprs) if (length(exprs)) join(exprs, "+") else 1

has_expression <- function(exprs, expr) any(vapply(exprs, identical, NA, expr))

# The name that model.frame() gives the column.
expression_label <- function(expr) {
  if (is.name(expr)) as.character(expr) else paste(deparse(expr, width.cutoff = 500L), collapse = " ")
}

call_name <- function(expr) if (is.call(expr) && is.name(expr[[1L]])) as.character(expr[[1L]]) else ""

called_function <- function(expr, env) {
  name <- call_name(expr)
  if (nzchar(name)) get0(name, env, mode = "function") else value_or_null(eval(expr[[1L]], env))
}

value_or_null <- function(code) tryCatch(suppressWarnings(code), error = function(e) NULL)

all_variables <- function(terms) as.list(attr(terms, "variables"))[-1L]

term_variables <- function(terms) {
  factors <- attr(terms, "factors")
  if (length(factors)) all_variables(terms)[rowSums(factors) > 0L] else list()
}

# For each term, the variables that it multiplies.
term_factors <- function(terms) {
  lapply(seq_along(attr(terms, "term.labels")), function(j) all_variables(terms)[attr(terms, "factors")[, j] > 0L])
}

is_group_term <- function(expr) call_name(expr) %in% c("|", "||")

smooth_function <- function(expr) {
  name <- if (is.call(expr)) sub("^mgcv::", "", deparse1(expr[[1L]]))
  intersect(name, c("s", "te", "ti", "t2"))
}

is_smooth_term <- function(expr) length(smooth_function(expr)) > 0L

# The names that `expr` looks up outside itself, as `values` and as `functions`.
free_names <- function(expr) {
  if (!is.call(expr)) return(list(values = if (is.name(expr)) as.character(expr), functions = NULL))
  values <- functions <- bound <- NULL
  note_global <- function(type, name, code, walker) {
    if (type == "function") functions <<- c(functions, name) else values <<- c(values, name)
    if (name == "~") values <<- c(values, setdiff(all.vars(code), bound))
  }
  # codetools counts k as local in `k <- k + 1`, which reads an outer k first.
  note_local <- function(type, name, code, walker) {
    reads <- type == "variable" || type == "<-" && sum(all.names(code) == name) + is.call(code[[2L]]) > 1L
    if (type == "function" || reads && !name %in% bound) note_global(type, name, code, walker)
    if (type != "function") bound <<- c(bound, name)
  }
  codetools::collectUsage(
    as.function(list(expr), baseenv()),
    enterGlobal = note_global, enterLocal = note_local, warn = function(...) NULL,
    startCollectLocals = function(parameters, locals, walker) bound <<- c(bound, parameters)
  )
  list(values = unique(c(values, setdiff(intersect("...", all.names(expr)), bound))), functions = unique(functions))
}

# The elements that `expr` takes from the list `name` by $ or [[, with NA for each use of the list as a whole.
elements_read <- function(expr, name) {
  if (is.name(expr)) return(if (identical(expr, as.name(name))) NA)
  if (!is.call(expr) && !is.pairlist(expr)) return(NULL)
  if (call_name(expr) %in% c("$", "[[", "nrow") && identical(expr[[2L]], as.name(name))) {
    if (length(expr) == 2L) return(NULL)
    if (call_name(expr) == "$" || is.character(expr[[3L]])) return(as.character(expr[[3L]]))
  }
  unlist(lapply(as.list(expr), elements_read, name))
}

# A list, unlike a data frame, may hold constants beside its variables.
data_scope <- function(data, env) {
  if (is.data.frame(data) || is.null(names(data))) env else list2env(data[nzchar(names(data))], parent = env)
}

# A formula's environment is its author's whole frame. A fit keeps copies of only the helpers and constants that the
# formula names, so that it is small and works in a process that has neither the frame nor the workspace.
#
# Two layers, as one name can mean both a value and a function. Namespaces are saved by name only, and that of stats
# finds base and stats functions before anything that a later workspace defines.
new_scope <- function(home = asNamespace("stats")) new.env(parent = new.env(parent = home))

# `copies` pairs each environment met so far with its copy, so that recursive helpers end and shared ones stay shared.
# Of a list, only the elements that `code` reads are copied.
copy_names <- function(names, from, scope, copies = new.env(), code = NULL) {
  functions <- parent.env(scope)
  methods <- unlist(lapply(names$functions, local_methods, from))
  for (name in c(names$functions, methods)) copy_binding(name, "function", from, functions, copies)
  for (name in names$values) {
    copy_binding(name, "any", from, scope, copies, if (is.null(code)) NA else unlist(lapply(code, elements_read, name)))
  }
  scope
}

copy_binding <- function(name, mode, from, to, copies, elements = NA) {
  earlier <- get0(name, to, inherits = FALSE)
  if (exists(name, to, inherits = FALSE) && !is.list(earlier)) return(invisible())
  bound <- value_or_null(mget(name, from, mode = mode, inherits = TRUE))
  if (is.null(bound) || is_supplied_by(topenv(to, NULL), name, bound[[1L]])) return(invisible())
  if (is.list(earlier) && length(earlier) == length(bound[[1L]])) return(invisible())
  value <- only_elements(bound[[1L]], c(elements, names(earlier)))
  if (is.list(earlier) && length(earlier) == length(value)) return(invisible())
  assign(name, value, to)
  captured <- with_captured_environment(value, copies)
  # A helper in the list may have added elements of its own meanwhile.
  if (length(to[[name]]) == length(value)) assign(name, captured, to)
}

only_elements <- function(value, elements) {
  is_plain_list <- is.data.frame(value) || is.list(value) && !is.object(value)
  if (!is_plain_list || anyNA(elements) || !all(elements %in% names(value))) return(value)
  kept <- .subset(value, unique(elements))
  if (is.data.frame(value)) list2DF(kept, nrow(value)) else kept
}

is_supplied_by <- function(namespace, name, value) {
  for (env in list(namespace, parent.env(namespace), baseenv())) {
    if (exists(name, env, inherits = FALSE)) return(identical(env[[name]], value))
  }
  FALSE
}

with_captured_environment <- function(value, copies) {
  if (is.list(value) && !is.object(value)) {
    value[] <- lapply(value, with_captured_environment, copies)
    return(value)
  }
  if (!is_local_function(value)) return(value)
  code <- call("function", formals(value), body(value))
  names <- free_names(code)
  from <- environment(value)
  # A source reference holds the text of the whole script.
  if (!is.null(attr(value, "srcref"))) value <- utils::removeSource(value)
  has_dots <- any(startsWith(all.names(code), "..")) && !"..." %in% names(formals(value))
  names$values <- setdiff(names$values, "...")
  scope <- copy_names(names, from, scope_for(from, copies), copies, list(code))
  environment(value) <- if (has_dots) with_dots(scope, from, copies) else scope
  value
}

# An enclosing function's dots cannot be copied by name. Their values become those of a new frame within `scope`.
with_dots <- function(scope, from, copies) {
  dots <- value_or_null(eval(quote(list(...)), from))
  # A promise holds on to its caller until it is forced.
  frame <- as.function(c(formals(function(...) NULL), quote(list(environment(), ...)[[1L]])), scope)
  do.call(frame, with_captured_environment(as.list(dots), copies), quote = TRUE)
}

local_methods <- function(name, from) {
  generic <- value_or_null(get0(name, from, mode = "function"))
  if (!is_local_function(generic) || !"UseMethod" %in% all.names(body(generic))) return(NULL)
  neighbours <- ls(environment(generic))
  neighbours[startsWith(neighbours, paste0(name, "."))]
}

is_local_function <- function(x) typeof(x) == "closure" && !isS4(x) && !isNamespace(environment(x))

scope_for <- function(env, copies) {
  for (pair in copies$pairs) if (identical(pair$env, env)) return(pair$scope)
  home <- topenv(env, NULL)
  scope <- if (isNamespace(home)) new_scope(home) else new_scope()
  copies$pairs <- c(copies$pairs, list(list(env = env, scope = scope)))
  scope
}

# `expr` with the values of its summaries of whole data frames, such as with(d, mean(x)), so that no copy of those is
# needed. `variables` differ by row.
with_summaries <- function(expr, variables, env) {
  if (!is.call(expr) || call_name(expr) %in% c("function", "~", "quote", "{")) return(expr)
  is_whole_frame <- function(name) is.data.frame(value_or_null(get0(name, env))) && anyNA(elements_read(expr, name))
  frames <- Filter(is_whole_frame, setdiff(all.vars(expr), variables))
  if (!length(frames)) return(expr)
  is_constant <- call_name(expr) == "with" || !any(free_names(expr)$values %in% variables)
  value <- if (is_constant) value_or_null(eval(expr, env))
  if (!is.null(value) && is.atomic(value)) return(value)
  for (i in seq_along(expr)[-1L]) if (is.call(expr[[i]])) expr[[i]] <- with_summaries(expr[[i]], variables, env)
  expr
}

# Evaluates `code` in a time zone, or with NULL in the session's.
in_time_zone <- function(zone, code) {
  if (is.null(zone)) return(code)
  own <- Sys.getenv("TZ", NA)
  on.exit(if (is.na(own)) Sys.unsetenv("TZ") else Sys.setenv(TZ = own))
  Sys.setenv(TZ = zone)
  code
}
