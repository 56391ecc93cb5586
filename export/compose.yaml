# TF Serving on a mounted --export_dir, so that each new export is served as it appears.
#
#   EXPORT_DIR="$PWD/OUT" docker compose -f export/compose.yaml up cpu
#   EXPORT_DIR="$PWD/OUT" docker compose -f export/compose.yaml up gpu
#
# Set MODEL_NAME too if the export was given a --model_name.

name: tagger

services:
  cpu: &server
    image: tensorflow/serving:2.21.0
    platform: linux/amd64
    init: true  # The server has no signal handlers, so as process 1 it would ignore a stop.
    user: "65534:65534"
    restart: unless-stopped
    environment:
      # The image's entrypoint serves /models/$MODEL_NAME, by gRPC on 8500 and by REST on 8501.
      MODEL_NAME: ${MODEL_NAME:-tagger}
    # A version that is still being copied in is tried again every two seconds, not every minute.
    command:
      - --model_config_file=/models/${MODEL_NAME:-tagger}/models.config
      - --rest_api_timeout_in_ms=60000
      - --load_retry_interval_micros=2000000
      - --max_num_load_retries=150
    volumes:
      - type: bind
        source: ${EXPORT_DIR:?Set it to the absolute path of the --export_dir}
        target: /models/${MODEL_NAME:-tagger}
        read_only: true
    # TF Serving lets anyone in, so only this machine may reach it.
    ports:
      - 127.0.0.1:8500:8500
      - 127.0.0.1:8501:8501
    healthcheck:
      # The ports open once the model is loaded and warm. The CPU image has no curl.
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/8501"]
      interval: 10s
      start_period: 5m

  gpu:
    <<: *server
    image: tensorflow/serving:2.21.0-gpu
    profiles: [gpu]
    # Small requests leave a GPU idle unless they are joined. See "Batching" in docs/exporting.md.
    command:
      - --model_config_file=/models/${MODEL_NAME:-tagger}/models.config
      - --rest_api_timeout_in_ms=60000
      - --load_retry_interval_micros=2000000
      - --max_num_load_retries=150
      - --enable_batching
      - --batching_parameters_file=/models/${MODEL_NAME:-tagger}/batching.config
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
