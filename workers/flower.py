"""Flower for this app. The broker comes by variable, so that no password shows in `ps`."""

import os
import sys

from workers.app import app, connect
from workers.broker import Broker

if __name__ == "__main__":
    connect(Broker(os.environ["SCHLAGWERK_BROKER_URL"]))
    app.start(["-A", "workers.app", *sys.argv[1:]])
