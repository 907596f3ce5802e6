# Arithmetic on the core's sums (see Sums in src/model/model.h): `s` over the dense columns and, if a model has sparse
# ones, `cross` between the two and the `row`, `column` and `value` of the `sparse` entries.

# The sums of rows with noise alone, for a noise `sigma` times as large.
scaled_sums <- function(sums, sigma) {
  if (sigma == 1) return(sums)
  sums$s <- sums$s / sigma^2
  sums$log_det <- sums$log_det + 2 * sums$n * log(sigma)
  if (is.null(sums$cross)) return(sums)
  sums$cross <- sums$cross / sigma^2
  sums$sparse$value <- sums$sparse$value / sigma^2
  sums
}

# The model with columns for any further levels that the rows x have.
with_more_levels <- function(model, x) {
  for (i in seq_along(model$forms)) {
    model$forms[[i]]$levels <- as.integer(max(model$forms[[i]]$levels, x[, model$forms[[i]]$factor]))
  }
  model
}

# The sums of a model, with zeros in the columns that a `wider` one from with_more_levels() has besides.
widened_sums <- function(sums, model, wider) {
  places <- function(sparse, before, after) {
    counts <- c(before, columns_by_form(wider$forms, sparse), after)
    had <- c(before, columns_by_form(model$forms, sparse), after)
    list(kept = sequence(had, cumsum(counts) - counts + 1), count = sum(counts))
  }
  m <- inducing_count(model)
  dense <- places(FALSE, m, nrow(sums$s) - m - carried_columns(model$forms, FALSE))
  padded <- function(values, columns) {
    result <- matrix(0, dense$count, columns$count)
    result[dense$kept, columns$kept] <- values
    result
  }
  sums$s <- padded(sums$s, dense)
  if (is.null(sums$cross)) return(sums)
  sparse <- places(TRUE, 0, 0)
  sums$cross <- padded(sums$cross, sparse)
  sums$sparse[c("row", "column")] <- lapply(sums$sparse[c("row", "column")], function(at) sparse$kept[at])
  sums
}

# `a` plus `sign` times `b`. The `sparse` entries of the two can be at different places.
combine_sums <- function(a, b, sign = 1) {
  dense <- setdiff(names(a), "sparse")
  a[dense] <- Map(function(own, other) own + sign * other, a[dense], b[dense])
  if (is.null(a$sparse)) return(a)
  key <- function(entries) entries$row + ncol(a$cross) * as.double(entries$column)
  b$sparse$value <- sign * b$sparse$value
  at <- match(key(b$sparse), key(a$sparse))
  shared <- which(!is.na(at))
  a$sparse$value[at[shared]] <- a$sparse$value[at[shared]] + b$sparse$value[shared]
  a$sparse <- Map(c, a$sparse, subset_of(b$sparse, which(is.na(at))))
  a
}
