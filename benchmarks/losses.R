# Time glmnet on the problems that losses.py wrote to a folder, and write the first one's weights.
# Arguments: folder, family, N, p, trials, alpha, least seconds to spend.
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1) # Otherwise it ends a path early.

arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
family <- arguments[2]
numbers <- as.numeric(arguments[-(1:2)])
n <- numbers[1]; p <- numbers[2]; trials <- numbers[3]
alpha <- numbers[4]; least_seconds <- numbers[5]

read <- function(name) {
  file <- file.path(folder, name)
  readBin(file, "double", file.size(file) / 8)
}
z <- array(read("z"), c(n, p, trials))
y <- matrix(read("y"), n)
designs <- lapply(seq_len(trials), function(trial) z[, , trial])

# glmnet takes the mean loss, and halves the square term.
lambda <- rev(read("lam")) / n * (2 - alpha)
fit <- function(trial) {
  glmnet(designs[[trial]], y[, trial], family = family, alpha = alpha, lambda = lambda,
         standardize = FALSE, intercept = FALSE)
}

beta <- fit(1)$beta
writeBin(unlist(lapply(c(beta), as.matrix), use.names = FALSE), file.path(folder, "w"))

cpu <- function() sum(proc.time()[c("user.self", "sys.self")])
started <- cpu()
paths <- 0
while (cpu() - started < least_seconds) {
  for (trial in seq_len(trials)) fit(trial)
  paths <- paths + trials
}
cat((cpu() - started) / paths)
