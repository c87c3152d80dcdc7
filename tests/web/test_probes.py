import re
import threading
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]


async def scrape(site, app):
    families = text_string_to_metric_families(await (await site.get(app, "metrics")).text())
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


async def test_a_worker_is_healthy_but_not_ready_until_its_state_is_restored(site, monkeypatch):
    async with site.worker() as app:
        await site.feed(site.readings("ann", [100] * 10), app)

    restoring, go_on = threading.Event(), threading.Event()
    restore = type(app.readings.engine).restore

    def held_restore(*arguments):
        restoring.set()
        go_on.wait(60)
        return restore(*arguments)

    monkeypatch.setattr(type(app.readings.engine), "restore", held_restore)
    async with site.worker(ready=False) as app:
        await site.until(restoring.is_set)
        during = [(await site.get(app, path)).status for path in ("health", "ready", "metrics")]
        go_on.set()
        assert during == [200, 503, 200]
        await site.until(lambda: app.readings.ready)
        assert (await site.get(app, "ready")).status == 200
        assert (await scrape(site, app))["vitalmend_streams",] == 1


async def test_metrics_count_what_happened_and_include_all_that_others_name(site):
    async with site.worker() as app:
        readings = site.readings("ann", [100] * 20 + [None] * 3 + [110])
        await site.feed(readings + site.readings("bob", [5.5]), app)
        samples = await scrape(site, app)

    assert samples["vitalmend_readings_total",] == 22
    assert samples["vitalmend_fills_total",] == 1
    assert samples["vitalmend_inference_seconds_count",] == 2  # the fill, and the forecasts
    assert samples["vitalmend_published_total", "traces"] == 24
    assert samples["vitalmend_rejections_total", "ambiguous_unit"] == 1
    assert samples["vitalmend_latency_seconds_bucket", "+Inf"] == 22
    assert ("vitalmend_latency_seconds_bucket", "60.0") in samples
    assert (samples["vitalmend_lag_records",], samples["vitalmend_partitions",]) == (0, 4)

    served = {name for name, *_ in samples}
    served |= {name.removesuffix("_sum") for name in served}
    for file in (
        "deploy/prometheus/alerts.yml",
        "deploy/kubernetes/scaling.yaml",
        "docs/operations.md",
    ):
        assert set(re.findall(r"vitalmend_\w+", (ROOT / file).read_text())) <= served
