# The scoreboard's tables, all from R packages. Each is a package, a data set and a formula; `.` is every other column.
# They go in turn to the half that defaults are developed on and to the half that only checks them.

table_specs <- list(
  trees = list("datasets", "trees", Volume ~ .),
  attitude = list("datasets", "attitude", rating ~ .),
  mtcars = list("datasets", "mtcars", mpg ~ .),
  hills = list("MASS", "hills", time ~ .),
  judges = list("datasets", "USJudgeRatings", RTEN ~ .),
  swiss = list("datasets", "swiss", Fertility ~ .),
  crime = list("MASS", "UScrime", y ~ .),
  rock = list("datasets", "rock", log(perm) ~ .),
  savings = list("datasets", "LifeCycleSavings", sr ~ .),
  cars = list("datasets", "cars", dist ~ .),
  arrests = list("datasets", "USArrests", Murder ~ .),
  topo = list("MASS", "topo", z ~ .),
  warpbreaks = list("datasets", "warpbreaks", breaks ~ .),
  whiteside = list("MASS", "whiteside", Gas ~ .),
  teeth = list("datasets", "ToothGrowth", len ~ .),
  mammals = list("MASS", "mammals", log(brain) ~ body),
  cereal = list("MASS", "UScereal", calories ~ . - mfr - vitamins),
  uptake = list("datasets", "CO2", uptake ~ Type + Treatment + conc),
  cars93 = list(
    "MASS", "Cars93", log(Price) ~ Type + MPG.city + EngineSize + Horsepower + RPM + Length + Weight + Origin
  ),
  airquality = list("datasets", "airquality", Ozone ~ .),
  mcycle = list("MASS", "mcycle", accel ~ .),
  cats = list("MASS", "cats", Hwt ~ .),
  quine = list("MASS", "quine", log1p(Days) ~ .),
  iris = list("datasets", "iris", Sepal.Length ~ .),
  servo = list("mlbench", "Servo", Class ~ .),
  birthwt = list("MASS", "birthwt", bwt ~ . - low),
  crabs = list("MASS", "crabs", BD ~ . - index),
  ozone = list("mlbench", "Ozone", V4 ~ . - V1 - V2 - V3),
  cpus = list("MASS", "cpus", log(perf) ~ . - name - estperf),
  glass = list("mlbench", "Glass", RI ~ .),
  meats = list(
    "modeldata", "meats", fat ~ x_001 + x_012 + x_023 + x_034 + x_041 + x_056 + x_067 + x_078 + x_089 + x_100
  ),
  mpg = list("ggplot2", "mpg", hwy ~ displ + year + cyl + drv + class),
  faithful = list("datasets", "faithful", eruptions ~ .),
  gag = list("MASS", "GAGurine", GAG ~ .),
  penguins = list("modeldata", "penguins", body_mass_g ~ .),
  pima = list("mlbench", "PimaIndiansDiabetes2", glucose ~ .),
  midwest = list(
    "ggplot2", "midwest", percbelowpoverty ~ state + area + poptotal + popdensity + percwhite + perchsd +
      percollege + inmetro
  ),
  boston = list("MASS", "Boston", medv ~ .),
  biomass = list("modeldata", "biomass", HHV ~ . - sample - dataset),
  chicks = list("datasets", "ChickWeight", weight ~ Time + Diet),
  car_prices = list("modeldata", "car_prices", log(Price) ~ .),
  sacramento = list("modeldata", "Sacramento", log(price) ~ . - city - zip),
  quakes = list("datasets", "quakes", mag ~ .),
  concrete = list("modeldata", "concrete", compressive_strength ~ .),
  attrition = list(
    "modeldata", "attrition", log(MonthlyIncome) ~ Age + JobLevel + JobRole + TotalWorkingYears + YearsAtCompany +
      Gender
  ),
  ames = list(
    "modeldata", "ames", log(Sale_Price) ~ Gr_Liv_Area + Lot_Area + Year_Built + Year_Remod_Add + Total_Bsmt_SF +
      Garage_Area + Bldg_Type + Central_Air + Longitude + Latitude
  ),
  credit = list("modeldata", "credit_data", log(Income) ~ .),
  chicago = list("modeldata", "Chicago", ridership ~ date + Austin + Clark_Lake + Harlem + temp + humidity),
  math = list("nlme", "MathAchieve", MathAch ~ . - School),
  housing = list("ggplot2", "txhousing", log(median) ~ date + sales + listings + inventory),
  diamonds = list("ggplot2", "diamonds", log(price) ~ .),
  cells = list(
    "modeldata", "cells", log(area_ch_1) ~ avg_inten_ch_1 + avg_inten_ch_2 + entropy_inten_ch_1 + fiber_width_ch_1 +
      length_ch_1 + shape_p_2_a_ch_1 + class
  ),
  remifentanil = list("nlme", "Remifentanil", log(conc) ~ Time + Rate + Age + Sex + Wt + LBM),
  pupils = list("MASS", "nlschools", lang ~ . - class),
  hpc = list("modeldata", "hpc_data", log(compounds) ~ .),
  salaries = list("modeldata", "stackoverflow", Salary ~ Country + YearsCodedJob + CompanySizeNumber + Remote),
  landsat = list("mlbench", "Satellite", x.17 ~ x.1 + x.5 + x.9 + x.13 + x.14 + x.21 + x.22 + x.29 + x.33 + classes),
  light_chains = list("survival", "flchain", log(lambda) ~ age + sex + sample.yr + kappa + creatinine + mgus),
  loans = list(
    "modeldata", "lending_club", int_rate ~ funded_amnt + term + verification_status + annual_inc + revol_util +
      inq_last_6mths + all_util + delinq_2yrs
  ),
  letters = list("mlbench", "LetterRecognition", onpix ~ . - lettr)
)

table_half <- setNames(rep_len(c("develop", "check"), length(table_specs)), names(table_specs))

load_table <- function(name) {
  spec <- table_specs[[name]]
  model_rows(package_data(spec[[1L]], spec[[2L]]), spec[[3L]], 50000L) # nolint: object_usage_linter.
}
