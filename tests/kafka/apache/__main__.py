"""One Apache Kafka broker in the foreground: `make kafka`. Its records go when it stops."""

import argparse
import signal
import socket
import sys

from tests.kafka.apache.cluster import HOST, Cluster


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        sys.exit(f"cannot listen on {HOST}:{port} ({error}): choose another PORT")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())
    with Cluster(1, port=port) as cluster:
        print(cluster.address(), flush=True)
        print("Apache Kafka is ready. Ctrl-C stops it and drops its records.", file=sys.stderr)
        sys.exit(cluster.processes[1].wait())


main()
