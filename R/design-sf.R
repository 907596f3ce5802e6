# sf points are kept as a plain matrix of two coordinates, and their reference system as text, so that a fit needs sf
# only to read new sf data.

geometry_crs <- function(points, name) {
  crs <- known_crs(points, name, "data")
  degrees <- isTRUE(sf::st_is_longlat(crs))
  # A few geographic systems count in grads.
  if (degrees && !identical(tolower(crs$units_gdal), "degree")) crs <- sf::st_crs(4326)
  list(wkt = crs$wkt, degrees = degrees)
}

known_crs <- function(points, name, what) {
  if (!requireNamespace("sf", quietly = TRUE)) {
    sgp_abort("The geometry `", name, "` needs the sf package, which is not installed. Run install.packages(\"sf\").")
  }
  crs <- sf::st_crs(points)
  if (is.na(crs)) {
    sgp_abort(
      "Points need a coordinate reference system, to tell degrees from metres, but `", name, "` in `", what,
      "` has none. Set it with sf::st_set_crs(); longitude and latitude are usually 4326."
    )
  }
  crs
}

point_coordinates <- function(points, crs, name, what) {
  own <- known_crs(points, name, what)
  coordinates <- matrix(NA_real_, length(points), 2L, dimnames = list(NULL, c("X", "Y")))
  present <- seq_along(points)
  if (!inherits(points, "sfc_POINT")) {
    present <- which(!sf::st_is_empty(points))
    points <- points[present]
    check_points(points, name, what)
  }
  if (!length(present)) return(coordinates)
  if (!identical(own$wkt, crs$wkt)) points <- transform_points(points, crs, name, what)
  coordinates[present, ] <- sf::st_coordinates(points)[, 1:2]
  coordinates
}

check_points <- function(points, name, what) {
  others <- setdiff(as.character(sf::st_geometry_type(points)), "POINT")
  if (length(others)) {
    sgp_abort(
      "Geometry must be points to serve as an input, but `", name, "` in `", what, "` holds ", enumerate(others, ""),
      ". Reduce it with sf::st_centroid(), or leave it out of the formula."
    )
  }
}

transform_points <- function(points, crs, name, what) {
  tryCatch(sf::st_transform(points, sf::st_crs(crs$wkt)), error = function(e) {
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
      "Geometry is an input by its name alone, but `", label, "` computes on it. Write ", enumerate(used),
      " in the formula, or make the result a column of the data."
    )
  }
}
