# The seconds and the least error of cross-validating the lasso on given splits. cv.glmnet takes
# only folds that partition the rows, so this does what it does for each fold. It also times
# cv.glmnet itself, on as many folds of the same size. The argument is a folder with the table
# (y first), the training rows of each split, and the lambdas in sweep's units.
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)
given <- function(name) as.matrix(read.table(file.path(commandArgs(TRUE), name)))
table <- given("table"); train <- given("train")
y <- table[, 1]; x <- table[, -1]
lambda <- sort(given("lam"), decreasing = TRUE) / (2 * ncol(train))
errors_of <- function(rows) {
  fit <- glmnet(x[rows, ], y[rows], lambda = lambda)
  colMeans((predict(fit, x[-rows, ], s = lambda) - y[-rows])^2)
}
invisible(errors_of(train[1, ]))
taken <- system.time(errors <- apply(train, 1, errors_of))
calls <- ceiling(nrow(train) / 5)
own <- system.time(for (i in seq_len(calls)) cv.glmnet(x, y, lambda = lambda, nfolds = 5))
cat(taken[["elapsed"]], own[["elapsed"]] * nrow(train) / (5 * calls), format(min(rowMeans(errors)), digits = 10))
