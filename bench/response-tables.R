# The tables of responses.R, all from R packages, by their kind of response. Each is a package, a data set and a
# formula. Within a kind they go in turn to the half that defaults are developed on and to the half that checks them.

response_specs <- list(
  two = list(
    urine = list("boot", "urine", r ~ .),
    kyphosis = list("rpart", "kyphosis", Kyphosis ~ .),
    cats = list("MASS", "cats", Sex ~ .),
    birthwt = list("MASS", "birthwt", low ~ . - bwt),
    crabs = list("MASS", "crabs", sex ~ . - index),
    melanoma = list("MASS", "Melanoma", status == 1 ~ . - time),
    sonar = list("mlbench", "Sonar", Class ~ .),
    votes = list("mlbench", "HouseVotes84", Class ~ .),
    infert = list("datasets", "infert", case ~ education + age + parity + induced + spontaneous),
    ionosphere = list("mlbench", "Ionosphere", Class ~ . - V2),
    parabolic = list("modeldata", "parabolic", class ~ .),
    ripley = list("MASS", "synth.te", yc ~ .),
    pima = list("mlbench", "PimaIndiansDiabetes", diabetes ~ .),
    biopsy = list("MASS", "biopsy", class ~ . - ID),
    credit = list("modeldata", "credit_data", Status ~ .),
    churn = list("modeldata", "mlc_churn", churn ~ . - state),
    telecom = list("modeldata", "wa_churn", churn ~ .),
    attrition = list("modeldata", "attrition", Attrition ~ .)
  ),
  more = list(
    oils = list("modeldata", "oils", class ~ .),
    scat = list("modeldata", "scat", Species ~ . - Month - Year),
    iris = list("datasets", "iris", Species ~ .),
    exercise = list("MASS", "survey", Exer ~ Sex + Wr.Hnd + Pulse + Smoke + Height + Age),
    glass = list("mlbench", "Glass", Type ~ .),
    drive = list("ggplot2", "mpg", drv ~ displ + year + cyl + cty + hwy),
    islands = list("modeldata", "penguins", island ~ . - species),
    vehicle = list("mlbench", "Vehicle", Class ~ .),
    vowel = list("mlbench", "Vowel", Class ~ . - V1),
    houses = list("modeldata", "Sacramento", type ~ . - city - zip),
    jobs = list("modeldata", "hpc_data", class ~ .),
    landsat = list("mlbench", "Satellite", classes ~ x.17 + x.18 + x.19 + x.20 + x.1 + x.2 + x.35 + x.36)
  ),
  counts = list(
    warpbreaks = list("datasets", "warpbreaks", breaks ~ .),
    sprays = list("datasets", "InsectSprays", count ~ .),
    sids = list("spData", "nc.sids", SID74 ~ BIR74 + NWBIR74 + east + north),
    quine = list("MASS", "quine", Days ~ .),
    traffic = list("MASS", "Traffic", y ~ day + limit + year),
    seizures = list("MASS", "epil", y ~ trt + lbase + age + period),
    ticks = list("lme4", "grouseticks", TICKS ~ HEIGHT + YEAR),
    owls = list("glmmTMB", "Owls", SiblingNegotiation ~ Nest + FoodTreatment + SexParent + ArrivalTime + BroodSize),
    salamanders = list("glmmTMB", "Salamanders", count ~ . - site),
    fruits = list("lme4", "Arabidopsis", total.fruits ~ . - gen - reg),
    solder = list("rpart", "solder", skips ~ .),
    quakes = list("datasets", "quakes", stations ~ .)
  )
)

response_kind <- setNames(rep(names(response_specs), lengths(response_specs)), unlist(lapply(response_specs, names)))

response_half <- setNames(c("develop", "check")[2L - sequence(lengths(response_specs)) %% 2L], names(response_kind))

# A list of `train` and `test` rows for each fold. There are five, unless the table is large enough for 400 rows to be
# fitted once and the rest tested. A row whose level its training rows lack is left out.
response_folds <- function(name) {
  spec <- response_specs[[response_kind[[name]]]][[name]]
  rows <- model_rows(package_data(spec[[1L]], spec[[2L]]), spec[[3L]], 2400L) # nolint: object_usage_linter.
  if (response_kind[[name]] != "counts") rows$y <- factor(rows$y, ordered = FALSE)
  position <- seq_len(nrow(rows))
  tested <- if (nrow(rows) > 700L) list(position > 400L) else lapply(0:4, function(fold) position %% 5L == fold)
  lapply(tested, function(is_test) {
    train <- droplevels(rows[!is_test, ])
    test <- rows[is_test, ]
    for (column in names(Filter(is.factor, train))) {
      test[[column]] <- factor(test[[column]], levels(train[[column]]), ordered = is.ordered(train[[column]]))
    }
    list(train = train, test = na.omit(test))
  })
}
