# Seconds for each search of cv.glmnet, on the Gaussian problem. Arguments: n, p, trials, then the
# ten noise variances and the lambdas in sweep's units, each separated by commas.
suppressMessages(library(glmnet))
glmnet.control(fdev = 0)
given <- lapply(strsplit(commandArgs(TRUE), ","), as.numeric)
n <- given[[1]]; p <- given[[2]]; trials <- given[[3]]
lambda <- sort(given[[5]], decreasing = TRUE) / (2 * n)
seconds <- 0
for (trial in 0:trials) {  # The first is a warm-up.
  z <- matrix(rnorm(n * p), n)
  for (j in 2:p) z[, j] <- 0.35 * z[, j - 1] + sqrt(1 - 0.35^2) * z[, j]
  noise <- rnorm(n)
  for (sigma2 in if (trial) given[[4]] else 1) {
    y <- rowSums(z[, 1:5]) + sqrt(sigma2) * noise
    taken <- system.time(gcFirst = FALSE, cv.glmnet(
      z, y, lambda = lambda, nfolds = 10, intercept = FALSE, standardize = FALSE
    ))
    if (trial) seconds <- seconds + taken[["elapsed"]]
  }
}
cat(seconds / (trials * length(given[[4]])))
