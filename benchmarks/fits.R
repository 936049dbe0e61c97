# The CPU seconds that default cv.glmnet takes for one fold, with ridge and then with the lasso.
# The arguments are a file of doubles by column, with y first, and its number of rows.
suppressMessages(library(glmnet))
given <- commandArgs(TRUE)
table <- matrix(readBin(given[1], "double", file.size(given[1]) / 8), as.integer(given[2]))
y <- table[, 1]; x <- table[, -1]
if (mean(x != 0) < 0.1) x <- Matrix::Matrix(x, sparse = TRUE)
seconds <- function(alpha) sum(system.time(cv.glmnet(x, y, alpha = alpha, nfolds = 5))[1:2])
invisible(seconds(1))
# Each call fits five folds, and then all rows.
cat(sapply(0:1, function(alpha) median(replicate(3, seconds(alpha)))) / 6)
