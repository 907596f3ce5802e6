# The default fit beside ets() and auto.arima() on real series, forecast from three origins. The peers are told each
# series' frequency, and sparsegp sees only the times. See boards.R for the options.
#
#   Rscript bench/series.R

bench <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
for (file in c("common.R", "boards.R")) source(file.path(bench, file))

nelson_plosser <- package_data("tseries", "NelPlo")
us_economy <- package_data("tseries", "USeconomic")
monthly <- function(values) ts(values, frequency = 12)
texas_sales <- function(city) with(ggplot2::txhousing, sales)[ggplot2::txhousing$city == city]

develop <- list(
  passengers = log(AirPassengers), co2 = co2, nottingham = nottem, uk_gas = log(UKgas), accidents = USAccDeaths,
  drivers = UKDriverDeaths, johnson = log(JohnsonJohnson), wine = forecast::wineind, wool = forecast::woolyrnq,
  residents = austres, nile = Nile, huron = LakeHuron, sales = BJsales, lynx = log(lynx), new_haven = nhtemp,
  male_deaths = mdeaths, front_seats = Seatbelts[, "front"], internet = WWWusage,
  real_gnp = nelson_plosser[, "gnp.real"], unemployment = nelson_plosser[, "unemp"], money = us_economy[, "log(M1)"],
  austin = monthly(texas_sales("Austin"))
)
check <- list(
  australian_gas = log(forecast::gas), drinks = monthly(package_data("modeldata", "drinks")[[2L]]),
  female_deaths = fdeaths, rear_seats = Seatbelts[, "rear"], distance = Seatbelts[, "kms"],
  petrol = Seatbelts[, "PetrolPrice"], vans = Seatbelts[, "VanKilled"], sunspots = sqrt(sunspot.year),
  discoveries = discoveries, hormone = lh, revenue = freeny.y, prices = nelson_plosser[, "cpi"],
  production = nelson_plosser[, "ip"], stocks = nelson_plosser[, "stock.prices"],
  wages = nelson_plosser[, "real.wages"],
  quarterly_gnp = us_economy[, "log(GNP)"], el_nino = package_data("tseries", "nino", "nino3"),
  jobless = monthly(ggplot2::economics$unemploy), houston = monthly(texas_sales("Houston")),
  riders = ts(package_data("modeldata", "Chicago")$ridership, frequency = 7),
  rio_negro = package_data("boot", "manaus"), wheat = log(package_data("tseries", "bev"))
)
all_series <- c(develop, check)
halves <- setNames(rep(c("develop", "check"), c(length(develop), length(check))), names(all_series))

forecaster <- function(fitter) {
  function(past, ahead) sapply(forecast::forecast(fitter(past), ahead, level = 95)[c("mean", "lower", "upper")], c)
}

# Each gives the forecast and its 95% interval as three columns.
models <- list(
  sparsegp = function(past, ahead) {
    fit <- sparsegp::sgp_fit(y ~ t, data.frame(t = seq_along(past), y = c(past)))
    predict(fit, data.frame(t = length(past) + seq_len(ahead)), interval = "prediction")
  },
  ets = forecaster(forecast::ets), auto.arima = forecaster(forecast::auto.arima)
)

# The last 480 values, forecast for two cycles or else 8 steps. The error is the mean absolute one, over that of
# repeating the last cycle within the past.
scores <- run_board("series", halves, names(models), function(case, model) {
  cycle <- frequency(all_series[[case]])
  y <- utils::tail(c(na.omit(all_series[[case]])), 480L)
  ahead <- if (cycle > 1) 2 * cycle else 8
  rowMeans(vapply(length(y) - ahead * c(1, 1.5, 2), function(origin) {
    past <- ts(y[seq_len(origin)], frequency = cycle)
    future <- y[origin + seq_len(ahead)]
    band <- suppressWarnings(models[[model]](past, ahead))
    c(
      error = mean(abs(band[, 1L] - future)) / mean(abs(diff(past, cycle))),
      coverage = mean(future >= band[, 2L] & future <= band[, 3L])
    )
  }, c(error = 0, coverage = 0)))
})

print_halves(scores, function(some) {
  with(some, list(`Scaled error` = mean(error), `Geometric mean` = exp(mean(log(error))), Coverage = mean(coverage)))
})
with(scores, print_cases(scores, figure(error, decimals = 2), list(Coverage = coverage, Seconds = seconds)))
