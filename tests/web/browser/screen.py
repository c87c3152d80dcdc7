"""A running worker and a browser's tab on it, with the steps that the tests share."""

from datetime import timedelta
from urllib.parse import urlencode, urlsplit

from playwright.async_api import expect

STEADY = [110] * 12

# The share of a stretch of a chart, given in shares of its width, that has a colour of page.css.
_SHARE_OF_COLOUR = """([figure, name, from, to]) => {
    const chart = document.querySelectorAll("#charts figure")[figure];
    const [canvas, area] = [chart.querySelector("canvas"), chart.querySelector(".u-over")];
    const swatch = new OffscreenCanvas(1, 1).getContext("2d");
    swatch.fillStyle = getComputedStyle(document.body).getPropertyValue(`--${name}`);
    swatch.fillRect(0, 0, 1, 1);
    const wanted = swatch.getImageData(0, 0, 1, 1).data;
    const box = [from * area.offsetWidth + area.offsetLeft, area.offsetTop,
        (to - from) * area.offsetWidth, area.offsetHeight].map((px) => px * devicePixelRatio);
    const { data } = canvas.getContext("2d").getImageData(...box);
    let count = 0;
    for (let at = 0; at < data.length; at += 4) {
        const isClose = (channel) => Math.abs(data[at + channel] - wanted[channel]) < 12;
        count += data[at + 3] > 0 && [0, 1, 2].every(isClose);
    }
    return (4 * count) / data.length;
}"""


def port_of(app):
    return urlsplit(app.http.url).port


class Screen:
    def __init__(self, site, app, page):
        self.site, self.app, self.page = site, app, page
        self.chart = page.locator("#charts [role=img][aria-label*=from]").first

    def __call__(self, selector, **options):
        return self.page.locator(selector, **options)

    async def feed(self, values_by_subject, signal="glucose", minutes=5, ago=0):
        """Each subject's last value is `ago` minutes old."""
        end = self.site.now - timedelta(minutes=ago)
        readings = [
            reading
            for subject, values in values_by_subject.items()
            for reading in self.site.readings(subject, values, signal, minutes, end)
        ]
        await self.site.feed(readings, self.app)

    def wait(self, minutes):
        self.site.now += timedelta(minutes=minutes)

    async def open(self, **address):
        await self.page.goto(f"{self.app.http.url}#{urlencode(address)}")
        await expect(
            self("#charts canvas" if "subject" in address else ".row").first
        ).to_be_visible()

    async def place(self, share, figure=0):
        """The point of the screen that lies a share of the way across a chart."""
        box = await self("#charts .u-over").nth(figure).bounding_box()
        return box["x"] + share * box["width"], box["y"] + box["height"] / 2

    async def hover(self, share):
        await self.page.mouse.move(*await self.place(share))

    async def drag(self, start, end):
        await self.hover(start)
        await self.page.mouse.down()
        await self.page.mouse.move(*await self.place(end), steps=4)
        await self.page.mouse.up()

    async def painted(self, colour, start=0.0, end=1.0, figure=0):
        return await self.page.evaluate(_SHARE_OF_COLOUR, [figure, colour, start, end])

    async def record_counts(self):
        """From now on, every state of the ward's counts is kept, however short."""
        await self("#counts").evaluate(
            """(counts) => {
                window.seen = [counts.textContent];
                const keep = () => seen.push(counts.textContent);
                new MutationObserver(keep).observe(counts, { childList: true });
            }"""
        )

    async def counts_seen(self):
        return set(await self.page.evaluate("seen"))

    async def is_grey(self, selector):
        return await self(selector).first.evaluate(
            """(node) => {
                for (; node; node = node.parentElement) {
                    if (getComputedStyle(node).filter.includes("grayscale")) return true;
                }
                return false;
            }"""
        )
