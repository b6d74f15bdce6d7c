# Times one job of speed.py in MASS: Rscript mass.R JOB FOLDER ROWS COLUMNS REPEATS
library(MASS)
args <- commandArgs(trailingOnly = TRUE)
job <- args[1]; folder <- args[2]; rows <- as.integer(args[3]); columns <- as.integer(args[4])
repeats <- as.integer(args[5])
x <- matrix(readBin(file.path(folder, "x"), "double", rows * columns), rows, byrow = TRUE)
g <- factor(readBin(file.path(folder, "g"), "integer", rows))
fitter <- if (grepl("quadratic", job)) qda else lda
model <- fitter(x, g)
run <- if (grepl("posteriors", job)) function() predict(model, x) else function() fitter(x, g, CV = grepl("leave", job))
seconds <- system.time(for (i in seq_len(repeats)) answer <- run())[["elapsed"]] / repeats
first <- seq_len(min(rows, 100))
posteriors <- if (is.null(answer$posterior)) predict(model, x[first, ])$posterior else answer$posterior[first, ]
writeBin(c(seconds, t(posteriors)), file.path(folder, "answer"))
