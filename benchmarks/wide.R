# Time glmnet on the problems that wide.py wrote to a folder, and write its weights back.
# Arguments: folder, N, p, trials, responses, alpha, least seconds to spend.
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1) # Otherwise it ends a path early.

arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
numbers <- as.numeric(arguments[-1])
n <- numbers[1]; p <- numbers[2]; trials <- numbers[3]; responses <- numbers[4]
alpha <- numbers[5]; least_seconds <- numbers[6]

read <- function(name) {
  file <- file.path(folder, name)
  readBin(file, "double", file.size(file) / 8)
}
z <- array(read("z"), c(n, p, trials))
y <- array(read("y"), c(n, responses, trials))
lam <- rev(read("lam"))
designs <- lapply(seq_len(trials), function(trial) z[, , trial])

# Our objective is |Zw - y|^2 + lam (alpha |w| + (1 - alpha) w^2). glmnet's has the factor 1/(2N),
# halves the square term, and divides that term by the root mean square of y.
fit <- function(trial, response) {
  target <- y[, response, trial]
  absolute <- alpha / (2 * n)
  square <- (1 - alpha) * sqrt(mean(target^2)) / n
  glmnet(designs[[trial]], target, alpha = absolute / (absolute + square),
         lambda = lam * (absolute + square), standardize = FALSE, intercept = FALSE)
}

first <- lapply(seq_len(responses), function(response) as.matrix(fit(1, response)$beta))
writeBin(unlist(first), file.path(folder, "w"))

cpu <- function() sum(proc.time()[c("user.self", "sys.self")])
started <- cpu()
paths <- 0
while (cpu() - started < least_seconds) {
  for (trial in seq_len(trials)) for (response in seq_len(responses)) fit(trial, response)
  paths <- paths + trials * responses
}
cat((cpu() - started) / paths)
