# FROM cannot read .python-version. uv does, and stops the build if this image has another Python.
FROM python:3.14-slim-trixie AS base

FROM base AS build
WORKDIR /src
COPY . .
RUN pip install --constraint constraints.txt uv \
    && uv venv --no-python-downloads /opt/sctop \
    && uv pip install --python /opt/sctop --compile-bytecode --link-mode copy --constraint constraints.txt ".[dask]"

FROM base
COPY --from=build /opt/sctop /opt/sctop
RUN useradd --create-home --uid 10001 sctop && install --directory --owner sctop --mode 700 /var/lib/sctop
ENV PATH=/opt/sctop/bin:$PATH SCTOP_HOME=/var/lib/sctop
USER 10001
WORKDIR /home/sctop
# Compiles the kernels into the image, so that no container has to on the same kind of processor.
RUN python -c "import sctop_core; sctop_core.warm_up()"
EXPOSE 8000
CMD ["sctop", "serve", "--host", "0.0.0.0", "--port", "8000"]
