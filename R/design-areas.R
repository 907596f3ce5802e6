# The `neighbors` of s(), as a graph: the areas' `labels`, and the `edges`, with a row for each pair of neighbours.

read_areas <- function(neighbors, inputs, term, data = NULL) {
  if (length(inputs) > 1L) sgp_abort("`", term, "` has `neighbors`, and so takes one variable: the areas' labels.")
  if (inherits(neighbors, "sgp_areas")) return(neighbors)
  refuse <- function(...) sgp_abort("`neighbors` in `", term, "` ", ...)
  if (inherits(neighbors, "listw")) neighbors <- neighbors$neighbours
  links <- if (is.matrix(neighbors) || inherits(neighbors, "Matrix")) {
    matrix_links(neighbors, refuse)
  } else if (is.list(neighbors) && !inherits(neighbors, c("data.frame", "sfc"))) {
    list_links(neighbors, refuse)
  } else {
    refuse(
      "must be a square matrix with the areas' labels as its dimnames, or a list of each area's neighbours as ",
      "sf::st_touches() and spdep::poly2nb() give, not ", describe(neighbors), "."
    )
  }
  labels <- as_utf8(labels_from_polygons(links, inputs[[1L]], data) %||% links$labels)
  if (anyNA(labels) || anyDuplicated(labels)) {
    refuse("must label each area once, but has ", quote_text(unique(labels[is.na(labels) | duplicated(labels)])), ".")
  }
  # In order of label, so that the order of `neighbors` changes nothing.
  sorted <- sort(labels, method = "radix")
  from <- match(labels, sorted)[links$from]
  to <- match(labels, sorted)[links$to]
  key <- function(a, b) (a - 1) * length(labels) + b
  one_way <- which(!key(to, from) %in% key(from, to))[1L]
  if (!is.na(one_way)) {
    refuse(
      "has ", quote_text(sorted[to[one_way]]), " as a neighbour of ", quote_text(sorted[from[one_way]]),
      ", but not the other way round. Make it symmetric, as m | t(m) or spdep::make.sym.nb() does."
    )
  }
  kept <- which(from < to & !duplicated(key(from, to)))
  kept <- kept[order(from[kept], to[kept])]
  structure(list(labels = sorted, edges = cbind(from[kept], to[kept]) + 0), class = "sgp_areas")
}

# These two give the `labels`, and the positions among them that each link goes `from` and `to`.
matrix_links <- function(x, refuse) {
  labels <- rownames(x) %||% colnames(x)
  if (nrow(x) != ncol(x) || is.null(labels) || !setequal(labels, colnames(x) %||% labels)) {
    refuse("must be square, with the areas' labels as both its row names and its column names.")
  }
  if (!is.matrix(x) || is.numeric(x) || is.logical(x)) {
    at <- if (is.matrix(x)) which(x != 0, TRUE, FALSE) else Matrix::which(x != 0, arr.ind = TRUE)
  } else {
    refuse("must hold 0 and 1, or FALSE and TRUE, not ", type_words(x), ".")
  }
  if (anyNA(x) || any(x[at] != 1)) {
    refuse("must hold only 0 and 1, or FALSE and TRUE. For a matrix of weights `m`, give m > 0.")
  }
  list(labels = labels, from = at[, 1L], to = match(colnames(x) %||% labels, labels)[at[, 2L]])
}

list_links <- function(x, refuse) {
  labels <- as.character(names(x) %||% as_labels(attr(x, "region.id") %||% seq_along(x)))
  # spdep gives an island the neighbour 0.
  given <- lapply(unclass(x), function(own) if (is.numeric(own)) own[own != 0] else as.character(own))
  from <- rep(seq_along(given), lengths(given))
  given <- unlist(given[lengths(given) > 0L], use.names = FALSE)
  to <- match(given, if (is.character(given)) labels else seq_along(labels))
  if (anyNA(to)) {
    refuse(
      "lists ", quote_text(as.character(unique(given[is.na(to)]))), " as a neighbour, but has no such area. ",
      "Each element must hold positions in the list, or its names."
    )
  }
  list(labels = labels, from = from, to = to)
}

# sf and spdep label areas by row name. If those are the rows of `data`, each takes its value of `expr` instead. Row
# names may have been reset after sorting, so the polygons must bear this out: neighbours' bounding boxes meet.
labels_from_polygons <- function(links, expr, data) {
  if (!inherits(data, "sf") || !is.name(expr) || nrow(data) != length(links$labels)) return(NULL)
  rows <- match(links$labels, row.names(data))
  own <- as.character(as_labels(plain_column(.subset2(data, as.character(expr)))))[rows]
  if (anyNA(own) || anyDuplicated(own) || all(own %in% links$labels)) return(NULL)
  geometry <- .subset2(data, attr(data, "sf_column"))
  load_methods(geometry)
  boxes <- vapply(geometry, function(one) as.double(sf::st_bbox(one)), numeric(4L))[, rows, drop = FALSE]
  slack <- 1e-3 * stats::median(boxes[3:4, ] - boxes[1:2, ])
  if (isTRUE(all(boxes[1:2, links$from] <= boxes[3:4, links$to] + slack))) own
}

area_codes <- function(value, part, what) {
  codes <- level_codes(value, part$levels, part$label, what, open = TRUE)
  if (!is.null(attr(codes, "unseen"))) {
    sgp_abort(
      "`", expression_label(part$expr), "` in `", what, "` has ", quote_text(attr(codes, "unseen")), ", which is not ",
      "among the areas of `neighbors` (", quote_text(part$levels), "). Areas are matched by label. Give `neighbors` ",
      "every area, with the labels as the dimnames of a matrix or the names() of a list."
    )
  }
  codes
}

# For a map, if `data` is sf polygons: the `geometry` of each area that it has, and that area's `code`.
area_polygons <- function(part, data) {
  geometry <- if (inherits(data, "sf")) .subset2(data, attr(data, "sf_column"))
  is_polygons <- inherits(geometry, c("sfc_POLYGON", "sfc_MULTIPOLYGON", "sfc_GEOMETRY"))
  if (!is_polygons || !all(part$needs %in% names(data))) return(NULL)
  load_methods(geometry)
  codes <- match(as_utf8(as.character(value_or_null(run_part(part, .subset(data, part$needs))))), part$levels)
  rows <- which(!duplicated(codes) & !is.na(codes))
  rows <- rows[vapply(geometry[rows], inherits, NA, c("POLYGON", "MULTIPOLYGON"))]
  if (length(rows)) list(geometry = geometry[rows], code = codes[rows])
}
