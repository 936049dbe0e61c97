# Time grpreg on the problems that penalties.py wrote to a folder, and write the first one's weights.
# Arguments: folder, penalty, N, p, responses, columns in a group, concavity, least seconds to spend.
suppressMessages(library(grpreg))

arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
numbers <- as.numeric(arguments[-(1:2)])
n <- numbers[1]; p <- numbers[2]; responses <- numbers[3]
size <- numbers[4]; concavity <- numbers[5]; least_seconds <- numbers[6]

read <- function(name) {
  file <- file.path(folder, name)
  readBin(file, "double", file.size(file) / 8)
}
z <- matrix(read("z"), n)
y <- matrix(read("y"), n)
lambda <- rev(read("lam")) / (2 * n)
fit <- function(response) {
  grpreg(z, y[, response], group = (seq_len(p) - 1) %/% size + 1, penalty = arguments[2],
         gamma = concavity, lambda = lambda, max.iter = 1e6)
}
writeBin(c(fit(1)$beta[-1, ]), file.path(folder, "w"))

cpu <- function() sum(proc.time()[c("user.self", "sys.self")])
started <- cpu()
paths <- 0
while (cpu() - started < least_seconds) {
  for (response in seq_len(responses)) fit(response)
  paths <- paths + responses
}
cat((cpu() - started) / paths)
