# One image for the scheduler, the workers and the driver. From the top of the repository:
#   docker build --file deploy/Dockerfile --tag lambda-sweep .
FROM python:3.13-slim
COPY pyproject.toml README.md /source/
COPY sweep /source/sweep
RUN pip install --no-cache-dir '/source[s3]' && rm -r /source
# Solvers are compiled for the node's own processor, into the only writable folder.
ENV HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba
USER 10001:10001
WORKDIR /tmp
CMD ["sweep", "--help"]
