# The default fit beside lm(), mgcv, ranger and gbm, cross-validated on real tables. See boards.R for the options.
#
#   Rscript bench/scoreboard.R

bench <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
for (file in c("common.R", "boards.R", "tables.R")) source(file.path(bench, file))

# Five folds, of which a table of over 5,000 rows uses the first.
scores <- run_board("tables", table_half, names(table_models), function(case, model) {
  rows <- load_table(case)
  cross_validate(rows, table_models[[model]], seq_len(nrow(rows)) %% 5L, if (nrow(rows) > 5000L) 0L else 0:4)
})
scores$ratio <- rmse_ratio(scores, setdiff(names(table_models), "sparsegp"))

print_halves(scores, function(some) {
  with(some, list(
    RMSE = mean(rmse), `Log score` = mean(log_score), Coverage = mean(coverage), `Least coverage` = min(coverage),
    `Worst RMSE / best peer's` = max(ratio)
  ))
})
with(scores, print_cases(
  scores, paste(figure(rmse, decimals = 3), "/", figure(log_score, decimals = 2)),
  list(Rows = as.integer(rows), Coverage = coverage, `RMSE / best peer's` = ratio)
))
