# Places: longitude and latitude on the sphere, and sf points.

#' Longitude and latitude as one input
#'
#' Places points on a sphere of radius \eqn{R} = 6371.0088 km, the Earth's mean radius:
#' \deqn{R (\cos\phi \cos\lambda, \cos\phi \sin\lambda, \sin\phi)}{R (cos(lat) cos(lon), cos(lat) sin(lon), sin(lat))}
#' for longitude \eqn{\lambda}{lon} and latitude \eqn{\phi}{lat}. In the formula of [sgp_fit()] the three coordinates
#' are one input with one length scale, in km, and nothing special happens at the poles or the date line.
#'
#' Distances are chordal: straight lines through the sphere. Every kernel is positive definite under them, which the
#' smooth kernels are not under great-circle distance. The two differ by 0.1% at 1,000 km.
#'
#' The geometry column of `sf` points needs no `sgp_sphere()`: name it in the formula, and degrees are converted. A
#' third coordinate is a further input with its own length scale. Points without a reference system are planar, and are
#' refused if their coordinates could be degrees. Coordinates are read in the order that `sf::st_axis_order()` says.
#'
#' For points in one region, `basis = "linear"` and `"quadratic"` are trends in km east and north of its middle. For
#' points all over the globe, `"linear"` is linear in the three coordinates and `"quadratic"` is refused.
#'
#' @param lon Numeric vector of longitudes in degrees east, in any convention, such as -180 to 180 or 20 to 380.
#' @param lat Numeric vector of latitudes in degrees north, from -90 to 90, as long as `lon`.
#' @return A numeric matrix with a row per point and columns `x_km`, `y_km` and `z_km`. [sgp_fit()] knows the input by
#'   these names. A point with a missing coordinate has a row of `NA`.
#' @examples
#' # London to Paris, in km
#' dist(sgp_sphere(lon = c(-0.13, 2.35), lat = c(51.51, 48.86)))
#'
#' sgp_fit(depth ~ sgp_sphere(long, lat), quakes[1:200, ])
#' @export
sgp_sphere <- function(lon, lat) {
  lon <- as_degrees(lon, "lon", -720, 720)
  lat <- as_degrees(lat, "lat", -90, 90)
  if (length(lon) != length(lat)) {
    sgp_abort("`lon` and `lat` must have the same length, not ", length(lon), " and ", length(lat), ".")
  }
  lat[is.na(lon)] <- NA
  from_axis <- earth_radius_km * cospi(lat / 180)
  xyz <- c(from_axis * cospi(lon / 180), from_axis * sinpi(lon / 180), earth_radius_km * sinpi(lat / 180))
  matrix(xyz, ncol = 3L, dimnames = list(NULL, sphere_axes))
}

earth_radius_km <- 6371.0088

# Column names, unlike a class, survive subsetting and storage in a data frame.
sphere_axes <- c("x_km", "y_km", "z_km")

as_degrees <- function(x, name, lower, upper) {
  if (!is.numeric(x) && !is_all_missing(x)) {
    sgp_abort("`", name, "` must be numeric, in decimal degrees, not ", describe(x), ".")
  }
  x <- as.double(x)
  # Grids built by arithmetic overshoot a pole or the date line by rounding.
  outside <- which(x < lower - 1e-9 | x > upper + 1e-9)
  if (length(outside)) {
    sgp_abort(
      "`", name, "` must be in degrees from ", lower, " to ", upper, ", but holds ", x[outside[1]], ". ",
      "Check that longitude comes first; projected coordinates are ordinary inputs and need no sgp_sphere()."
    )
  }
  x
}

# The matrix that takes points on the sphere to km east and north in the plane that touches their middle, and keeps any
# further columns. NULL if the points are too widely spread for a plane.
tangent_plane <- function(points) {
  up <- colMeans(points[, 1:3, drop = FALSE])
  up <- up / sqrt(sum(up^2))
  if (!isTRUE(all(points[, 1:3, drop = FALSE] %*% up > earth_radius_km * cospi(1 / 3)))) return(NULL)
  lon <- atan2(up[[2L]], up[[1L]])
  plane <- diag(ncol(points))[, -1L]
  plane[1:3, 1:2] <- c(-sin(lon), cos(lon), 0, -up[[3L]] * c(cos(lon), sin(lon)), sqrt(sum(up[1:2]^2)))
  colnames(plane) <- c("east_km", "north_km", colnames(points)[-(1:3)])
  plane
}

# sf points are kept as a plain matrix of coordinates, and their reference system as text, so that a fit needs sf only
# to read new sf data. They have a `height` if their third coordinate varies.
geometry_crs <- function(points, name) {
  load_methods(points)
  crs <- sf::st_crs(points)
  coordinates <- sf_coordinates(points, name, "data")
  height <- length(unique(stats::na.omit(coordinates[, "Z"]))) > 1L
  if (is.na(crs)) {
    lon <- coordinates[, "X"]
    if (all(lon >= -180, lon <= 360, abs(coordinates[, "Y"]) <= 90, na.rm = TRUE)) abort_no_crs(name, "data")
    return(list(wkt = NA_character_, degrees = FALSE, height = height))
  }
  degrees <- isTRUE(sf::st_is_longlat(crs))
  # A few geographic systems count in grads.
  if (degrees && !identical(tolower(crs$units_gdal), "degree")) crs <- sf::st_crs(4326)
  list(wkt = crs$wkt, degrees = degrees, height = height)
}

abort_no_crs <- function(name, what) {
  sgp_abort(
    "`", name, "` in `", what, "` has no coordinate reference system, so degrees cannot be told from metres. ",
    "Set it with sf::st_set_crs(); longitude and latitude are usually 4326."
  )
}

# The columns that a geometry gives as a term.
geometry_call <- function(name, crs) {
  if (!crs$degrees) return(name)
  place <- bquote(sgp_sphere(.(name)[, 1L], .(name)[, 2L]))
  if (crs$height) bquote(cbind(.(place), Z = .(name)[, 3L])) else place
}

# Coordinates in the fit's reference system `crs`.
point_coordinates <- function(points, crs, name, what) {
  load_methods(points)
  if (needs_transform(sf::st_crs(points), crs, name, what) && length(points)) {
    points <- transforming(sf::st_transform(points, sf::st_crs(crs$wkt)), name, what)
  }
  coordinates <- sf_coordinates(points, name, what)
  if (!isTRUE(crs$height)) return(coordinates[, 1:2, drop = FALSE])
  if (all(is.na(coordinates[, "Z"])) && !all(is.na(coordinates))) abort_no_height(name, what)
  coordinates
}

# The same for a matrix of the centres of a grid's cells, in the system `own`.
cell_coordinates <- function(centres, own, crs, name) {
  if (isTRUE(crs$height)) abort_no_height(name, "newdata")
  own <- sf::st_crs(own)
  if (!needs_transform(own, crs, name, "newdata")) return(unname(centres))
  project_coordinates(centres, own, crs$wkt, name)
}

project_coordinates <- function(xy, from, to, name) {
  transforming(
    sf::sf_project(from, sf::st_crs(to), xy, keep = TRUE, warn = FALSE, authority_compliant = FALSE), name, "newdata"
  )
}

abort_no_height <- function(name, what) {
  sgp_abort("`", name, "` in `", what, "` has no Z coordinate, which is an input of the fit. Give sf points as XYZ.")
}

needs_transform <- function(own, crs, name, what) {
  if (is.na(own) && !is.na(crs$wkt)) abort_no_crs(name, what)
  if (is.na(crs$wkt) && isTRUE(sf::st_is_longlat(own))) {
    sgp_abort(
      "`", name, "` in `", what, "` is in degrees, but the fit's points were planar and had no reference system to ",
      "convert to. Transform it to theirs with sf::st_transform()."
    )
  }
  !is.na(crs$wkt) && !identical(own$wkt, crs$wkt)
}

# East, north and height as X, Y and Z, with NA where a point is empty or has no Z.
sf_coordinates <- function(points, name, what) {
  coordinates <- matrix(NA_real_, length(points), 3L, dimnames = list(NULL, c("X", "Y", "Z")))
  present <- seq_along(points)
  if (!inherits(points, "sfc_POINT")) {
    present <- which(!sf::st_is_empty(points))
    points <- points[present]
    check_points(points, name, what)
  }
  if (!length(present)) return(coordinates)
  stored <- sf::st_coordinates(points)
  if (is_north_first(sf::st_crs(points))) colnames(stored)[1:2] <- c("Y", "X")
  axes <- intersect(colnames(coordinates), colnames(stored))
  coordinates[present, axes] <- stored[, axes]
  coordinates
}

# Under st_axis_order(TRUE), sf stores coordinates in their system's own order, which for 4326 is latitude first.
# Loading terra overrides that for the whole session, so sf is asked what it does.
is_north_first <- function(crs) {
  if (!sf::st_axis_order() || !isTRUE(sf::st_crs(crs)$yx)) return(FALSE)
  on_equator <- sf::st_transform(sf::st_sfc(sf::st_point(c(1e6, 0)), crs = 3857), 4326)
  abs(on_equator[[1L]][1L]) < 1
}

# The inverse of sf_coordinates().
as_points <- function(xy, crs) {
  if (is_north_first(crs)) xy[, 1:2] <- xy[, 2:1]
  sf::st_geometry(sf::st_as_sf(as.data.frame(xy), coords = seq_len(ncol(xy)), crs = crs))
}

check_points <- function(points, name, what) {
  others <- setdiff(as.character(sf::st_geometry_type(points)), "POINT")
  if (length(others)) {
    sgp_abort(
      "`", name, "` in `", what, "` holds ", enumerate(others, ""), ", but an input's geometry must be points. ",
      "Reduce it with sf::st_centroid(), or leave it out of the formula."
    )
  }
}

transforming <- function(code, name, what) {
  tryCatch(code, error = function(e) {
    sgp_abort(
      "`", name, "` in `", what, "` must be convertible to the reference system of the fit, but sf reports: ",
      conditionMessage(e)
    )
  })
}

# A function of the coordinates would make degrees planar.
check_whole_geometry <- function(label, geometry) {
  used <- names(Filter(Negate(is.null), geometry))
  if (length(used)) {
    sgp_abort(
      "`", label, "` computes on geometry, which is an input by its name alone. Write ", enumerate(used),
      " in the formula, or make the result a column of the data."
    )
  }
}
