# What a process can be asked to do with its job (see R/shards-worker.R). Any other task is a pass over its chunks.

run_task <- function(job, request, worker) {
  share <- request$shares[[worker]]
  arguments <- request$arguments
  value <- switch(request$task,
    open = open_job(job, arguments, share),
    close = close_job(job),
    read = read_into_job(job, share),
    pick = pick_rows(job, arguments$wanted, arguments$by, arguments$prototype),
    extreme_rows = find_extreme_rows(job, arguments$design, arguments$prototype),
    hash = hash_rows(job, arguments$design, arguments$has_trials),
    measure = measure_rows(job, arguments$design, arguments$observation, arguments$shift),
    collect = collect_rows(job, arguments$recipe, arguments$share, arguments$before, arguments$patches),
    pool = pool_pieces(job, arguments$recipe, arguments$grid, arguments$most),
    prepare = prepare_chunks(job, arguments),
    predict = lapply(share, job$predict_part, job = job),
    add_over_chunks(job, request$task, arguments)
  )
  list(ids = job$ids, value = value)
}
