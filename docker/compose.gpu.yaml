# Add this with a second -f, and DEVICE=cuda: one container then runs a worker on each GPU.
services:
  worker:
    command: [worker, run/join.json]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu] }
