# Applying a design to rows. A prediction for one row passes through here, so plain columns meet few function calls.

# `exclude` names variables that `newdata` need not have if only group terms and `by` read them. Columns of x that
# serve only those terms are then 0, which is no level's code. With `exposure`, an offset is the log of one, and may be
# -Inf.
design_rows <- function(design, newdata, response = FALSE, what = "newdata", noise = TRUE, exclude = NULL,
                        exposure = FALSE) {
  roles <- design$roles
  noise <- noise && !is.null(design$noise)
  used <- (response | roles != "response") & (noise | roles != "noise")
  parts <- design$parts[used]
  roles <- roles[used]
  if (length(exclude)) parts <- without_excluded(design, parts, exclude)
  variables <- if (response || noise || length(exclude)) needed_variables(parts) else design$variables
  rows <- evaluate_parts(design, parts, variables, newdata, what, exposure = exposure)
  numbers <- rows$numbers
  list(
    x = bind_columns(numbers[roles == "input"], rows$n, .subset2(design$columns, "name")),
    h = layout_matrix(design$layout, parts[roles == "basis"], numbers[roles == "basis"], rows$n),
    z = if (noise) noise_matrix(design, parts[roles == "noise"], numbers[roles == "noise"], rows$n),
    offset = if (any(roles == "offset")) Reduce(`+`, numbers[roles == "offset"]) else 0,
    y = if (response) response_values(parts[[1L]], numbers[[1L]]),
    complete = rows$complete,
    names = as.character(rows$labels)
  )
}

noise_matrix <- function(design, parts, numbers, n) {
  layout_matrix(design$noise$layout, parts, numbers, n)[, -1L, drop = FALSE]
}

response_values <- function(part, numbers) {
  if (part$categorical) numbers - 1 else if (part$width > 1L) matrix(numbers, ncol = part$width) else numbers
}

without_excluded <- function(design, parts, exclude) {
  remaining <- Filter(function(term) !is_excluded(term, exclude), c(design$smooths, design$groups))
  read <- lapply(remaining, `[`, c("group", "slope", "columns", "by"))
  wanted <- c(design$by[!names(design$by) %in% exclude], unlist(read))
  wanted <- design$columns$term[design$columns$is_input | design$columns$name %in% wanted]
  lapply(parts, function(part) {
    if (part$role != "input" || part$label %in% wanted) return(part)
    part[c("call", "needs", "categorical", "type")] <- list(0, character(), FALSE, "numeric")
    part
  })
}

# Locations given as data. They can only have levels that the fit knows.
design_inputs <- function(design, at, what) {
  rows <- evaluate_parts(design, input_parts(design), design$kernel_variables, at, what, open = FALSE)
  if (!all(rows$complete)) {
    sgp_abort(
      "`", what, "` has a missing input in row ", rows$labels[!rows$complete][1L], ", but every row must be complete. ",
      "Fill it in or remove it."
    )
  }
  bind_columns(rows$numbers, rows$n, design$columns$name)
}

# Returns each part's `numbers` on the `n` rows that are `complete`, and the `labels` of all rows.
evaluate_parts <- function(design, parts, variables, data, what, open = TRUE, exposure = FALSE) {
  if (!is.data.frame(data)) data <- as_new_data(design, data, variables, what)
  labels <- attr(data, "row.names")
  n <- length(labels)
  columns <- new_columns(design, data, variables, what)
  complete <- rep(TRUE, n)
  values <- vector("list", length(parts))
  for (i in seq_along(parts)) {
    part <- parts[[i]]
    value <- part_value(part, columns, n, what)
    if (anyNA(value)) complete[missing_rows(value)] <- FALSE
    values[[i]] <- value
  }
  kept <- if (all(complete)) seq_len(n) else which(complete)
  unseen <- list()
  for (i in seq_along(parts)) {
    part <- parts[[i]]
    value <- if (length(kept) < n) slice(values[[i]], kept) else values[[i]]
    if (part$categorical) {
      values[[i]] <- part_codes(part, value, what, open)
      if (is_seen(part)) unseen[[part$label]] <- attr(values[[i]], "unseen")
    } else {
      values[[i]] <- part_numbers(part, value)
      if (is.finite(sum(values[[i]]))) next
      if (exposure && part$role == "offset") value[value == -Inf] <- 0
      check_finite(value, part$label, data, what, kept)
    }
  }
  if (length(unseen)) warn_unseen_levels(unseen, what)
  list(numbers = values, n = length(kept), complete = complete, labels = labels)
}

# Where levels are `open`, an unordered input may have new ones.
part_codes <- function(part, value, what, open) {
  if (!is.null(part$areas)) return(area_codes(value, part, what))
  level_codes(value, part$levels, part$label, what, open && part$role == "input" && !part$ranked)
}

# For adding rows to a fit: the design with the levels that `data` brings to x after those that it has.
extend_levels <- function(design, data, what = "newdata") {
  columns <- new_columns(design, data, design$kernel_variables, what)
  for (i in which(design$roles == "input" & vapply(design$parts, is_unordered, NA))) {
    part <- design$parts[[i]]
    if (!is.null(part$areas)) next
    value <- part_value(part, columns, nrow(data), what)
    unseen <- attr(level_codes(value, part$levels, part$label, what, open = TRUE), "unseen")
    design$levels[[part$label]] <- design$parts[[i]]$levels <- c(part$levels, unseen)
  }
  design
}

# For adding the rows `x` to a fit.
extend_ranges <- function(design, x) {
  if (!is.null(design$ranges)) design$ranges <- column_ranges(rbind(design$ranges, x))
  design
}

# New rows that all lie this many spans of the data away from it, in some input, are likely to be in other units.
far_spans <- 10

warn_if_far <- function(design, x, exclude = NULL) {
  ranges <- design$ranges
  if (is.null(ranges) || !nrow(x)) return(invisible())
  spans <- ranges[2L, ] - ranges[1L, ]
  gaps <- function(values, j) abs(values - ranges[1L, j] - spans[j] / 2) - spans[j] / 2
  far <- which(gaps(x[1L, ], TRUE) > far_spans * spans)
  if (!length(far)) return(invisible())
  columns <- design$columns
  is_seen <- is_seen_column(design, exclude)
  far <- Filter(function(j) {
    # A place has one span, as its points may hardly vary along one of its axes.
    span <- max(spans[columns$input == columns$input[j]])
    is_seen[j] && !columns$categorical[j] && span > 0 && min(gaps(x[, j], j)) > far_spans * span
  }, far)
  if (!length(far)) return(invisible())
  sentences <- vapply(far, function(j) {
    words <- function(values) paste(format_input(design, j, unique(range(values))), collapse = " to ")
    paste0("`", columns$name[j], "` is ", words(x[, j]), " in `newdata`, but was ", words(ranges[, j]), " in the fit")
  }, "")
  sgp_warn(
    paste(utils::head(sentences, 5L), collapse = ". "), ". So far from the data, a prediction is little more than the ",
    "trend. Check the units and the coordinate system.",
    class = "sgp_far_warning"
  )
}

format_input <- function(design, j, values) {
  switch(column_part(design, j)$type,
    Date = format(.Date(values)),
    POSIXct = format(.POSIXct(values, "UTC"), usetz = TRUE),
    vapply(values, format, "", digits = 6L, big.mark = ",")
  )
}
