# What a search has done so far: the progress bar, the count of evaluations, and the best model of the current stage.

new_monitor <- function(control, frame) {
  monitor <- new.env(parent = emptyenv())
  monitor$evaluations <- 0L
  monitor$value <- Inf
  if (control$progress %||% interactive()) {
    monitor$bar <- cli::cli_progress_bar(
      format = "{cli::pb_spin} Fitting {cli::pb_status} | {cli::pb_current} evaluations | {cli::pb_elapsed}",
      .envir = frame
    )
  }
  monitor
}

begin_stage <- function(monitor, method, n) {
  monitor$stage <- paste(method, "on", format_count(n), "rows")
  monitor$value <- Inf
}

record_evaluation <- function(monitor, model, evaluation) {
  monitor$evaluations <- monitor$evaluations + 1L
  if (!is.null(evaluation) && evaluation$value < monitor$value) {
    monitor$value <- evaluation$value
    monitor$best <- model
  }
  if (!is.null(monitor$bar)) cli::cli_progress_update(id = monitor$bar, status = monitor$stage)
  evaluation
}
