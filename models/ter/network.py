"""The whole of TER: day codes, their multi-day context, the clock-aware memory, and the outlet."""

import math

import torch
from torch import Tensor, nn

from vitalmend.models.ter.daily import EDGES, HARMONICS, MOMENTS, RHYTHM, DailyEncoder, Size
from vitalmend.models.ter.features import DAYS

FORECASTS, SUMMARY, TRAITS = 3, 7, 16
BURDEN = 2 + 2 * len(EDGES)

_HIDDEN = -1e4  # an attention score that softmax turns into exactly nothing
_MEMORY_WIDTH = 16
_DECAY_DAYS = (1.0, 3.0, 7.0)
_TRAIT_GAIN = 0.2  # traits start small, and grow only as far as they help


def _zeroed(layer: nn.Linear) -> nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def _pool(weights: Tensor, tokens: Tensor) -> Tensor:
    """The weighted mean of (histories, tokens, width)."""
    shares = weights / weights.sum(1, keepdim=True).clamp(min=1e-6)
    return (shares[:, None] @ tokens).squeeze(1)


class Context(nn.Module):
    """Stage B. With no earlier day, the latest day's code comes out unchanged."""

    def __init__(self, code: int, width: int = 48, heads: int = 2) -> None:
        super().__init__()
        self.token = nn.Sequential(nn.Linear(2 * code + 2, width), nn.SiLU())
        self.scores = nn.Linear(width, heads)
        self.mix = nn.Sequential(
            nn.Linear(2 * code + (heads + 1) * width + 1, 128),
            nn.SiLU(),
            _zeroed(nn.Linear(128, code)),
        )

    def forward(self, codes: Tensor, support: Tensor, ages: Tensor) -> Tensor:
        """`codes` is (histories, DAYS, code). `support` is the measured share of each day."""
        latest, usual = codes[:, 0], _pool(support, codes)
        inputs = [codes, codes - usual[:, None], support[:, :, None], ages[:, :, None] / 3]
        tokens = self.token(torch.cat(inputs, dim=2))
        prior = torch.where(support > 0, support.clamp(min=1e-6).log(), _HIDDEN)
        attention = (self.scores(tokens).transpose(1, 2) + prior[:, None]).softmax(2)
        earlier = support[:, 1:].sum(1, keepdim=True)
        summary = [latest, usual, _pool(support, tokens), (attention @ tokens).flatten(1)]
        update = self.mix(torch.cat([*summary, earlier / 3], dim=1))
        context: Tensor = usual + earlier.clamp(max=1.0) * update
        return context


class ClockMemory(nn.Module):
    """Stage C: one token per day and harmonic, which attends to its own day and earlier ones."""

    later: Tensor
    decay_days: Tensor
    own: Tensor

    def __init__(self, code: int) -> None:
        super().__init__()
        day = torch.arange(DAYS).repeat_interleave(HARMONICS)
        self.register_buffer("later", _HIDDEN * (day[None] < day[:, None]), persistent=False)
        self.register_buffer("decay_days", torch.tensor(_DECAY_DAYS), persistent=False)
        # Each harmonic has its own map from (level, rise) x (cosine, sine) and the day's age.
        own = torch.arange(RHYTHM) % HARMONICS == torch.arange(HARMONICS)[:, None]
        own = torch.cat([own, torch.ones(HARMONICS, len(_DECAY_DAYS), dtype=torch.bool)], dim=1)
        self.register_buffer("own", own.repeat_interleave(_MEMORY_WIDTH, 0), persistent=False)
        self.token = nn.Linear(RHYTHM + len(_DECAY_DAYS), HARMONICS * _MEMORY_WIDTH)
        self.query, self.key, self.value = (
            nn.Linear(_MEMORY_WIDTH, _MEMORY_WIDTH, bias=False) for _ in range(3)
        )
        self.feed = nn.Sequential(
            nn.Linear(_MEMORY_WIDTH, _MEMORY_WIDTH),
            nn.ReLU(),
            nn.Linear(_MEMORY_WIDTH, _MEMORY_WIDTH),
        )
        self.out = _zeroed(nn.Linear(HARMONICS * _MEMORY_WIDTH, code))

    def forward(self, rhythms: Tensor, support: Tensor, ages: Tensor) -> Tensor:
        """The residual to add to the context. It is zero up to two measured days, whole from 3."""
        decays = torch.exp(-ages[:, :, None] / self.decay_days)
        inputs = torch.cat([2 * rhythms, decays], dim=2)
        tokens = nn.functional.linear(inputs, self.token.weight * self.own, self.token.bias)
        tokens = tokens.reshape(-1, DAYS * HARMONICS, _MEMORY_WIDTH)

        absent = torch.where(support > 0, 0.0, _HIDDEN)[:, :, None].expand(-1, -1, HARMONICS)
        scores = self.query(tokens) @ self.key(tokens).transpose(1, 2) / math.sqrt(_MEMORY_WIDTH)
        attention = (scores + self.later + absent.flatten(1)[:, None]).softmax(2)
        tokens = tokens + attention @ self.value(tokens)
        tokens = tokens + self.feed(tokens)

        by_day = tokens.reshape(-1, DAYS, HARMONICS * _MEMORY_WIDTH)
        pooled = _pool(support * torch.exp(-ages / 3), by_day)
        active = (support.sum(1, keepdim=True) - 2).clamp(0.0, 1.0)
        residual: Tensor = active * self.out(pooled)
        return residual


def split_records(records: Tensor, shares: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The days' codes, rhythms and support."""
    widths = [RHYTHM, MOMENTS, 1]
    codes, rhythms, _, seen = torch.split(records, [records.shape[2] - sum(widths), *widths], dim=2)
    return codes, rhythms, seen.squeeze(2) * shares


def _burden(moments: Tensor) -> Tensor:
    """The mean, the CV, and the shares beyond each edge with their square roots."""
    mean, square, not_low, high = torch.split(moments, [1, 1, len(EDGES) - 1, 1], dim=1)
    cv = ((square - mean * mean).relu() + 1e-3).sqrt() / mean.clamp(min=0.1)
    beyond = torch.cat([1 - not_low, high], dim=1)
    return torch.cat([mean, cv, beyond, (beyond + 1e-3).sqrt()], dim=1)


class Outlet(nn.Module):
    """Adds to the state what evidence alone does not teach: the week to come, and who this is.

    `project` is fitted in closed form. It picks a few directions out of a description, because
    the trained layers would learn the people by heart if they could read all of it.
    """

    def __init__(self, code: int) -> None:
        super().__init__()
        self._parts = [code, FORECASTS, SUMMARY, TRAITS]
        self.project = nn.Linear(2 * code + RHYTHM + BURDEN, sum(self._parts)).requires_grad_(False)
        self.from_state = _zeroed(nn.Linear(code + FORECASTS + SUMMARY, code))
        self.from_traits = nn.Linear(TRAITS, code, bias=False)

    def parts(self, descriptions: Tensor) -> tuple[Tensor, ...]:
        """The state, the forecasts, the summary and the traits, all standardised."""
        return torch.split(self.project(descriptions), self._parts, dim=1)

    def forward(self, descriptions: Tensor) -> Tensor:
        return self.mix(*self.parts(descriptions))

    def mix(self, state: Tensor, forecasts: Tensor, summary: Tensor, traits: Tensor) -> Tensor:
        update = self.from_state(torch.cat([state, forecasts, summary], dim=1))
        vectors: Tensor = state + update + self.from_traits(_TRAIT_GAIN * traits)
        return vectors


class Ter(nn.Module):
    def __init__(self, size: Size, with_outlet: bool) -> None:
        super().__init__()
        self.size = size
        self.daily = DailyEncoder(size)
        self.context = Context(size.code)
        self.memory = ClockMemory(size.code)
        self.outlet = Outlet(size.code) if with_outlet else None

    def describe(self, records: Tensor, shares: Tensor, ages: Tensor) -> Tensor:
        """(histories, DAYS, record) to the outlet's input.

        A description is the state that stages B and C train, the mean day's code and rhythm, and
        the whole history's burden.
        """
        codes, rhythms, support = split_records(records, shares)
        state = self.context(codes, support, ages) + self.memory(rhythms, support, ages)
        widths = [self.size.code + RHYTHM, MOMENTS, 1]
        usual, moments, _ = torch.split(_pool(support, records), widths, dim=1)
        return torch.cat([state, usual, _burden(moments)], dim=1)

    def forward(
        self,
        levels: Tensor,
        clocks: Tensor,
        known: Tensor,
        rows: Tensor,
        shares: Tensor,
        ages: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The served graph: the vectors, the new days' records for the cache, and the states.

        `rows` picks each history's days from the `known` records followed by the new days'.
        """
        fresh = self.daily(levels, clocks)
        records = nn.functional.embedding(rows, torch.cat([known, fresh]))
        descriptions = self.describe(records, shares, ages)
        states = descriptions[:, : self.size.code]
        return self.outlet(descriptions) if self.outlet else states.clone(), fresh, states
