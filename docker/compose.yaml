# A team's registry on one host. Put the two passwords in docker/.env first: see docs/deployment.md.
name: sctop

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:-sctop}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in docker/.env}

x-s3-client: &s3-client
  <<: *s3-keys
  AWS_ENDPOINT_URL: ${S3_ENDPOINT_URL:-http://s3:8333}
  AWS_REGION: ${S3_REGION:-us-east-1}
  AWS_EC2_METADATA_DISABLED: "true"

x-image: &image
  image: sctop-registry:0.3.0
  pull_policy: never  # `setup` builds it, and the others start after that
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [inside, outside]  # the bucket may be elsewhere
  depends_on:
    setup: {condition: service_completed_successfully}

x-registry: &registry
  <<: *image
  environment:
    <<: *s3-client
    SCTOP_DATABASE_URL: postgresql://sctop:${POSTGRES_PASSWORD:?set it in docker/.env}@postgres:5432/sctop
    SCTOP_STORAGE_URL: ${S3_STORAGE_URL:-s3://sctop}
    SCTOP_MLFLOW_URI: http://mlflow:5000
    SCTOP_HOME: /var/lib/sctop
    FORWARDED_ALLOW_IPS: "*"  # the proxy says that the scheme was https, and its address in here varies
  env_file: [{path: registry.env, required: false}]  # further SCTOP_ settings
  stop_grace_period: 45s  # more than twice SCTOP_SHUTDOWN_SECONDS

x-health: &health
  interval: 10s
  timeout: 10s
  start_period: 120s

services:
  setup:
    <<: *registry
    build: {context: .., dockerfile: docker/Dockerfile}
    pull_policy: build
    command: [sctop, admin, setup]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}

  api:
    <<: *registry
    command: [sctop, serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["${SCTOP_PUBLISH:-127.0.0.1:8000}:8000"]
    volumes: ["api:/var/lib/sctop"]  # keeps the first admin's token
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]

  worker:
    <<: *registry
    command: [sctop, worker]
    healthcheck:
      <<: *health
      interval: 60s
      test: [CMD, sctop, admin, setup, --check]

  postgres:
    image: postgres:15.14-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: sctop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    networks: [inside]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, sctop]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    entrypoint: [weed]
    # Only the S3 port checks keys, so the others stay inside the container.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.port=9333
      - -master.port.grpc=19333
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.port=8080
      - -volume.port.grpc=18080
      - -volume.max=0
      - -volume.preStopSeconds=0
      - -filer.port=8888
      - -filer.port.grpc=18888
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.grpc=18333
      - -s3.port.iceberg=0
    environment: *s3-keys
    networks: [inside]
    volumes: ["s3:/data"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  # Its database is only a view of the registry's, which `sctop admin mirror` makes again.
  mlflow:
    image: ghcr.io/mlflow/mlflow:v3.19.0
    restart: unless-stopped
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      - --backend-store-uri=sqlite:////var/lib/mlflow/mlflow.db
      - --artifacts-destination=/var/lib/mlflow/artifacts
    environment:
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: ""
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    networks: [inside]
    volumes: ["mlflow:/var/lib/mlflow"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:5000/health')"]

  dask:
    <<: *image
    profiles: [dask]
    command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    networks: [inside]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8786))"]

  dask-worker:
    <<: *image
    profiles: [dask]
    command: [dask, worker, "tcp://dask:8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    environment:
      <<: *s3-client
      # Dask's own setting gives each chunk's memory back to the system, which costs about as much as the work.
      MALLOC_TRIM_THRESHOLD_: "67108864"
      MALLOC_MMAP_THRESHOLD_: "33554432"
    depends_on:
      dask: {condition: service_healthy}

networks:
  inside: {internal: true}
  outside: {}

volumes: {api: {}, postgres: {}, s3: {}, mlflow: {}}
