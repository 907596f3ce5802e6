# The default fit beside lm() and mgcv on maps, with each of five regions held out whole. See boards.R for the options.
#
#   Rscript bench/maps.R

bench <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
for (file in c("common.R", "boards.R")) source(file.path(bench, file))

# A package, a data set, a formula whose first two inputs are the place, and the set's file if that has another name.
map_specs <- list(
  meuse = list("sp", "meuse", log(zinc) ~ x + y + dist + elev + ffreq),
  columbus = list("spData", "columbus", CRIME ~ X + Y + INC + HOVAL),
  baltimore = list("spData", "baltimore", log(PRICE) ~ X + Y + NROOM + NBATH + AGE + LOTSZ + SQFT),
  leukemia = list("spData", "nydata", Z ~ X + Y + PEXPOSURE + PCTAGE65P + PCTOWNHOME),
  boston = list("spData", "boston.c", log(CMEDV) ~ LON + LAT + CRIM + NOX + RM + DIS + PTRATIO + LSTAT, "boston"),
  oil = list("MASS", "npr1", por ~ x + y + perm),
  sacramento = list("modeldata", "Sacramento", log(price) ~ longitude + latitude + beds + baths + sqft),
  quakes = list("datasets", "quakes", mag ~ long + lat + depth + stations),
  sids = list("spData", "nc.sids", sqrt(SID74 / BIR74) ~ x + y + BIR74 + NWBIR74),
  organic = list("sp", "meuse", om ~ x + y + dist + elev + soil),
  turnout = list("spData", "elect80", pc_turnout ~ long + lat + pc_college + pc_homeownership + pc_income),
  ames = list(
    "modeldata", "ames", log(Sale_Price) ~ Longitude + Latitude + Gr_Liv_Area + Lot_Area + Year_Built + Total_Bsmt_SF
  ),
  wheat = list("nlme", "Wheat2", yield ~ longitude + latitude),
  lucas = list("spData", "house", log(price) ~ long + lat + age + TLA + lotsize + rooms)
)
halves <- setNames(rep_len(c("develop", "check"), length(map_specs)), names(map_specs))

models <- c(table_models[c("sparsegp", "lm")], mgcv = function(train, test) gam_model(train, test, names(train)[2:3]))

invisible(loadNamespace("sp"))
scores <- run_board("maps", halves, names(models), function(case, model) {
  spec <- map_specs[[case]]
  rows <- model_rows(package_data(spec[[1L]], c(spec[-(1:3)], spec[2L])[[1L]], spec[[2L]]), spec[[3L]], 8000L)
  cross_validate(rows, models[[model]], kmeans(scale(rows[2:3]), 5L, iter.max = 50L, nstart = 5L)$cluster)
})
scores$ratio <- rmse_ratio(scores, "lm")

print_halves(scores, function(some) {
  with(some, list(
    RMSE = mean(rmse), `Log score` = mean(log_score), Coverage = mean(coverage), `Worst RMSE / lm's` = max(ratio)
  ))
})
with(scores, print_cases(
  scores, paste(figure(rmse, decimals = 3), "/", figure(log_score, decimals = 2)),
  list(Rows = as.integer(rows), Coverage = coverage, `RMSE / lm's` = ratio)
))
