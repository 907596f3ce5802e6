# The process of one run in R, started by process.R: Rscript worker.R <job folder> <part> <id> <package>
bench <- dirname(dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))))
source(file.path(bench, "common.R"))
source(file.path(bench, "peers", "models.R"))

given <- setNames(as.list(commandArgs(trailingOnly = TRUE)), c("folder", "part", "id", "package"))
tell <- function(name, value) {
  cat(paste0(name, " ", value, "\n"), file = file.path(given$folder, "facts"), append = TRUE)
}

job <- readRDS(file.path(given$folder, "job.rds"))
library(given$package, character.only = TRUE)
if (given$package == "GpGp") invisible(lapply(c("fields", "FNN"), loadNamespace))
set.seed(1)
tell("version", paste(given$package, packageVersion(given$package))) # the cap counts from here

if (given$part == "evaluation") {
  evaluate <- evaluators[[given$id]](job)
  seconds <- numeric()
  while (length(seconds) < 3 && sum(seconds) < 10) {
    evaluation <- timed(evaluate())
    seconds <- c(seconds, evaluation$seconds)
  }
  tell("evaluation_s", min(seconds))
  tell("objective", as.numeric(evaluation$value))
} else {
  fit <- timed(match.fun(given$id)(job))
  tell("fit_s", fit$seconds)
  moments <- timed(fit$value$predict())
  tell("predict_s", moments$seconds)
  if (given$part == "same") tell("objective", fit$value$objective)
  writeBin(as.double(cbind(moments$value$mean, moments$value$variance)), file.path(given$folder, "moments"))
}
tell("peak_mb", peak_megabytes())
