"""Runs every contender, and ends with one line of JSON."""

import asyncio
import json
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from benchmarks.speed import contest, fill_command, operation, scale, workload
from benchmarks.speed.contenders import Bench
from tests.kafka.apache.cluster import Cluster

SUBJECTS = 2000
FEW_STREAMS, MANY_STREAMS = 1000, 100_000
SMALL_WORKER = 100


def say(line: str) -> None:
    click.echo(line, err=True)


async def through_the_broker(bench: Bench) -> dict[str, float]:
    script = contest.write_script(bench, SUBJECTS)
    say(
        "each contender must publish "
        + ", ".join(f"{len(m):,} {t}" for t, m in script.messages.items())
    )
    results = {}
    for name in ("vitalmend", "quix", "faust", "faust_onnx"):
        result = results[name] = await contest.measure(bench, name, script)
        say(
            f"{name}: {result.cpu_us:.1f} us of CPU a reading, {1e6 / result.cpu_us:,.0f} a second;"
            f" p99 {result.p99_ms:.0f} ms at half of that, {result.resident_mb:.0f} MB"
        )
    transport = await contest.measure_transport(bench, script)
    say(f"bare aiokafka: {transport.cpu_us:.2f} us of CPU a reading")
    small = contest.write_script(bench, SMALL_WORKER)
    small_worker = await contest.measure(bench, "vitalmend", small, latency=False)
    ours = results["vitalmend"]
    return {
        "vs_faust": results["faust"].cpu_us / ours.cpu_us,
        "vs_faust_onnx": results["faust_onnx"].cpu_us / ours.cpu_us,
        "vs_quix": results["quix"].cpu_us / ours.cpu_us,
        "cost_over_transport": ours.cpu_us / transport.cpu_us,
        "p99_ms": ours.p99_ms,
        "p99_ms_quix": results["quix"].p99_ms,
        "p99_ms_faust": results["faust"].p99_ms,
        "p99_ms_faust_onnx": results["faust_onnx"].p99_ms,
        "small_worker_mb": small_worker.resident_mb,
    }


async def in_operation(bench: Bench) -> dict[str, float]:
    share = await operation.quiet_share_of_a_core(bench)
    say(f"a nearly idle worker: {share:.3f} of a core")
    seconds, cpu_seconds = await operation.takeover_seconds(bench, MANY_STREAMS)
    say(f"a takeover of {MANY_STREAMS:,} streams: {seconds:.1f} s, {cpu_seconds:.1f} s of CPU")
    return {"idle_percent_of_core": 100 * share, "takeover_s": seconds}


def engine_alone(load: workload.Workload) -> dict[str, float]:
    measured = []
    for streams in (FEW_STREAMS, MANY_STREAMS):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            cost, resident = process.submit(scale.measure, load, streams).result()
        say(f"engine with {streams:,} streams: {cost:.1f} us a reading, {resident / 1e6:,.0f} MB")
        measured.append((cost, resident))
    (few_cost, few_bytes), (many_cost, many_bytes) = measured
    return {
        "bytes_per_stream": round((many_bytes - few_bytes) / (MANY_STREAMS - FEW_STREAMS)),
        "scale_ratio": many_cost / few_cost,
    }


@click.command()
@click.option("--data", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--peers", required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--only", type=click.Choice(["broker", "operation", "engine", "fill"]), help="Run one part."
)
def main(data: Path, peers: Path, only: str | None) -> None:
    """DATA holds the public recordings as cgm/COHORT.parquet. PEERS is made by `make bench`."""
    load, figures = workload.build(data), {}
    with tempfile.TemporaryDirectory() as folder:
        for name, part in (("broker", through_the_broker), ("operation", in_operation)):
            if only in (None, name):
                with Cluster(1) as kafka:
                    bench = Bench(kafka.address(), load, Path(folder), peers.absolute())
                    figures |= asyncio.run(part(bench))
        if only in (None, "engine"):
            figures |= engine_alone(load)
        if only in (None, "fill"):
            ours, pandas = fill_command.measure(load, Path(folder))
            say(f"fill: {ours:.2f} s; pandas with Akima: {pandas:.2f} s")
            figures["fill_over_pandas"] = ours / pandas
    click.echo(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
