test_that("distances are chords in km", {
  chord <- function(lon, lat) c(dist(sgp_sphere(lon, lat)))
  expect_equal(chord(c(0, 180), c(0, 0)), 2 * 6371.0088)
  expect_equal(chord(c(179.5, -179.5), c(0, 0)), 2 * 6371.0088 * sinpi(0.5 / 180))
  expect_equal(chord(c(10, 70), c(90, 90)), 0)
  expect_equal(chord(c(-10, 350), c(45, 45)), 0)
})

test_that("a missing coordinate gives a missing point", {
  expect_true(all(is.na(sgp_sphere(c(NA, 1), c(1, NA)))))
  expect_identical(dim(sgp_sphere(numeric(), numeric())), c(0L, 3L))
})

test_that("what is not in degrees is refused", {
  expect_snapshot_error(sgp_sphere(45, 120), class = "sgp_error")
  expect_snapshot_error(sgp_sphere(5e5, 45), class = "sgp_error")
  expect_snapshot_error(sgp_sphere("12E", 45), class = "sgp_error")
  expect_snapshot_error(sgp_sphere(1:2, 45), class = "sgp_error")
})

test_that("the three columns are one input, even where the package is not attached", {
  formula <- depth ~ sgp_sphere(long, lat) + mag
  environment(formula) <- baseenv()
  columns <- design_train(formula, ~1, quakes, NULL, NULL, NULL, baseenv())$design$columns
  expect_identical(columns$input, c(rep("sgp_sphere(long, lat)", 3), "mag"))
  expect_identical(columns$sphere, c(TRUE, TRUE, TRUE, FALSE))
})
