# sf polygons as the points that fill them.

has_polygons <- function(data) {
  if (!inherits(data, "sf")) return(FALSE)
  load_methods(.subset2(data, attr(data, "sf_column")))
  types <- as.character(sf::st_geometry_type(data))
  length(types) > 0L && all(types %in% c("POLYGON", "MULTIPOLYGON"))
}

# The `data` of the points, with the `polygon` that each is in and its `share` of it, and the polygons' `areas`.
fill_polygons <- function(design, polygons, coords) {
  shapes <- sf::st_geometry(polygons)
  crs <- sf::st_crs(shapes)
  # Areas and intersections on the sphere take longitude first, whatever the session's order.
  if (is_north_first(crs)) shapes <- sf::st_set_crs(shapes * matrix(c(0, 1, 1, 0), 2L), crs)
  session_order <- sf::st_axis_order(FALSE)
  on.exit(sf::st_axis_order(session_order))
  count <- min(max(1e5 / length(shapes), 100), 1e4)
  filled <- lapply(seq_along(shapes), function(i) fill_polygon(shapes[i], count))
  polygon <- rep(seq_along(filled), vapply(filled, nrow, 1L))
  filled <- do.call(rbind, filled)
  if (!length(polygon)) sgp_abort("`newdata` has only empty polygons, which have no area to average over.")
  columns <- lapply(.subset(polygons, intersect(design$variables, names(polygons))), function(column) {
    if (!inherits(column, "sfc")) slice(column, polygon)
  })
  place <- place_columns(design, filled[, 1:2, drop = FALSE], crs, coords) %||% sgp_abort(
    "`newdata` holds polygons, but the fit has no sf points or sgp_sphere() that says where they lie. ",
    "Name its two coordinates, as in coords = c(\"x\", \"y\")."
  )
  columns[names(place)] <- place
  list(
    data = new_frame(Filter(Negate(is.null), columns), seq_along(polygon)), polygon = polygon, share = filled[, 3L],
    areas = as.double(sf::st_area(shapes))
  )
}

# A matrix of x, y and share: the centres of about `count` equal cells. Each part of a multipolygon has its own grid, so
# that far islands do not thin it.
fill_polygon <- function(shape, count) {
  if (sf::st_is_empty(shape)) return(matrix(0, 0L, 3L))
  parts <- sf::st_cast(shape, "POLYGON")
  areas <- as.double(sf::st_area(parts))
  shares <- if (sum(areas) > 0) areas / sum(areas) else rep(1 / length(parts), length(parts))
  do.call(rbind, lapply(seq_along(parts), function(i) {
    xy <- grid_within(parts[i], max(count * shares[i], 4))
    size <- if (isTRUE(sf::st_is_longlat(shape))) cospi(xy[, 2L] / 180) else rep(1, nrow(xy))
    cbind(xy, shares[i] * size / sum(size))
  }))
}

grid_within <- function(polygon, count) {
  outline <- sf::st_coordinates(polygon)[, 1:2]
  on_sphere <- isTRUE(sf::st_is_longlat(polygon)) && sf::sf_use_s2()
  box <- if (on_sphere) spherical_box(polygon) else apply(outline, 2L, range)
  sides <- box[2L, ] - box[1L, ]
  from_west <- function(xy, west) if (on_sphere) cbind(west + (xy[, 1L] - west) %% 360, xy[, 2L]) else xy
  # Longitudes keep the polygon's own convention.
  west <- if (max(abs(outline[, 1L])) > 180) min(outline[, 1L]) else -180
  # A thin polygon fills little of its box, and gets a finer grid.
  for (tried in if (all(sides > 0)) count * c(1.5, 8, 40)) {
    steps <- pmin(ceiling(sides / sqrt(prod(sides) / tried)), tried)
    xy <- as.matrix(expand.grid(lapply(1:2, function(j) box[1L, j] + sides[j] * (seq_len(steps[j]) - 0.5) / steps[j])))
    # sf warns of longitudes past 180.
    inside <- sf::st_intersects(polygon, as_points(from_west(xy, -180), sf::st_crs(polygon)))[[1L]]
    if (length(inside) >= count / 8 && tried > 8 * count || length(inside) >= count / 2) {
      return(from_west(xy[inside, , drop = FALSE], west))
    }
  }
  # One that is thinner still is as good as its outline.
  from_west(points_along(from_west(outline, box[1L, 1L] - 1e-6), count), west)
}

# On the sphere an edge bulges past its ends, and a polygon may hold a pole or cross the date line.
spherical_box <- function(polygon) {
  bounds <- s2::s2_bounds_rect(sf::st_as_s2(polygon))
  cbind(c(bounds$lng_lo, bounds$lng_hi + 360 * (bounds$lng_hi < bounds$lng_lo)), c(bounds$lat_lo, bounds$lat_hi))
}

points_along <- function(path, count) {
  distance <- c(0, cumsum(sqrt(rowSums(diff(path)^2))))
  if (max(distance) == 0) return(path[1L, , drop = FALSE])
  at <- max(distance) * (seq_len(count) - 0.5) / floor(count)
  apply(path, 2L, function(values) stats::approx(distance, values, at, ties = "ordered")$y)
}

# The fit's variables for points at `xy` in the reference system `crs`, or NULL if it does not say which hold a place.
place_columns <- function(design, xy, crs, coords) {
  if (!is.null(coords)) {
    if (!is.character(coords) || length(unique(coords)) != 2L || !all(coords %in% design$variables)) {
      sgp_abort(
        "`coords` must name two variables of the fit (", enumerate(design$variables), "), not ", describe(coords), "."
      )
    }
    return(stats::setNames(matrix_columns(xy), coords))
  }
  geometry <- names(Filter(function(source) !is.null(source$crs), design$sources))
  if (length(geometry) == 1L) {
    return(stats::setNames(list(cell_coordinates(xy, crs, design$sources[[geometry]]$crs, geometry)), geometry))
  }
  degrees <- unique(unlist(lapply(design$parts, sphere_variables)))
  if (length(degrees) != 2L) return(NULL)
  if (is.na(crs)) abort_no_crs(toString(degrees), "newdata")
  stats::setNames(matrix_columns(project_coordinates(xy, sf::st_crs(crs), 4326, toString(degrees))), degrees)
}

# The two variables of sgp_sphere(lon, lat), if both are bare names.
sphere_variables <- function(part) {
  if (!part$sphere || !is.call(part$expr) || !"sgp_sphere" %in% as.character(part$expr[[1L]])) return(NULL)
  arguments <- as.list(match.call(sgp_sphere, part$expr))[c("lon", "lat")]
  if (all(vapply(arguments, is.name, NA))) vapply(arguments, as.character, "", USE.NAMES = FALSE)
}
