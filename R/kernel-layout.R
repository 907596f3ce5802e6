# A kernel bound to the columns of x. The layout is what the core reads:
#
#   leaves       each with its `type`, `label`, `inputs` and `by` (columns of x), the positions of its `parameters` in
#                the table, its `settings`, whether it `carries` the units of the response, and whether it is
#                `from_formula`
#   terms        the leaves of each product. A product of many sums stays one term, with its tree as "factors".
#   summands     the terms of each summand that the user wrote, by label
#   center, categorical   for each column of x

# Neighbours and `exclude` work term by term, so a product is multiplied out while it gives no more terms than this.
most_expanded_terms <- 8L

# `data` is from kernel_data(), and `scale` is the spread of the response.
bind_kernel <- function(kernel, data, center, scale) {
  design <- data$design
  summands <- if (identical(kernel$type, "sum")) kernel$parts else if (!is.null(kernel)) list(kernel)
  kernel <- assign_amplitudes(list(type = "sum", parts = c(summands, formula_kernels(design, kernel$formula_starts))))
  labels <- leaf_labels(kernel_leaves(kernel))
  kernel <- map_leaves(kernel, function(spec, position) {
    placed <- list(position, labels[position], leaf_columns(spec, data), by_column(spec, design))
    replace(spec, c("position", "label", "columns", "by_column"), placed)
  })
  specs <- kernel_leaves(kernel)
  check_inputs_seen(specs, data$columns)
  check_magnitudes(c(data$spread, scale), c(data$columns$name, NA))
  layout <- expand_summands(kernel)

  leaves <- tables <- vector("list", length(specs))
  count <- 0L
  for (i in seq_along(specs)) {
    bound <- bind_leaf(specs[[i]], specs[Find(function(term) i %in% term, layout$terms)], data, scale, count)
    if (length(specs) > 1L || "sigma" %in% bound$table$name) {
      bound$table$name <- paste0(labels[i], ".", bound$table$name, recycle0 = TRUE)
    }
    leaves[[i]] <- bound$leaf
    tables[[i]] <- bound$table
    count <- count + length(bound$table$name)
  }
  parameters <- do.call(bind_parameters, tables)
  logged <- parameters$link == "log"
  check_magnitudes(parameters$value[logged], parameters$name[logged])
  layout$leaves <- leaves
  layout$categorical <- data$columns$categorical
  layout$center <- replace(unname(center), layout$categorical, 0)
  list(layout = layout, parameters = parameters, scalable = is_scalable(kernel))
}

# `term` holds the leaves that it is multiplied with, and itself. Its parameters follow `offset` others.
bind_leaf <- function(spec, term, data, scale, offset) {
  seen <- unique(unlist(lapply(Filter(is_radial, term), `[[`, "columns")))
  spec$term_width <- max(sum(!data$constant[seen]), 1L)
  size <- 1 / by_size(spec, data)
  if (spec$carries) size <- size * scale / prod(vapply(term, partner_size, 0, data))
  bound <- leaf_record(spec$type)$bind(spec, spec$columns, data, size)

  tables <- bound$tables[lengths(bound$tables) > 0L]
  counts <- vapply(tables, function(table) length(table$name), 0L)
  positions <- Map(function(last, count) last - count + seq_len(count), offset + cumsum(counts), counts)
  positions$lengthscale <- positions$lengthscale[bound$lengthscale_index]
  table <- do.call(bind_parameters, unname(tables))
  table$leaf[] <- spec$position
  leaf <- list(
    type = spec$type, label = spec$label, inputs = spec$columns, by = spec$by_column, parameters = positions,
    settings = bound$settings, carries = spec$carries, chooses_smoothness = FALSE
  )
  leaf$from_formula <- spec$from_formula
  if (length(scaling_column(spec, data))) leaf$multiplier <- by_size(spec, data)
  fields <- bound$fields[lengths(bound$fields) > 0L]
  leaf[names(fields)] <- fields
  list(leaf = leaf, table = table)
}

# The columns of x that multiply a leaf, if any.
by_column <- function(spec, design) match(c(spec$slope, design$by[spec$by]), design$columns$name)

# A numeric `by`. Correlated coefficients each have a scale of their own.
scaling_column <- function(spec, data) {
  if (!is_correlated_group(spec)) spec$by_column[!data$columns$categorical[spec$by_column]]
}

# Its root mean square.
by_size <- function(spec, data) {
  column <- scaling_column(spec, data)
  size <- if (length(column)) root_mean_square(data$sorted[[column]]) else 1
  if (size > 0) size else 1
}

# By how much a leaf multiplies the one that carries the response's units. An estimated amplitude starts at 1.
partner_size <- function(spec, data) {
  size <- if (!spec$carries) leaf_record(spec$type)$given_size(spec, spec$columns, data)
  if (isTRUE(size > 0)) size * by_size(spec, data) else 1
}

# Whether the estimated parameters can multiply the whole kernel by any constant.
is_scalable <- function(kernel) {
  if (kernel$type == "sum") return(all(vapply(kernel$parts, is_scalable, NA)))
  if (kernel$type == "product") return(any(vapply(kernel$parts, is_scalable, NA)))
  amplitude <- leaf_record(kernel$type)$amplitude
  !is.null(amplitude) && is_estimated(kernel$parameters[[amplitude]])
}

# Marks the leaves that carry the units of the response, and fixes at 1 the amplitudes that a product cannot tell from
# its carrier's.
assign_amplitudes <- function(kernel, carry = TRUE) {
  if (is.null(kernel$parts)) {
    kernel$carries <- carry
  } else if (kernel$type == "sum") {
    kernel$parts <- lapply(kernel$parts, assign_amplitudes, carry)
  } else {
    scalable <- vapply(kernel$parts, is_scalable, NA)
    anchored <- lapply(kernel$parts, anchor)
    carrier <- c(which(vapply(anchored, is_scalable, NA)), which(scalable), 1L)[1L]
    spare <- scalable & seq_along(scalable) != carrier
    kernel$parts[spare] <- anchored[spare]
    kernel$parts <- Map(assign_amplitudes, kernel$parts, carry & seq_along(scalable) == carrier)
  }
  kernel
}

anchor <- function(kernel) {
  if (kernel$type == "sum") {
    first <- which.min(vapply(kernel$parts, function(part) is_scalable(anchor(part)), NA))
    kernel$parts[[first]] <- anchor(kernel$parts[[first]])
  } else if (kernel$type == "product") {
    kernel$parts <- lapply(kernel$parts, anchor)
  } else if (identical(leaf_record(kernel$type)$amplitude, "sd")) {
    kernel$parameters$sd <- kernel$parameters$sd %||% 1
  }
  kernel
}

# The columns of x that a leaf sees, with the categorical ones last.
leaf_columns <- function(spec, data) {
  columns <- data$columns
  takes <- leaf_record(spec$type)$takes
  seen <- if (isTRUE(spec$from_formula)) {
    columns$name %in% spec$inputs
  } else if (!any(columns$is_input)) {
    sgp_abort(
      "`kernel` has no inputs to see, as the formula has only groups and s() terms. Add an input, drop `kernel`, ",
      "or give it to a term, as in s(u, kernel = kernel_se())."
    )
  } else if (is.null(spec$inputs)) {
    columns$is_input & (takes != "numeric" | !columns$categorical)
  } else {
    named <- columns$is_input & named_columns(spec$inputs, columns)
    # An input that the user names brings its mark of missing values. A `part` of the default kernel names its own.
    brings_marks <- takes != "levels" && is.null(spec$part)
    named | brings_marks & columns$name %in% columns$name[columns$marks %in% columns$term[named]]
  }
  if (takes == "numeric" && (!any(seen) || any(seen & columns$categorical))) {
    abort_numeric_only(spec$type, columns$name[columns$categorical & if (any(seen)) seen else columns$is_input])
  }
  if (takes == "levels" && is.null(data$design$levels[[columns$term[seen][1L]]])) {
    sgp_abort("`", spec$inputs, "` is numeric, but kernel_", spec$type, "() needs a factor. Convert it with factor().")
  }
  c(which(seen & !columns$categorical), which(seen & columns$categorical))
}

named_columns <- function(names, columns) {
  unknown <- setdiff(names, c(columns$term[columns$is_input], columns$name[columns$is_input]))
  if (length(unknown)) {
    sgp_abort(
      enumerate(unknown), " is named as a kernel's input, but is not among those of the formula (",
      enumerate(unique(columns$term[columns$is_input])), "). Add it there, or correct the name."
    )
  }
  columns$term %in% names | columns$name %in% names
}

# A factor that no kernel can see would be dropped without a word.
check_inputs_seen <- function(specs, columns) {
  unseen <- setdiff(which(columns$is_input), unlist(lapply(specs, `[`, c("columns", "by_column"))))
  wants_all <- Filter(function(spec) is.null(spec$inputs), specs)
  if (length(unseen) && length(wants_all)) abort_numeric_only(wants_all[[1L]]$type, columns$name[unseen])
  if (length(unseen) && all(vapply(specs, function(spec) isTRUE(spec$from_formula), NA))) {
    sgp_abort(
      "`kernel` is from a fit without bare inputs, and cannot see ", enumerate(columns$name[unseen]), ". Drop it."
    )
  }
}

abort_numeric_only <- function(type, names) {
  sgp_abort(
    enumerate(names), " is categorical, but kernel_", type, "() takes numeric inputs only. ",
    "Move it to `basis`, or give it to another kernel such as kernel_se()."
  )
}

expand_summands <- function(kernel) {
  summands <- kernel$parts
  terms <- lapply(summands, function(summand) {
    lapply(expand_node(summand), function(factors) {
      if (any(vapply(factors, is.list, NA))) structure(unlist(factors), factors = factors) else unlist(factors)
    })
  })
  positions <- Map(function(last, count) last - count + seq_len(count), cumsum(lengths(terms)), lengths(terms))
  names(positions) <- vapply(summands, function(summand) {
    summand$summand %||% write_kernel(summand, function(leaf) leaf$label)
  }, "")
  list(terms = do.call(c, terms), summands = positions)
}

# A list of terms, each a list of factors. A factor is a leaf's position, or a sum as a list of such products.
expand_node <- function(node) {
  if (is.null(node$parts)) return(list(list(node$position)))
  parts <- lapply(node$parts, expand_node)
  if (node$type == "sum") return(do.call(c, parts))
  if (prod(lengths(parts)) > most_expanded_terms && sum(lengths(parts) > 1L) > 1L) return(list(parts))
  Reduce(function(left, right) do.call(c, lapply(left, function(term) lapply(right, function(x) c(term, x)))), parts)
}

# The kernel's layout and parameters from a fit of format 1, which numbered the smoothnesses and kept less of the table.
migrate_kernel <- function(fit) {
  layout <- fit$model$layout
  layout$categorical <- fit$design$columns$categorical
  layout$leaves <- lapply(layout$leaves, function(old) {
    positions <- list(lengthscale = old$lengthscales, sd = old$sd)
    positions[[if (old$type == "periodic") "period" else "shape"]] <- old$shape
    leaf <- c(old[c("type", "label", "inputs", "carries", "chooses_smoothness")], list(by = integer()))
    c(leaf, list(parameters = positions), if (old$type == "matern") list(nu = c(Inf, 0.5, 1.5, 2.5)[old$family]))
  })
  theta <- unname(fit$model$theta)
  old <- subset_parameters(fit$parameters, seq_along(theta))
  table <- utils::modifyList(lapply(parameter_defaults, rep_len, length(theta)), old)
  carries <- vapply(layout$leaves, `[[`, NA, "carries")[old$leaf]
  table$power <- carries * ((old$role == "sd") - (old$role == "inverse_slope"))
  table$role[old$role %in% c("sd", "inverse_slope")] <- "amplitude"
  table$role[old$role %in% c("alpha", "roughness")] <- "shape"
  table[c("value", "start")] <- list(ifelse(old$fixed, theta, NA_real_), theta)
  list(layout = layout, parameters = table)
}
