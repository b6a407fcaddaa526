"""A worker's process: it loads the objective once, then runs the jobs that its node sends."""

import faulthandler
import gc
import os
import pickle
import signal
import sys
import traceback
from multiprocessing.connection import Connection
from typing import Any

from hpo.workers.attempt import Attempt, describe
from hpo.workers.job import Result
from hpo.workers.libraries import loading_libraries


def serve(node: "Connection[object, Any]") -> None:
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)  # the node asks where a hung job is
    # Linux kills the group itself when the node dies; other systems only send this signal.
    signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))
    pickled, sys.path[:], device, inputs = node.recv()
    try:
        with loading_libraries():
            objective = pickle.loads(pickled)
    except Exception as error:
        traceback.print_exc()
        node.send(Result(status="unable", error=f"The objective cannot load: {describe(error)}"))
        return
    while True:
        job, checkpoint = node.recv()
        attempt = Attempt(job, checkpoint, on_progress=node.send)
        signal.signal(signal.SIGTERM, lambda *_, attempt=attempt: attempt.stop())
        node.send(None)
        result = attempt.run(objective, device, inputs)
        if device == "cuda" and (torch := sys.modules.get("torch")):
            gc.collect()
            torch.cuda.empty_cache()  # for the workers that share the GPU
        node.send(result)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
