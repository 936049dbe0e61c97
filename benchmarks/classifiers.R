# The CPU seconds of cross-validating ridge and the lasso of a classifier on one split, and then
# cv.glmnet's own for one fold of the same size. cv.glmnet takes only folds that partition the rows,
# so the first does what it does for each fold. glmnet keeps its loose tolerance and its early stop.
# The argument is a folder with the table (y first), the training rows of some splits, and the
# lambdas in sweep's units.
suppressMessages(library(glmnet))
given <- function(name) as.matrix(read.table(file.path(commandArgs(TRUE), name)))
table <- given("table"); train <- given("train")
y <- factor(table[, 1]); x <- table[, -1]
family <- if (nlevels(y) == 2) "binomial" else "multinomial"
lambda <- function(alpha) sort(given("lam"), decreasing = TRUE) * (2 - alpha) / ncol(train)
lambdas <- list(lambda(0), lambda(1))
both <- function(rows) for (alpha in 0:1) {
  fit <- glmnet(x[rows, ], y[rows], family, alpha = alpha, lambda = lambdas[[alpha + 1]])
  predict(fit, x[-rows, ], type = "response")
}
seconds <- function(work) sum(system.time(suppressWarnings(work))[1:2])
invisible(seconds(both(train[1, ])))
taken <- seconds(apply(train, 1, both))
own <- seconds(for (alpha in rep(0:1, 2)) cv.glmnet(x, y, family = family, alpha = alpha, nfolds = 5))
cat(taken / nrow(train), own / 12)  # Each call fits five folds, and then all rows.
