# Predicting on the cells of a terra or stars grid, whose layers and coordinates are the variables.

is_grid <- function(x) inherits(x, c("SpatRaster", "stars"))

# A grid like `grid`, with a layer for each column that `predict_rows(cells)` gives.
predict_grid <- function(design, grid, predict_rows) {
  if (inherits(grid, "stars_proxy")) grid <- stars::st_as_stars(grid)
  is_stars <- inherits(grid, "stars")
  layers <- prediction_layers(predict_rows(grid_rows(design, grid)$data))
  if (is_stars) return(stars::st_as_stars(lapply(layers, array, dim(grid)), dimensions = stars::st_dimensions(grid)))
  terra::rast(grid, nlyrs = length(layers), names = names(layers), vals = do.call(cbind, layers))
}

# The `layers` and `coordinates` of the cells as columns, the names of the two `axes` in space, and the system `crs`.
terra_cells <- function(grid) {
  coordinates <- matrix_columns(terra::xyFromCell(grid, seq_len(terra::ncell(grid))))
  layers <- if (terra::hasValues(grid)) as.list(terra::values(grid, dataframe = TRUE))
  crs <- terra::crs(grid)
  list(layers = layers, coordinates = coordinates, axes = names(coordinates), crs = if (nzchar(crs)) crs else NA)
}

stars_cells <- function(grid) {
  dimensions <- stars::st_dimensions(grid)
  columns <- as.list(as.data.frame(grid, optional = TRUE))
  is_layer <- seq_along(columns) > length(columns) - length(grid)
  list(
    layers = stats::setNames(columns[is_layer], names(grid)), coordinates = columns[!is_layer],
    axes = intersect(attr(dimensions, "raster")$dimensions, names(columns)), crs = sf::st_crs(grid)
  )
}

# The cells as rows of `data`, and which are `inside` the map. One that is missing in every layer is not, unless the
# grid has no values at all.
grid_rows <- function(design, grid, coords = NULL) {
  cells <- if (inherits(grid, "stars")) stars_cells(grid) else terra_cells(grid)
  columns <- c(cells$layers, cells$coordinates[!names(cells$coordinates) %in% names(cells$layers)])
  if (length(cells$axes) && (!is.null(coords) || !all(place_variables(design) %in% names(columns)))) {
    place <- place_columns(design, do.call(cbind, cells$coordinates[cells$axes]), cells$crs, coords)
    columns[names(place)] <- place
  }
  rows <- seq_along(cells$coordinates[[1L]])
  inside <- !Reduce(`&`, lapply(cells$layers, is.na), rep(TRUE, length(rows)))
  if (!any(inside)) inside[] <- TRUE
  if (!all(inside)) columns <- lapply(columns, slice, replace(rows, !inside, NA))
  list(data = new_frame(columns, rows), inside = inside)
}

# The cells that are inside the map, as `data`, and their `areas`.
inside_cells <- function(design, grid, coords) {
  if (inherits(grid, "stars_proxy")) grid <- stars::st_as_stars(grid)
  cells <- grid_rows(design, grid, coords)
  list(data = take_rows(cells$data, which(cells$inside)), areas = cell_areas(grid)[cells$inside])
}

place_variables <- function(design) needed_variables(Filter(function(part) part$spatial, design$parts))

# In the squared units of the grid's system, or in square metres for longitude and latitude.
cell_areas <- function(grid) {
  if (inherits(grid, "stars")) {
    axes <- match(attr(stars::st_dimensions(grid), "raster")$dimensions, names(dim(grid)))
    if (anyNA(axes)) return(rep(1, prod(dim(grid))))
    areas <- matrix(as.double(sf::st_area(grid)[[1L]]), dim(grid)[axes[1L]])
    return(areas[arrayInd(seq_len(prod(dim(grid))), dim(grid))[, axes, drop = FALSE]])
  }
  if (!isTRUE(terra::is.lonlat(grid, warn = FALSE))) return(rep(prod(terra::res(grid)), terra::ncell(grid)))
  as.vector(terra::values(terra::cellSize(terra::rast(grid, nlyrs = 1L), mask = FALSE)))
}

prediction_layers <- function(prediction) {
  if (!is.list(prediction)) prediction <- list(fit = prediction)
  if (!is.null(prediction$cov.fit)) {
    sgp_abort("`cov.fit` cannot be returned as a grid. Give the cells as a data frame, or as sf points.")
  }
  as_layers <- function(values, name) {
    if (!is.matrix(values)) return(stats::setNames(list(as.vector(values)), name))
    stats::setNames(matrix_columns(values), paste0(if (name != "fit") paste0(name, "."), colnames(values)))
  }
  names <- intersect(c("fit", "se.fit", "lwr", "upr"), names(prediction))
  do.call(c, unname(Map(as_layers, prediction[names], names)))
}
