"""The network, after Huang, Zhang, Konz and Chen (arXiv 2608.21207). Serving never imports it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vitalmend.models.cair.features import Inputs
from vitalmend.models.cair.layout import WIDEST_LOG

# Why a gap may have opened. A gap at a peak hides more than a gap that opens anywhere, so the
# network draws a curve for each cause, and infers from the stream how likely each cause is.
CAUSES = ("chance", "extreme", "slope")

_TERM_GAIN = 0.25  # many terms are summed, so each weight should move slowly
_INTERVAL_CAUTION = 1 / 3  # of the best guess's


@dataclass(frozen=True)
class Caution:
    """How the causes' curves are blended into one answer. It plays no part in training."""

    extreme: float  # the evidence, in log odds, that each cause must overcome to be drawn
    slope: float
    # Of the extreme's interval. New people's hidden peaks stray further than those trained on.
    widening: float


@dataclass(frozen=True)
class Size:
    gru_width: int
    gru_layers: int
    width: int
    layers: int
    heads: int
    feed_forward: int
    passes: int = 3
    # Without this, context tokens are only attended to, and their keys serve all the passes.
    refines_context: bool = False


class Cair(nn.Module):
    """A BiGRU draws a base curve. One Transformer then corrects it, once per pass."""

    def __init__(self, size: Size, example: Inputs, caution: Caution) -> None:
        super().__init__()
        self.size, self.caution = size, caution
        width, outputs = size.width, len(CAUSES) * (example.terms.shape[-1] + 2)
        self.condition = nn.Sequential(
            nn.Linear(example.summary.shape[-1], 3 * width),
            nn.SiLU(),
            nn.Linear(3 * width, 2 * width),
            nn.SiLU(),
            nn.Linear(2 * width, 2 * width),
        )
        self.embed_context = nn.Linear(example.before.shape[-1], size.gru_width)
        self.embed_knots = nn.Linear(example.knots.shape[-1], size.gru_width)
        self.gru = nn.GRU(size.gru_width, size.gru_width, size.gru_layers, bidirectional=True)
        self.context_token = nn.Linear(2 * size.gru_width, width)
        self.knot_token = nn.Linear(2 * size.gru_width + example.knots.shape[-1], width)
        self.base_layer = _FeedForward(width, size.feed_forward)
        self.base_head = _head(width, outputs)
        self.cause_head = _head(width, len(CAUSES))
        self.embed_estimate = nn.Linear(3 * len(CAUSES), width)
        self.blocks = nn.ModuleList(_Block(size) for _ in range(size.layers if size.passes else 0))
        self.refined_head = _head(width, outputs)

    def forward(
        self, summary: Tensor, before: Tensor, knots: Tensor, after: Tensor, terms: Tensor
    ) -> Tensor:
        """[gap, knot, 3]: the offset from the line, and the log distances to lower and upper.

        All three are in units of the knot's scale.
        """
        answers, evidence = self.stages(summary, before, knots, after, terms)
        curves, caution = answers[-1], self.caution
        doubts = evidence.new_tensor([0, caution.extreme, caution.slope])
        offset, log_widths = torch.split(_blend(curves, evidence - doubts), [1, 2], -1)
        # The interval also makes room for a peak that is too unsure to be drawn.
        outwards = curves.new_tensor([-1, 1])
        widening = curves.new_tensor([[1], [caution.widening], [1]])
        ends = curves[..., :1] * outwards + curves[..., 1:].clamp(max=WIDEST_LOG).exp() * widening
        room = _blend(ends, evidence - doubts * _INTERVAL_CAUTION) - offset * outwards
        return torch.cat([offset, log_widths.maximum(room.clamp(min=1e-6).log())], -1)

    def stages(
        self, summary: Tensor, before: Tensor, knots: Tensor, after: Tensor, terms: Tensor
    ) -> tuple[list[Tensor], Tensor]:
        """The base's answer and each pass's, as [gap, knot, cause, 3]; and the causes' logits."""
        start, end = before.shape[1], before.shape[1] + knots.shape[1]
        embedded = [self.embed_context(before), self.embed_knots(knots), self.embed_context(after)]
        states = self.gru(torch.cat(embedded, 1).transpose(0, 1))[0].transpose(0, 1)
        gain, shift = self.condition(summary)[:, None].chunk(2, -1)
        tokens = self.knot_token(torch.cat([states[:, start:end], knots], -1)) * (1 + gain) + shift
        tokens = self.base_layer(tokens)
        base = _weigh(self.base_head(tokens), terms)
        answers, evidence = [base], self.cause_head(tokens.mean(1))
        if not self.size.passes:
            return answers, evidence

        context = self.context_token(torch.cat([states[:, :start], states[:, end:]], 1))
        blocks = [block for block in self.blocks if isinstance(block, _Block)]
        memories = [None if self.size.refines_context else b.remember(context) for b in blocks]
        for _ in range(self.size.passes):
            earlier = answers[-1].detach().flatten(2)
            refined = tokens + self.embed_estimate(earlier / (1 + earlier.abs() / 4))
            if self.size.refines_context:
                refined = torch.cat([refined, context], 1)
            for block, memory in zip(blocks, memories, strict=True):
                refined = block(refined, memory)
            if self.size.refines_context:
                refined = refined[:, : knots.shape[1]]
            answers.append(base + _weigh(self.refined_head(refined), terms))
        return answers, evidence


class _FeedForward(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        change: Tensor = self.layers(tokens)
        return tokens + change


class _Block(nn.Module):
    """A pre-norm Transformer layer that can also attend to keys and values made earlier."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.heads, self.head_width = size.heads, size.width // size.heads
        self.norm = nn.LayerNorm(size.width)
        self.query = nn.Linear(size.width, size.width)
        self.key = nn.Linear(size.width, size.width, bias=False)
        self.value = nn.Linear(size.width, size.width, bias=False)
        self.mix = nn.Linear(size.width, size.width)
        self.feed_forward = _FeedForward(size.width, size.feed_forward)

    def remember(self, context: Tensor) -> tuple[Tensor, Tensor]:
        normed = self.norm(context)
        return self._by_head(self.key(normed)), self._by_head(self.value(normed))

    def forward(self, tokens: Tensor, memory: tuple[Tensor, Tensor] | None) -> Tensor:
        normed = self.norm(tokens)
        keys, values = self._by_head(self.key(normed)), self._by_head(self.value(normed))
        if memory is not None:
            keys, values = torch.cat([keys, memory[0]], 2), torch.cat([values, memory[1]], 2)
        queries = self._by_head(self.query(normed) * self.head_width**-0.5)
        if memory is None:  # hundreds of tokens: the fused kernel keeps no matrix of them all
            attended = nn.functional.scaled_dot_product_attention(queries, keys, values, scale=1.0)
        else:
            attended = (queries @ keys.transpose(2, 3)).softmax(-1) @ values
        refined: Tensor = self.feed_forward(tokens + self.mix(attended.transpose(1, 2).flatten(2)))
        return refined

    def _by_head(self, tokens: Tensor) -> Tensor:
        if self.heads == 1:
            return tokens[:, None]
        return tokens.reshape(tokens.shape[0], -1, self.heads, self.head_width).transpose(1, 2)


def _head(width: int, outputs: int) -> nn.Module:
    """It starts at zero, so an untrained network interpolates linearly."""
    output = nn.Linear(width, outputs)
    nn.init.zeros_(output.weight)
    nn.init.zeros_(output.bias)
    return nn.Sequential(nn.LayerNorm(width), output)


def _blend(by_cause: Tensor, logits: Tensor) -> Tensor:
    return (by_cause * logits.softmax(-1)[:, None, :, None]).sum(2)


def _weigh(output: Tensor, terms: Tensor) -> Tensor:
    output = output.reshape(terms.shape[0], terms.shape[1], len(CAUSES), -1)
    offset = (output[..., 2:] * terms[:, :, None]).sum(-1, keepdim=True) * _TERM_GAIN
    return torch.cat([offset, output[..., :2]], -1)
