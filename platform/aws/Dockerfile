# One image for the daemon, the web server and the workers. From the root of the checkout:
#   docker build -f platform/aws/Dockerfile --build-context project=YOUR_PROJECT -t headrace .
FROM python:3.11-slim AS build
COPY . /opt/source
# Compiled now, because a worker would otherwise compile every module at every start.
RUN python -m venv /opt/installer \
    && /opt/installer/bin/pip install --quiet uv \
    && python -m venv --without-pip /opt/venv \
    && /opt/installer/bin/uv pip install --quiet --compile-bytecode --python /opt/venv \
        --constraint /opt/source/constraints.txt /opt/source

# For a dbt project in another folder, `--build-context dbt=FOLDER` takes this stage's place.
FROM scratch AS dbt
COPY --from=project dbt /

FROM python:3.11-slim
ARG HEADRACE_ENV=prod
ENV PATH=/opt/venv/bin:$PATH \
    HOME=/opt/project \
    PYTHONUNBUFFERED=1 \
    DAGSTER_HOME=/opt/dagster \
    HEADRACE_ENV=$HEADRACE_ENV \
    HEADRACE_PROJECT=/opt/project \
    HEADRACE_DEPLOYMENT=/opt/headrace/deployment.yaml
RUN useradd --uid 10001 --no-create-home --home-dir /opt/project headrace
COPY --from=build /opt/venv /opt/venv
COPY platform/aws/entrypoint platform/aws/publish-report platform/aws/deployment.yaml workspace.yaml /opt/headrace/
COPY --chown=10001 platform/aws/dagster.yaml /opt/dagster/
# Only the configuration and the code: a project's folder also holds its data.
COPY --chown=10001 --from=project headrace.yaml /opt/project/
COPY --chown=10001 --from=dbt / /opt/project/dbt
# The pattern makes the folder optional.
COPY --chown=10001 --from=project def[s] /opt/project/defs
USER 10001
WORKDIR /opt/project
# Builds dbt's manifest. It connects to nothing, so any value stands in for the stack's.
RUN HEADRACE_LANDING=s3://unset HEADRACE_LAKE=s3://unset HEADRACE_LEDGER=dynamodb://unset \
    HEADRACE_CLUSTER=unset HEADRACE_WORKER_TASK=unset HEADRACE_SUBNETS=unset HEADRACE_WORKER_GROUP=unset \
    headrace parse
ENTRYPOINT ["/opt/headrace/entrypoint"]
CMD ["headrace", "doctor"]
