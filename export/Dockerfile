# TF Serving with an export inside. The build context is the --export_dir:
#
#   docker build -f export/Dockerfile -t tagger:1 OUT
#   docker build -f export/Dockerfile -t tagger:1-gpu --build-arg TAG=2.21.0-gpu OUT
#   docker run --rm --init -p 127.0.0.1:8500:8500 -p 127.0.0.1:8501:8501 tagger:1

ARG TAG=2.21.0

# The server's image has an ENV MODEL_NAME, which most builders prefer to an ARG. So this stage,
# which has none, lays the files out.
FROM scratch AS export
# The export's --model_name: its models.config looks for the versions in this folder.
ARG MODEL_NAME=tagger
COPY . /models/${MODEL_NAME}/

FROM tensorflow/serving:${TAG}
COPY --from=export --chown=65534:65534 /models/ /models/
WORKDIR /config
COPY --chown=65534:65534 models.config batching.config ./
USER 65534:65534

# gRPC and REST. Flags after the image's name in `docker run` are added to these, such as
# --enable_batching --batching_parameters_file=batching.config for a GPU.
EXPOSE 8500 8501
ENTRYPOINT ["tensorflow_model_server", "--port=8500", "--rest_api_port=8501", \
    "--rest_api_timeout_in_ms=60000", "--model_config_file=models.config"]
