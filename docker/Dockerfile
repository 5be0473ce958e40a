FROM python:3.11.13-slim-bookworm AS build
RUN python -m venv /opt/sctop
COPY . /src
RUN /opt/sctop/bin/pip install --no-cache-dir --constraint /src/constraints.txt "/src[dask]"

FROM python:3.11.13-slim-bookworm
COPY --from=build /opt/sctop /opt/sctop
RUN useradd --create-home --uid 10001 sctop && install --directory --owner sctop --mode 700 /var/lib/sctop
ENV PATH=/opt/sctop/bin:$PATH SCTOP_HOME=/var/lib/sctop
USER 10001
WORKDIR /home/sctop
# Compiles the kernels into the image, so that no container has to on the same kind of processor.
RUN python -c "import sctop_core; sctop_core.warm_up()"
EXPOSE 8000
CMD ["sctop", "serve", "--host", "0.0.0.0", "--port", "8000"]
