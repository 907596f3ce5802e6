# What is settled on all rows once the design is: their count, the means and ranges of the inputs, and the conditioning
# of the basis. A column can be aliased in any sample and not in the whole, so each piece adds to a QR factor of [H y]
# less a `shift`.

measure_rows <- function(job, design, observation, shift) {
  total <- NULL
  for (place in job$pieces) {
    total <- add_measures(total, visit_piece(job, place, function(piece) {
      built <- piece_rows(job, piece, design, observation)
      if (!nrow(built$x)) return(NULL)
      stacked <- cbind(built$h, built$response, deparse.level = 0L)
      factor <- core_upper_factor(centered_basis(stacked, shift))
      list(n = as.double(nrow(stacked)), x = colSums(built$x), corners = column_ranges(built$x), factor = factor)
    }))
  }
  total
}

add_measures <- function(total, more) {
  if (is.null(total) || is.null(more)) return(total %||% more)
  list(
    n = total$n + more$n, x = total$x + more$x, corners = column_ranges(rbind(total$corners, more$corners)),
    factor = core_upper_factor(rbind(total$factor, more$factor))
  )
}

# A few rows with the same mean cross-products as the n rows that gave `factor`, and a first column of ones if theirs
# was. The basis is conditioned by these alone, so it follows the same rules as in memory.
equivalent_rows <- function(factor, n, intercept) {
  count <- nrow(factor)
  rotation <- qr.Q(qr(cbind(1, diag(count)[, -1L, drop = FALSE])))
  rows <- rotation %*% factor * sqrt(count / n)
  if (intercept) {
    rows <- rows * sign(rows[1L, 1L])
    rows[, 1L] <- 1
  }
  unname(rows)
}
