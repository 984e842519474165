# docker build -t garlic-gpu .
# docker run --rm --gpus all --user "$(id -u):$(id -g)" -v "$PWD:/data" garlic-gpu reco events.root -o photons.parquet
# Without --gpus, the same image computes on the CPU.

# The base image holds the CUDA runtime and asks for the driver. PyTorch and CuPy bring the other libraries as wheels.
FROM nvidia/cuda:13.0.1-base-ubuntu24.04

# Ubuntu drops superseded versions from its archive, so pinned ones would stop installing.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*

# pyproject.toml bounds the versions.
# hadolint ignore=DL3013
RUN --mount=type=bind,target=/source \
    python3 -m venv /venv \
    && /venv/bin/pip install --no-cache-dir "/source[cuda13]"

# Kernels compile for the machine that runs them. Mount a volume on /cache to keep them between containers.
RUN useradd --uid 10001 --no-create-home garlic \
    && install --directory --mode=1777 /cache /data
ENV PATH=/venv/bin:$PATH \
    HOME=/cache \
    NUMBA_CACHE_DIR=/cache/numba

USER 10001
WORKDIR /data
ENTRYPOINT ["garlic-gpu"]
CMD ["--help"]
