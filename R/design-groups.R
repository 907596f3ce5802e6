# Group terms such as (1 + x | g). Each term left of the bar is a "slope" part (R/design-slopes.R), and a group's
# `coding` turns their columns into those of model.matrix().

# The independent effects of a group term. Each has the `factors` that make its groups, whether it has an `intercept`,
# its `slopes` as lists of variables, and for each of those whether terms() would give it `contrasts`.
group_effects <- function(term) {
  sides <- lapply(as.list(term)[-1L], function(side) value_or_null(stats::terms(new_formula(NULL, side, baseenv()))))
  intercept <- isTRUE(attr(sides[[1L]], "intercept") == 1L)
  slopes <- term_factors(sides[[1L]])
  groupings <- term_factors(sides[[2L]])
  nested <- vapply(unlist(c(slopes, groupings)), function(expr) is_group_term(expr) || is_smooth_term(expr), NA)
  if (!intercept && !length(slopes) || !length(groupings) || any(nested)) {
    sgp_abort(
      "`", expression_label(term), "` is not a group term. Write it as (1 | g), (0 + x | g), (1 + x | g), (1 | a/b) ",
      "or (1 | a:b). For a logical or, use I()."
    )
  }
  effect <- function(left, intercept, slopes, contrasts) {
    list(left = left, intercept = intercept, slopes = slopes, contrasts = contrasts, splits = call_name(term) == "||")
  }
  effects <- if (call_name(term) == "|" && length(slopes)) {
    codes <- attr(sides[[1L]], "factors")
    list(effect(term[[2L]], intercept, slopes, lapply(seq_along(slopes), function(j) codes[codes[, j] > 0L, j] == 1L)))
  } else {
    c(
      if (intercept) list(list(intercept = TRUE)),
      lapply(slopes, function(slope) effect(call("+", 0, join(slope, ":")), FALSE, list(slope), list(FALSE)))
    )
  }
  is_nested <- "/" %in% all.names(term[[3L]])
  do.call(c, lapply(groupings, function(factors) lapply(effects, c, list(factors = factors, is_nested = is_nested))))
}

effect_slopes <- function(effects) unique(do.call(c, lapply(effects, `[[`, "slopes")))

effect_groupings <- function(effects) unique(lapply(effects, `[[`, "factors"))

# For each independent effect: its `label`; its `group` and `slope` columns of x; the `variables` that it reads; the
# `coding`, with cbind(1, slopes) %*% coding as its model matrix; and any `cells` from full_cells().
describe_groups <- function(effects, shared, columns) {
  groups <- lapply(effects, function(effect) {
    grouping <- join(effect$factors, ":")
    group <- shared_part(shared, "group", grouping)
    parts <- lapply(effect$slopes, function(slope) shared_part(shared, "slope", join(slope, ":")))
    slopes <- lapply(parts, part_columns, columns)
    blocks <- coding_blocks(effect, parts)
    describe <- function(left, slope, coding, cells = NULL) {
      if (ncol(coding) == 1L) left <- if (length(slope)) paste("0 +", slope[1L]) else "1"
      list(
        label = paste0("(", left, " | ", expression_label(grouping), ")"), group = part_columns(group, columns),
        slope = slope, variables = needed_variables(c(parts, list(group))), coding = coding, cells = cells,
        is_nested = effect$is_nested
      )
    }
    coding <- block_diagonal(c(list(cbind(`(Intercept)` = 1)[, effect$intercept, drop = FALSE]), blocks))
    if (!isTRUE(effect$splits) || length(factor_labels(parts[[1L]]))) {
      cells <- full_cells(effect, parts, slopes, blocks)
      return(list(describe(expression_label(effect$left), unlist(slopes), coding, cells)))
    }
    lapply(seq_len(ncol(coding)), function(j) describe(NULL, slopes[[1L]][j], coding[c(1L, j + 1L), j, drop = FALSE]))
  })
  groups <- do.call(c, groups) %||% list()
  groups[!duplicated(vapply(groups, `[[`, "", "label"))]
}

factor_labels <- function(part) unlist(lapply(part$codings, function(coding) if (length(coding$levels)) coding$label))

# For each slope, the matrix that takes its columns to those of model.matrix().
coding_blocks <- function(effect, parts) {
  contrasts <- effect$contrasts
  # Without an intercept, the first factor keeps all its levels.
  first <- Position(function(part) length(factor_labels(part)) > 0L, parts)
  if (!effect$intercept && !is.na(first) && any(contrasts[[first]])) {
    contrasts[[first]][factor_labels(parts[[first]])[1L] == vapply(parts[[first]]$codings, `[[`, "", "label")] <- FALSE
  }
  Map(function(part, contrasts) {
    codings <- part$codings %||% list(list(label = expression_label(part$expr), suffixes = part$suffixes))
    blocks <- Map(function(coding, has_contrasts) {
      block <- if (has_contrasts) coding$contrasts
      block <- block %||% structure(diag(length(coding$suffixes)), dimnames = list(NULL, coding$suffixes))
      structure(block, dimnames = list(NULL, paste0(coding$label, colnames(block))))
    }, codings, contrasts)
    product <- Reduce(function(a, b) kronecker(b, a), blocks)
    structure(product, dimnames = list(NULL, crossed_names(lapply(blocks, colnames))))
  }, parts, contrasts)
}

block_diagonal <- function(blocks) {
  rows <- rep(seq_along(blocks), vapply(blocks, nrow, 0L))
  columns <- rep(seq_along(blocks), vapply(blocks, ncol, 0L))
  result <- matrix(0, length(rows), length(columns), dimnames = list(NULL, unlist(lapply(blocks, colnames))))
  for (i in seq_along(blocks)) result[rows == i, columns == i] <- blocks[[i]]
  result
}

# The largest term of factors alone whose every cell has an effect of its own: its indicator `columns` of x, and the
# `coefficients` that together say the same. Beside an intercept it must hold all such factors, or their order would
# decide which is chosen.
full_cells <- function(effect, parts, slopes, blocks) {
  owner <- rep(c(0L, seq_along(blocks)), c(effect$intercept, vapply(blocks, ncol, 0L)))
  factors <- lapply(parts, factor_labels)
  pure <- which(lengths(factors) == lengths(effect$slopes))
  for (term in pure[order(-lengths(slopes[pure]))]) {
    margins <- Filter(function(other) all(factors[[other]] %in% factors[[term]]), pure)
    coefficients <- which(owner %in% c(0L, margins))
    if (length(coefficients) == length(slopes[[term]]) && (!effect$intercept || setequal(margins, pure))) {
      return(list(columns = slopes[[term]], coefficients = coefficients))
    }
  }
}

group_part <- function(design, group) column_part(design, group$group)

# With more levels than this, a t test on them is as good as a z test.
few_levels <- 50L

# Whether a coefficient is learnt from the differences among a group's few levels, however many rows there are: the
# group has slopes, or a column of h is constant within its levels. The intercept counts only if it is alone.
rests_on_few_levels <- function(design, x, h) {
  if (design$intercept && ncol(h) > 1L) h <- h[, -1L, drop = FALSE]
  any(vapply(design$groups, function(group) {
    if (length(group_part(design, group)$levels) > few_levels || !ncol(h)) return(FALSE)
    codes <- x[, match(group$group, design$columns$name)]
    length(group$slope) > 0L || any(colSums(h != h[match(codes, codes), , drop = FALSE]) == 0)
  }, NA))
}

# A group as fits of format 2 saved it, when each had one coefficient.
migrate_group <- function(group) {
  coding <- matrix(c(if (length(group$slope)) 0, 1), dimnames = list(NULL, group$slope %||% "(Intercept)"))
  c(group, list(coding = coding, is_nested = FALSE))
}
