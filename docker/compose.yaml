# A master, and as many workers as you ask for. STUDY is a folder with study.toml and its data:
#   STUDY=$PWD/mine OWNER=$(id -u):$(id -g) docker compose -f docker/compose.yaml up --scale worker=3
# No port is published, and workers only read the folder, for its join file.
x-hpo: &hpo
  build:
    context: ..
    dockerfile: docker/Dockerfile.${DEVICE:-cpu}
  user: ${OWNER:?Set OWNER to your user and group ids}
  init: true
  stop_grace_period: 40s

services:
  master:
    <<: *hpo
    command: [run, study.toml, --out, run, --listen, "master:8786", --set, workers.local=0]
    volumes:
      - ${STUDY:?Set STUDY to the folder that holds study.toml}:/study
    healthcheck:
      test: [CMD, test, -f, run/join.json]
      interval: 2s
      start_period: 2h  # a large corpus is read first

  worker:
    <<: *hpo
    command: [worker, run/join.json, --workers, "1", --cores, "${CORES:-2}"]
    volumes:
      - ${STUDY}:/study:ro
    depends_on:
      master:
        condition: service_healthy
    restart: on-failure:5
