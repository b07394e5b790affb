# One main and any number of secondaries on one output folder. Copy this file beside .env,
# which names the target, and the folder wasm, and run:
#   docker compose up --scale secondary=3
x-instance: &instance
  image: ${SHIM_IMAGE:-afl-shim}
  env_file: .env
  volumes:
    - ./wasm:/wasm:ro
    - ./out:/out
  # Instances talk through the folder alone.
  network_mode: none
  init: true

services:
  main:
    <<: *instance
    environment:
      SHIM_ROLE: main
      SHIM_INSTANCE: default
  secondary:
    <<: *instance
    # With no name, each takes its container's.
    environment:
      SHIM_ROLE: secondary
      SHIM_INSTANCE: ""
      WAFL_INSTANCE_ID: ""
